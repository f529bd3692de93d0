//! Every reply that is not a success.

use axum::Json;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use flock_core::Error;
use schemars::JsonSchema;
use serde::Serialize;

use crate::intake::Unread;
use crate::python::errors::{ARTIFACT_NOT_FOUND, Detail, agent_failed};

/// Why a request was refused.
#[derive(Debug, Serialize, JsonSchema)]
pub(crate) struct Refusal {
    #[serde(skip)]
    pub(crate) status: StatusCode,
    detail: Detail,
    /// The path of the payload's field that is at fault, such as `items[2].price`.
    #[serde(skip_serializing_if = "Option::is_none")]
    field: Option<String>,
}

/// An error may quote what was sent, and that may be megabytes.
const MAX_BYTES: usize = 2000;

pub(crate) fn shortened(mut text: String) -> String {
    text.truncate(text.floor_char_boundary(MAX_BYTES));
    text
}

impl Refusal {
    pub(crate) fn new(status: StatusCode, detail: impl Into<String>) -> Self {
        Self { status, detail: Detail::Text(shortened(detail.into())), field: None }
    }

    pub(crate) fn bad_request(detail: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, detail)
    }

    pub(crate) fn malformed(place: impl IntoIterator<Item = impl ToString>, message: impl ToString) -> Self {
        let location = place.into_iter().map(|segment| shortened(segment.to_string())).collect();
        let detail = Detail::malformed(location, shortened(message.to_string()));
        Self { status: StatusCode::UNPROCESSABLE_ENTITY, detail, field: None }
    }
}

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        let status = match &error {
            Error::Invalid(invalid) => {
                let field = Some(shortened(invalid.path().to_owned()));
                return Self { field, ..Self::bad_request(error.to_string()) };
            }
            Error::Invoke(failure) => return Self::new(StatusCode::FAILED_DEPENDENCY, agent_failed(failure.message())),
            Error::UnknownArtifact(_) => return Self::new(StatusCode::NOT_FOUND, ARTIFACT_NOT_FOUND),
            Error::Refused(_) | Error::InvalidArgument(_) => StatusCode::BAD_REQUEST,
            Error::Forbidden(_) | Error::ReadOnly => StatusCode::FORBIDDEN,
            Error::UnknownAgent(_) | Error::UnknownCascade(_) | Error::UnknownQuestion(_) => StatusCode::NOT_FOUND,
            Error::Cancelled(_)
            | Error::Ambiguous { .. }
            | Error::IdTaken(_)
            | Error::NotRetryable { .. }
            | Error::NotRerunnable { .. }
            | Error::QuestionClosed { .. } => StatusCode::CONFLICT,
            Error::Misconfigured(_) | Error::Incompatible(_) => StatusCode::INTERNAL_SERVER_ERROR,
            Error::ShutDown => StatusCode::SERVICE_UNAVAILABLE,
            // These may name a host, a table or another caller's artifact.
            _ => {
                tracing::error!(%error, "a request failed");
                return Self::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "the flock or its store has failed; its log says how",
                );
            }
        };
        Self::new(status, error.to_string())
    }
}

impl From<Unread> for Refusal {
    fn from(unread: Unread) -> Self {
        Self::new(unread.status(), unread.to_string())
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let advice = match self.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::SERVICE_UNAVAILABLE => Some((header::RETRY_AFTER, "1")),
            StatusCode::UNAUTHORIZED => Some((header::WWW_AUTHENTICATE, "Bearer")),
            _ => None,
        };
        let mut response = (self.status, Json(self)).into_response();
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
