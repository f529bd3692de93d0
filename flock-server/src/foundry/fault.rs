//! A request that the protocol refuses, as opposed to a response that has failed.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use flock_core::BoxError;
use serde_json::{Value, json};

use crate::intake::Unread;

pub(super) struct Fault {
    status: StatusCode,
    error: Value,
}

impl Fault {
    pub(super) fn new(code: &str, message: impl Into<String>, param: Option<&str>) -> Self {
        let mut message = message.into();
        // It may quote what was sent.
        message.truncate(message.floor_char_boundary(1000));
        let error = json!({ "code": code, "message": message, "param": param, "type": "invalid_request_error" });
        Self { status: StatusCode::BAD_REQUEST, error }
    }

    pub(super) fn invalid(message: impl Into<String>, param: &str) -> Self {
        Self::new("invalid_request_error", message, Some(param))
    }

    pub(super) fn not_found(id: &str, param: &str) -> Self {
        Self::invalid(format!("Response with id '{id}' not found."), param).with_status(StatusCode::NOT_FOUND)
    }

    pub(super) fn mismatch(path: &str, message: &str) -> Self {
        let detail = Self::new("invalid_value", message, Some(&format!("$.{path}"))).error;
        Self::new("invalid_request", "request body failed schema validation", None).with("details", json!([detail]))
    }

    pub(super) fn with_status(self, status: StatusCode) -> Self {
        Self { status, ..self }
    }

    pub(super) fn with(mut self, field: &str, value: Value) -> Self {
        self.error[field] = value;
        self
    }
}

impl From<Unread> for Fault {
    fn from(unread: Unread) -> Self {
        let kind = if unread.status().is_server_error() { "server_error" } else { "invalid_request_error" };
        let fault = Self::new(kind, format!("The body was refused: {unread}."), None);
        fault.with("type", kind.into()).with_status(unread.status())
    }
}

/// The storage has failed. Its error may name hosts, so only the log has it.
impl From<BoxError> for Fault {
    fn from(error: BoxError) -> Self {
        tracing::error!(%error, "the storage of responses failed");
        let fault = Self::new("server_error", "The storage of responses has failed.", None);
        fault.with("type", "server_error".into()).with_status(StatusCode::SERVICE_UNAVAILABLE)
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        let source = if self.status.is_server_error() { "platform" } else { "user" };
        (self.status, [("x-platform-error-source", source)], Json(json!({ "error": self.error }))).into_response()
    }
}
