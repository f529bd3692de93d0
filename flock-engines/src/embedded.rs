//! The embedded model as a [`Model`](crate::model::Model).

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use flock_core::{BoxError, Charge, EngineRequest};
use flock_inference::{Generation, LocalError, LocalModel};

use crate::LlmError;
use crate::answer::Answer;
use crate::chat::{Chat, Completion, Role};
use crate::model::ModelName;
use crate::schema::Dialect;

/// Weights take gigabytes, so every `Llm` that names a model shares one copy, until the last of them is dropped.
static IN_USE: Mutex<BTreeMap<String, Weak<LocalModel>>> = Mutex::new(BTreeMap::new());

pub(crate) struct Embedded {
    pub(crate) name: String,
    model: Arc<LocalModel>,
}

impl Embedded {
    pub(crate) fn open(name: ModelName<'_>) -> Self {
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        let known = in_use.entry(name.model.to_owned()).or_default();
        let model = known.upgrade().unwrap_or_else(|| Arc::new(LocalModel::new(name.model)));
        *known = Arc::downgrade(&model);
        Self { name: name.full.to_owned(), model }
    }

    pub(crate) async fn prepare(&self, answer: Option<&Answer<'_>>) -> Result<(), LlmError> {
        self.model.load().await.map_err(|error| self.failure(&error))?;
        let Some((answer, output)) = answer.and_then(|answer| Some((answer, answer.schema(Dialect::Full)?))) else {
            return Ok(());
        };
        let checked = self.model.check_schema(&output.schema).await;
        checked.map_err(|error| LlmError::Schema { type_name: answer.title(), reason: error.to_string() })
    }

    pub(crate) async fn complete(&self, chat: &Chat, request: &EngineRequest) -> Result<Completion, BoxError> {
        if !chat.images.is_empty() {
            let reason = "an input has an `Image`, and this model reads only text".to_owned();
            return Err(LlmError::Embedded { model: self.name.clone(), reason }.into());
        }
        let (input, output) = chat.estimate();
        let mut call = request.reserve_call(&self.name, input, output).await?;
        call.charge(Charge::Unknown);
        let listener = chat.options.stream.then(|| request.clone());
        let role = |role| match role {
            Role::System => flock_inference::Role::System,
            Role::User => flock_inference::Role::User,
            Role::Assistant => flock_inference::Role::Assistant,
        };
        let generation = self.model.generate(Generation {
            label: request.contract().agent().to_owned(),
            turns: chat.turns.iter().map(|(who, text)| (role(*who), text.clone())).collect(),
            schema: chat.output.as_ref().map_or(true.into(), |output| output.schema.clone()),
            max_tokens: chat.options.max_tokens,
            temperature: chat.options.temperature,
            on_token: listener.map(|request| Box::new(move |text: &str| request.emit_token(text)) as _),
        });
        // No default timeout: calls take turns, so a long wait is no sign of a fault.
        let generated = match chat.options.timeout {
            Some(limit) => tokio::time::timeout(limit, generation)
                .await
                .map_err(|_| LlmError::Timeout { model: self.name.clone(), limit })?,
            None => generation.await,
        };
        call.charge(
            generated
                .as_ref()
                .map_or(Charge::Nothing, |it| Charge::Tokens { input: it.input_tokens, output: it.output_tokens }),
        );
        Ok(Completion { text: generated.map_err(|error| self.failure(&error))?.text, ..Completion::default() })
    }

    fn failure(&self, error: &LocalError) -> LlmError {
        LlmError::Embedded { model: self.name.clone(), reason: error.to_string() }
    }
}
