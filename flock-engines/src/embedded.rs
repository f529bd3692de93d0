//! The embedded model as a [`Model`](crate::model::Model).

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use flock_core::unstable::cache_scope;
use flock_core::{BoxError, Charge, EngineRequest, ModelCall, TokenDetails};
use flock_inference::{Generation, Inquiry, LocalError, LocalModel};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::answer::Answer;
use crate::chat::{Chat, Completion, Files, Role, estimate_tokens};
use crate::model::ModelName;
use crate::options::Options;
use crate::schema::Dialect;
use crate::trace::messages::{message, text, turns};
use crate::trace::{Asked, CallTrace};
use crate::{LlmError, streamed};

/// Weights take gigabytes, so every `Llm` that names a model shares one copy, until the last of them is dropped.
static IN_USE: Mutex<BTreeMap<String, Weak<LocalModel>>> = Mutex::new(BTreeMap::new());

pub(crate) struct Embedded {
    pub(crate) name: String,
    model: Arc<LocalModel>,
}

impl Embedded {
    pub(crate) fn open(name: ModelName<'_>) -> Self {
        let mut in_use = IN_USE.lock();
        let known = in_use.entry(name.model.to_owned()).or_default();
        let model = known.upgrade().unwrap_or_else(|| Arc::new(LocalModel::new(name.model)));
        *known = Arc::downgrade(&model);
        Self { name: name.full.to_owned(), model }
    }

    pub(crate) fn check(options: &Options) -> Result<(), String> {
        if options.effort.is_some() || options.thinking_budget.is_some() {
            return Err("it does not think apart from its reply, so remove `reasoning_effort` and `thinking_budget`; \
                        `reasoning(true)` has it reason first"
                .to_owned());
        }
        Ok(())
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
        self.refuse_files(&chat.files)?;
        let scope = scope_of(request, &chat.options).await?;
        let (input, output) = chat.estimate();
        let mut call = request.reserve_call(&self.name, input, output).await?;
        call.charge(Charge::Unknown);
        let trace = CallTrace::of(&call);
        trace.ask(chat, &chat.options, || Asked { messages: turns(chat), parameters: Value::Null });
        // The model's thread may outlive a call that is given up, and must not keep its span open.
        let (mut listener, overheard) = (streamed::listener(chat, request), trace.without_span());
        let on_token = move |piece: &str| {
            overheard.hear(|heard| heard.text.push_str(piece));
            listener(piece);
        };
        let role = |role| match role {
            Role::System => flock_inference::Role::System,
            Role::User => flock_inference::Role::User,
            Role::Assistant => flock_inference::Role::Assistant,
        };
        let generation = Generation {
            label: request.contract().agent().to_owned(),
            turns: chat.turns.iter().map(|(who, text)| (role(*who), text.clone())).collect(),
            schema: chat.output.as_ref().map_or(true.into(), |output| output.schema.clone()),
            max_tokens: chat.options.max_tokens,
            temperature: chat.options.temperature,
            top_p: chat.options.top_p,
            seed: chat.options.seed.map(Into::into),
            on_token: Some(Box::new(on_token)),
        };
        let generated = self.within(chat.options.timeout, self.model.generate(generation, scope)).await;
        let generated = generated.inspect_err(|error| trace.fail(error))?;
        match &generated {
            Ok(it) => charge(&mut call, it.input_tokens, it.cached_tokens, it.output_tokens),
            Err(_) => call.charge(Charge::Nothing),
        }
        let generated = generated.map_err(|error| self.failure(&error)).inspect_err(|error| trace.fail(error))?;
        trace.hear(|heard| heard.text.clone_from(&generated.text));
        trace.succeed("stop");
        Ok(Completion { text: generated.text, trace, ..Completion::default() })
    }

    /// For each query, the probability of each of its replies.
    pub(crate) async fn decide(
        &self,
        inquiry: Inquiry,
        request: &EngineRequest,
        options: &Options,
    ) -> Result<Vec<Vec<f64>>, BoxError> {
        let scope = scope_of(request, options).await?;
        let questions: usize = inquiry.queries.iter().map(|query| query.text.len()).sum();
        let input = estimate_tokens(inquiry.instructions.len() + inquiry.subject.len() + questions, &[]);
        let mut call = request.reserve_call(&self.name, input, 0).await?;
        call.charge(Charge::Unknown);
        let trace = CallTrace::of(&call);
        let questions = inquiry.queries.iter().map(|it| json!({ "text": it.text, "replies": it.replies }));
        trace.ask_to_decide(|| questions.collect(), || asked_in(&inquiry));
        let decided = self.within(options.timeout, self.model.decide(inquiry, scope)).await;
        let decided = decided.inspect_err(|error| trace.fail(error))?;
        match &decided {
            Ok(it) => charge(&mut call, it.input_tokens, it.cached_tokens, 0),
            Err(_) => call.charge(Charge::Nothing),
        }
        let decided = decided.map_err(|error| self.failure(&error)).inspect_err(|error| trace.fail(error))?;
        trace.hear(|heard| heard.text = json!(decided.probabilities).to_string());
        trace.succeed("stop");
        Ok(decided.probabilities)
    }

    pub(crate) fn refuse_files(&self, files: &Files) -> Result<(), LlmError> {
        let file = match (&files.images[..], &files.documents[..]) {
            ([], []) => return Ok(()),
            ([], _) => "a `Document`",
            _ => "an `Image`",
        };
        let reason = format!("an input has {file}, and this model reads only text");
        Err(LlmError::Embedded { model: self.name.clone(), reason })
    }

    /// There is no default limit: calls take turns, so a long wait is no sign of a fault.
    async fn within<T>(&self, limit: Option<Duration>, work: impl Future<Output = T>) -> Result<T, LlmError> {
        let Some(limit) = limit else { return Ok(work.await) };
        tokio::time::timeout(limit, work).await.map_err(|_| LlmError::Timeout { model: self.name.clone(), limit })
    }

    fn failure(&self, error: &LocalError) -> LlmError {
        LlmError::Embedded { model: self.name.clone(), reason: error.to_string() }
    }
}

/// The part of the model's prefix cache that the run may use, if any.
async fn scope_of(request: &EngineRequest, options: &Options) -> flock_core::Result<Option<String>> {
    if options.prompt_caching == Some(false) { Ok(None) } else { cache_scope(request.ctx()).await.map(Some) }
}

fn charge(call: &mut ModelCall, input: u64, cached: u64, output: u64) {
    let mut details = TokenDetails::default();
    details.cached = cached;
    call.charge(Charge::Tokens { input, output });
    call.itemize(details);
}

fn asked_in(Inquiry { instructions, examples, subject, .. }: &Inquiry) -> Asked {
    let examples = examples.iter().flat_map(|(question, reply)| [("user", question), ("assistant", reply)]);
    let turns = [("system", instructions)].into_iter().chain(examples).chain([("user", subject)]);
    Asked { messages: turns.map(|(role, content)| message(role, [text(content)])).collect(), parameters: Value::Null }
}
