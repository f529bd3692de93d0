//! The `Embedder` trait, and the text of an artifact that is embedded. `embeddings` batches and caches the calls.

mod embeddings;

use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;

pub(crate) use self::embeddings::{EmbedError, Embeddings};
use crate::{AnyArtifact, BoxError};

/// Turns texts into vectors that lie close together if the texts mean the same.
///
/// Any `async fn(Vec<String>) -> Result<Vec<Vec<f32>>, E>` is an embedder. The flock calls it with up to 64 texts, one
/// call at a time, and caches the vectors of the 10,000 most recently used texts.
#[diagnostic::on_unimplemented(
    message = "this is not an embedder",
    note = "an embedder is a `MiniLm`, or an `async fn(Vec<String>) -> Result<Vec<Vec<f32>>, E>`"
)]
pub trait Embedder: Send + Sync + 'static {
    /// One vector for each text, in their order and all of one length. They need not be normalised.
    fn embed(&self, texts: Vec<String>) -> impl Future<Output = Result<Vec<Vec<f32>>, BoxError>> + Send;
}

#[diagnostic::do_not_recommend]
impl<F, Fut, E> Embedder for F
where
    F: Fn(Vec<String>) -> Fut + Send + Sync + 'static,
    Fut: Future<Output = Result<Vec<Vec<f32>>, E>> + Send,
    E: Into<BoxError>,
{
    async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>, BoxError> {
        self(texts).await.map_err(Into::into)
    }
}

/// [`Embedder`] with a boxed future, so that it can be a `dyn`.
trait DynEmbedder: Send + Sync {
    fn embed(&self, texts: Vec<String>) -> BoxFuture<'_, Result<Vec<Vec<f32>>, BoxError>>;
}

impl<E: Embedder> DynEmbedder for E {
    fn embed(&self, texts: Vec<String>) -> BoxFuture<'_, Result<Vec<Vec<f32>>, BoxError>> {
        Box::pin(Embedder::embed(self, texts))
    }
}

/// The error message for `user`, a feature that needs an embedder in a flock that has none.
pub(crate) fn missing_embedder_message(user: &str) -> String {
    format!("{user} needs an embedder: give the builder one, such as `.embedder(flock::engines::MiniLm::new())`")
}

/// The strings in a value, one per line, without its images and documents.
pub fn text_of<T: Serialize + ?Sized>(value: &T) -> String {
    fn is_file(text: &str) -> bool {
        text.starts_with("data:image/") || text.starts_with("data:application/pdf")
    }
    fn collect<'a>(value: &'a Value, lines: &mut Vec<&'a str>) {
        match value {
            Value::String(text) if text.trim().is_empty() || is_file(text) => {}
            Value::String(text) => lines.push(text),
            Value::Array(items) => {
                for item in items {
                    collect(item, lines);
                }
            }
            Value::Object(fields) => {
                for field in fields.values() {
                    collect(field, lines);
                }
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => {}
        }
    }
    let json = serde_json::to_value(value).unwrap_or_default();
    let mut lines = Vec::new();
    collect(&json, &mut lines);
    lines.join("\n")
}

/// [`text_of`] the value of an artifact.
pub(crate) fn text_of_artifact(artifact: &AnyArtifact) -> String {
    text_of(&artifact.to_json().unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Document;

    #[test]
    fn a_document_is_no_part_of_the_text() {
        let document = Document::from_bytes(b"%PDF-1.7 secret".to_vec()).unwrap();
        assert_eq!(text_of(&("An invoice", document, "data: none")), "An invoice\ndata: none");
    }
}
