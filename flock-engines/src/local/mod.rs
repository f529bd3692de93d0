//! The embedded model: a Llama network on the processor, held to a JSON Schema while it writes.
//!
//! Loading goes `files` -> `weights` -> `llama`. A call goes `chat` -> `llama` -> `sampling` -> `grammar`, in the
//! loop in `loaded`.

mod blocking;
mod chat;
mod error;
mod files;
mod grammar;
mod llama;
mod loaded;
mod progress;
mod sampling;
#[cfg(test)]
mod tests;
mod weights;

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

pub(crate) use self::error::LocalError;
use self::files::Hub;
use self::loaded::Loaded;

pub(crate) struct LocalModel {
    name: String,
    loaded: OnceCell<Arc<Loaded>>,
    /// Calls take turns in order of arrival. One already uses every core, and each needs memory of its own.
    turn: Arc<Mutex<()>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Role {
    System,
    User,
    Assistant,
}

/// Receives the answer piece by piece, on a blocking thread.
pub(crate) type OnToken = Box<dyn FnMut(&str) + Send>;

pub(crate) struct Generation {
    /// The agent's name, for progress.
    pub(crate) label: String,
    /// All that the model reads. The schema only constrains it, so describe the wanted fields here.
    pub(crate) turns: Vec<(Role, String)>,
    pub(crate) schema: Value,
    pub(crate) max_tokens: Option<u32>,
    /// `None` is zero: always the likeliest token.
    pub(crate) temperature: Option<f64>,
    pub(crate) on_token: Option<OnToken>,
}

#[derive(Debug)]
pub(crate) struct Generated {
    pub(crate) text: String,
    pub(crate) input_tokens: u64,
    pub(crate) output_tokens: u64,
}

impl LocalModel {
    /// `name` is what follows `local/`: a Hugging Face repository or a folder. No I/O.
    pub(crate) fn new(name: &str) -> Self {
        Self { name: name.to_owned(), loaded: OnceCell::new(), turn: Arc::default() }
    }

    /// Downloads, quantises and loads, once. Concurrent callers share the work, and a failure may be tried again.
    pub(crate) async fn load(&self) -> Result<(), LocalError> {
        self.loaded().await.map(drop)
    }

    /// Whether decoding can be constrained to this JSON Schema, else the reason. Loads the model.
    pub(crate) async fn check_schema(&self, schema: &Value) -> Result<(), LocalError> {
        let (model, schema) = (self.loaded().await?, schema.clone());
        blocking::run(move |_| model.check_schema(&schema)).await
    }

    /// Writes a whole JSON document of the request's schema. Dropping the future stops the work.
    pub(crate) async fn generate(&self, request: Generation) -> Result<Generated, LocalError> {
        // Before the queue, so that a request that cannot work is refused at once.
        let model = self.loaded().await?;
        let (call, model) = blocking::run(move |_| Ok((model.prepare(request)?, model))).await?;
        let turn = Arc::clone(&self.turn).lock_owned().await;
        blocking::run(move |caller| {
            let _turn = turn;
            model.run(call, caller)
        })
        .await
    }

    async fn loaded(&self) -> Result<Arc<Loaded>, LocalError> {
        let load = || {
            let name = self.name.clone();
            blocking::run(move |caller| Loaded::load(&name, &Hub::from_env()?, caller).map(Arc::new))
        };
        self.loaded.get_or_try_init(load).await.cloned()
    }
}
