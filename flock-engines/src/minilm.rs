//! The embedder that runs in this process.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use flock_core::{BoxError, Embedder};
use flock_inference::Encoder;

/// An [`Embedder`] that runs all-MiniLM-L6-v2 on the processor. It gives 384 numbers for an English text.
///
/// The model is loaded when the first text comes, and clones share it. Only a text's first 256 tokens count, which are
/// about 190 words.
///
/// ```
/// # use flock_core::Flock;
/// # use flock_engines::MiniLm;
/// let builder = Flock::builder().embedder(MiniLm::new());
/// ```
#[derive(Clone)]
#[must_use]
pub struct MiniLm(Arc<Encoder>);

impl MiniLm {
    /// Takes the model from the Hugging Face cache, and downloads its 90 MB if it is not there.
    pub fn new() -> Self {
        Self(Arc::new(Encoder::new(None)))
    }

    /// Takes `config.json`, `tokenizer.json` and `model.safetensors` from this folder, and never uses the network.
    pub fn from_folder(folder: impl Into<PathBuf>) -> Self {
        Self(Arc::new(Encoder::new(Some(folder.into()))))
    }
}

impl Default for MiniLm {
    fn default() -> Self {
        Self::new()
    }
}

impl Embedder for MiniLm {
    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, BoxError> {
        self.0.embed(texts).await.map_err(|error| format!("MiniLm: {error}").into())
    }
}

impl fmt::Debug for MiniLm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MiniLm").finish_non_exhaustive()
    }
}
