//! The model as async code sees it: loaded once, and called in turn.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use crate::decision::{BaselineCache, Decided, Inquiry, TokenisedInquiry};
use crate::files::Hub;
use crate::loaded::Loaded;
use crate::{LocalError, blocking};

/// A chat model that is loaded on its first use.
pub struct LocalModel {
    name: String,
    loaded: OnceCell<Arc<Loaded>>,
    /// Calls take turns in order of arrival. One already uses every core, and each needs memory of its own.
    turn: Arc<Mutex<BaselineCache>>,
}

/// Who speaks in a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The standing instructions.
    System,
    /// The one who asks.
    User,
    /// The model.
    Assistant,
}

/// Receives the answer piece by piece, on a blocking thread.
pub type OnToken = Box<dyn FnMut(&str) + Send>;

/// One call to the model.
pub struct Generation {
    /// The agent's name, for progress.
    pub label: String,
    /// All that the model reads. The schema only constrains it, so describe the wanted fields here.
    pub turns: Vec<(Role, String)>,
    /// The JSON Schema of the answer.
    pub schema: Value,
    /// The longest answer. `None` is 1024.
    pub max_tokens: Option<u32>,
    /// `None` is zero: always the likeliest token.
    pub temperature: Option<f64>,
    /// For showing the answer while it is written.
    pub on_token: Option<OnToken>,
}

/// A whole answer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Generated {
    /// A JSON document.
    pub text: String,
    /// The length of the prompt, with its chat template.
    pub input_tokens: u64,
    /// The length of the answer.
    pub output_tokens: u64,
}

impl LocalModel {
    /// `name` is what follows `local/`: a Hugging Face repository or a folder. No I/O.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), loaded: OnceCell::new(), turn: Arc::default() }
    }

    /// Downloads, quantises and loads, once. Concurrent callers share the work, and a failure may be tried again.
    pub async fn load(&self) -> Result<(), LocalError> {
        self.loaded().await.map(drop)
    }

    /// Whether decoding can be constrained to this JSON Schema, else the reason. Loads the model.
    pub async fn check_schema(&self, schema: &Value) -> Result<(), LocalError> {
        let (model, schema) = (self.loaded().await?, schema.clone());
        blocking::run(move |_| model.check_schema(&schema)).await
    }

    /// Writes a whole JSON document of the request's schema. Dropping the future stops the work.
    pub async fn generate(&self, request: Generation) -> Result<Generated, LocalError> {
        // Before the queue, so that a request that cannot work is refused at once.
        let model = self.loaded().await?;
        let (call, model) = blocking::run(move |_| Ok((model.prepare(request)?, model))).await?;
        let turn = Arc::clone(&self.turn).lock_owned().await;
        blocking::run(move |cancellation| {
            let _turn = turn;
            model.run(call, cancellation)
        })
        .await
    }

    /// Weighs the labels of each question, and writes nothing. Dropping the future stops the work.
    pub async fn decide(&self, inquiry: Inquiry) -> Result<Decided, LocalError> {
        let model = self.loaded().await?;
        let (call, model) =
            blocking::run(move |cancellation| Ok((TokenisedInquiry::new(inquiry, &model, cancellation)?, model)))
                .await?;
        let mut baselines = Arc::clone(&self.turn).lock_owned().await;
        blocking::run(move |cancellation| call.decide(&model.network, &mut baselines, cancellation)).await
    }

    pub(crate) async fn loaded(&self) -> Result<Arc<Loaded>, LocalError> {
        let load = || {
            let name = self.name.clone();
            blocking::run(move |cancellation| Loaded::load(&name, &Hub::from_env()?, cancellation).map(Arc::new))
        };
        self.loaded.get_or_try_init(load).await.cloned()
    }
}
