//! The async interface to the model, which loads once and runs one call at a time.

use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use tokio::sync::{Mutex, OnceCell};

use crate::decision::{BaselineCache, Decided, Inquiry, TokenisedInquiry};
use crate::files::Hub;
use crate::loaded::LoadedModel;
use crate::prefix_cache::PrefixCache;
use crate::{LocalError, blocking};

/// A chat model that is loaded on its first use.
///
/// A call may name a *cache scope*. It then skips whatever beginning its prompt shares with recent prompts of the same
/// scope, and gives the answer that it would have given anyway. With `None`, nothing is reused or kept.
pub struct LocalModel {
    name: String,
    loaded: OnceCell<Arc<LoadedModel>>,
    /// The lock also makes all calls, generations too, run one at a time in order of arrival. One call already uses
    /// every core, and each needs memory of its own.
    caches: Arc<Mutex<Caches>>,
}

#[derive(Default)]
pub(crate) struct Caches {
    pub(crate) prefixes: PrefixCache,
    pub(crate) baselines: BaselineCache,
}

/// Who speaks in a turn.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The standing instructions.
    System,
    /// The user.
    User,
    /// The model.
    Assistant,
}

/// Receives the answer piece by piece, on a blocking thread.
pub type OnToken = Box<dyn FnMut(&str) + Send>;

/// One call to the model.
pub struct Generation {
    /// The agent's name, for the progress bar.
    pub label: String,
    /// The whole conversation. The model does not see the schema, so describe the wanted fields here.
    pub turns: Vec<(Role, String)>,
    /// The JSON Schema of the answer.
    pub schema: Value,
    /// The most tokens that the answer may have. `None` means 1024.
    pub max_tokens: Option<u32>,
    /// The sampling temperature. `None` means zero: always the likeliest token.
    pub temperature: Option<f64>,
    /// Only the likeliest tokens that have this share of the probability are drawn. `None` means all.
    pub top_p: Option<f64>,
    /// Makes the draws repeatable.
    pub seed: Option<u64>,
    /// A callback that streams the answer while it is written.
    pub on_token: Option<OnToken>,
}

/// A whole answer.
#[derive(Debug)]
#[non_exhaustive]
pub struct Generated {
    /// A JSON document.
    pub text: String,
    /// The number of tokens in the prompt, with its chat template.
    pub input_tokens: u64,
    /// How many of those came from the prefix cache.
    pub cached_tokens: u64,
    /// The number of tokens in the answer.
    pub output_tokens: u64,
}

impl LocalModel {
    /// `name` is what follows `local/`: a Hugging Face repository or a folder. No I/O.
    pub fn new(name: &str) -> Self {
        Self { name: name.to_owned(), loaded: OnceCell::new(), caches: Arc::default() }
    }

    /// Downloads, quantises and loads, once. Concurrent callers share the work, and a failure may be tried again.
    pub async fn load(&self) -> Result<(), LocalError> {
        self.loaded().await.map(drop)
    }

    /// Checks that decoding can be constrained to this JSON Schema. Loads the model.
    pub async fn check_schema(&self, schema: &Value) -> Result<(), LocalError> {
        let model = self.loaded().await?;
        let schema = schema.clone();
        blocking::run(move |_| model.check_schema(&schema)).await
    }

    /// Writes a whole JSON document of the request's schema. Dropping the future stops the work.
    pub async fn generate(&self, request: Generation, cache_scope: Option<String>) -> Result<Generated, LocalError> {
        let model = self.loaded().await?;
        // Prepared before waiting for the lock, so that a request that cannot work is refused at once.
        let (prepared, model) = blocking::run(move |_| Ok((model.prepare(request)?, model))).await?;
        // Moved to the blocking thread, so that the lock outlasts a dropped future until the work stops.
        let mut caches = Arc::clone(&self.caches).lock_owned().await;
        blocking::run(move |cancellation| {
            model.generate(prepared, &mut caches.prefixes, cache_scope.as_deref(), cancellation)
        })
        .await
    }

    /// Computes the probability of each reply to each query, and generates no text. Dropping the future stops the work.
    pub async fn decide(&self, inquiry: Inquiry, cache_scope: Option<String>) -> Result<Decided, LocalError> {
        let model = self.loaded().await?;
        let (prepared, model) =
            blocking::run(move |cancellation| Ok((TokenisedInquiry::new(inquiry, &model, cancellation)?, model)))
                .await?;
        let mut caches = Arc::clone(&self.caches).lock_owned().await;
        blocking::run(move |cancellation| {
            prepared.decide(&model.network, &mut caches, cache_scope.as_deref(), cancellation)
        })
        .await
    }

    pub(crate) async fn loaded(&self) -> Result<Arc<LoadedModel>, LocalError> {
        let load = || {
            let name = self.name.clone();
            blocking::run(move |cancellation| LoadedModel::load(&name, &Hub::from_env()?, cancellation).map(Arc::new))
        };
        self.loaded.get_or_try_init(load).await.cloned()
    }
}
