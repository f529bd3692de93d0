use crate::ValidationError;
/// Any error.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;
/// A result.
pub type Result<T, E = Error> = std::result::Result<T, E>;
/// An error.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] ValidationError),
    #[error("{agent} has no input of type {type_name}")]
    MissingInput { agent: String, type_name: &'static str },
    #[error("shut down")]
    ShutDown,
    #[error(transparent)]
    Other(#[from] BoxError),
}
