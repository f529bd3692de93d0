//! One session with an MCP server at a time, which is opened again when it is lost.

use std::fmt::Display;
use std::sync::Arc;

use rmcp::ServiceError;
use rmcp::model::{CallToolRequestParams, CallToolResult, ContentBlock, Tool};
use serde_json::Value;
use tokio::sync::Mutex;

use super::launch::{Launch, Session};

pub(super) struct Connection {
    launch: Launch,
    session: Mutex<Option<Arc<Session>>>,
}

impl Connection {
    pub(super) fn new(launch: Launch) -> Self {
        Self { launch, session: Mutex::default() }
    }

    /// Listing changes nothing, so it is safe to repeat. That mends a lost connection before a call meets it.
    pub(super) async fn list(&self) -> Result<Vec<Tool>, String> {
        let session = self.session().await?;
        if let Ok(tools) = self.ask(&session, session.list_all_tools()).await {
            return Ok(tools);
        }
        let session = self.session().await?;
        self.ask(&session, session.list_all_tools()).await
    }

    /// A call whose connection breaks is not repeated, since it may have had its effect.
    pub(super) async fn call(&self, name: String, arguments: Value) -> Result<Value, String> {
        let mut request = CallToolRequestParams::new(name);
        request.arguments = if let Value::Object(arguments) = arguments { Some(arguments) } else { None };
        let session = self.session().await?;
        let CallToolResult { content, structured_content, is_error, .. } =
            self.ask(&session, session.call_tool(request)).await?;
        let text = content.iter().map(as_text).collect::<Vec<_>>().join("\n");
        match structured_content {
            _ if is_error == Some(true) => Err(self.launch.describe(&text)),
            Some(json) if text.is_empty() => Ok(json),
            Some(json) if !says_the_same(&text, &json) => Ok(format!("{text}\n{json}").into()),
            _ => Ok(text.into()),
        }
    }

    pub(super) async fn close(&self) {
        if let Some(Ok(mut session)) = self.session.lock().await.take().map(Arc::try_unwrap) {
            _ = session.close_with_timeout(self.launch.timeout).await;
        }
    }

    async fn session(&self) -> Result<Arc<Session>, String> {
        let mut current = self.session.lock().await;
        if let Some(open) = current.as_ref().filter(|session| !session.is_transport_closed()) {
            return Ok(open.clone());
        }
        let session = self.in_time(self.launch.connect()).await?.map_err(|error| self.launch.describe(&error))?;
        Ok(current.insert(Arc::new(session)).clone())
    }

    async fn ask<T>(
        &self,
        session: &Arc<Session>,
        request: impl Future<Output = Result<T, ServiceError>>,
    ) -> Result<T, String> {
        let outcome = self.in_time(request).await?;
        if matches!(outcome, Err(ServiceError::TransportSend(_) | ServiceError::TransportClosed)) {
            self.session.lock().await.take_if(|current| Arc::ptr_eq(current, session));
        }
        outcome.map_err(|error| self.launch.describe(&error as &dyn Display))
    }

    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, String> {
        let limit = self.launch.timeout;
        tokio::time::timeout(limit, work).await.map_err(|_| format!("the server did not answer within {limit:?}"))
    }
}

/// The text may be only a summary of the structured content. More often it is that as JSON, or its one field.
fn says_the_same(text: &str, structured: &Value) -> bool {
    let parsed = serde_json::from_str::<Value>(text).ok();
    let is_text = |json: &Value| json == text || Some(json) == parsed.as_ref();
    is_text(structured)
        || structured.as_object().is_some_and(|fields| fields.len() == 1 && fields.values().all(is_text))
}

fn as_text(block: &ContentBlock) -> String {
    let json = serde_json::to_value(block).unwrap_or_default();
    let text = ["/text", "/resource/text", "/uri"].iter().find_map(|at| json.pointer(at)?.as_str());
    text.map_or_else(|| format!("[content of the type {}, which is not passed on]", json["type"]), str::to_owned)
}
