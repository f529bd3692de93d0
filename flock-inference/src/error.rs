//! The embedded model's error type.

use std::io;
use std::path::{Path, PathBuf};

/// Why the model could not be downloaded, loaded or run.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages explain the variants")]
pub enum LocalError {
    #[error("`{0}` is neither a folder nor a Hugging Face repository of the form `owner/name`")]
    Name(String),
    #[error("there is no cache folder for models; set HF_HOME")]
    NoCache,
    #[error("cannot download {file} of {repository}: {reason}")]
    Download { repository: String, file: String, reason: String },
    #[error("the model `{model}` has no {file}; it must be a chat model with safetensors weights")]
    MissingFile { model: String, file: String },
    #[error("cannot use {}: {reason}", path.display())]
    File { path: PathBuf, reason: String },
    #[error(
        "the embedded engine cannot run a model with {0}; choose a plain Llama, Qwen2 or Qwen3 model, such as SmolLM2"
    )]
    Unsupported(String),
    #[error("cannot turn the conversation into a prompt: {0}")]
    Prompt(String),
    #[error("the embedded model cannot follow this schema: {0}")]
    Schema(String),
    #[error(
        "the input and the shortest answer take at least {needed} tokens, but the model's context window holds \
         {window}; shorten the input"
    )]
    ContextOverflow { needed: usize, window: usize },
    #[error("the shortest valid answer takes {needed} tokens, but the limit is {limit}; raise `max_tokens`")]
    LimitTooSmall { needed: usize, limit: usize },
    #[error("the temperature must be a finite number that is not negative, but it is {0}")]
    Temperature(f64),
    #[error("the embedded model failed: {0}")]
    Inference(String),
    #[error("the call to the embedded model was cancelled")]
    Cancelled,
}

impl LocalError {
    pub(crate) fn file(path: &Path, reason: impl ToString) -> Self {
        Self::File { path: path.to_owned(), reason: reason.to_string() }
    }

    /// A `map_err` function for an I/O operation on `path`.
    pub(crate) fn io(path: &Path) -> impl Fn(io::Error) -> Self {
        move |error| Self::file(path, error)
    }
}

impl From<candle_core::Error> for LocalError {
    fn from(error: candle_core::Error) -> Self {
        Self::Inference(error.to_string())
    }
}
