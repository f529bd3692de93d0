//! The flock as an MCP server. This file has the methods of the protocol.
//!
//! | File | Job |
//! |---|---|
//! | `stdio`, `http` | The transports. Each says who the [`Client`] is |
//! | `sessions` | Whose an HTTP session is, and whether its client has gone |
//! | `tools` | The input types as tools |
//! | `call` | One `tools/call`, from its input to its result |
//! | `progress`, `errors` | What a client is told meanwhile, and when the call fails |
//! | `questions`, `form` | The questions of its runs as elicitations |
//!
//! Up to 2025-11-25 a client has a session, in which the server can ask it while a call stays open. From 2026-07-28 a
//! question ends the request, and the client repeats that with the answer and a state that names the call.

mod call;
mod errors;
mod form;
pub(crate) mod http;
mod progress;
mod questions;
mod sessions;
pub(crate) mod stdio;
mod tools;

use std::sync::{Arc, OnceLock};

use axum::http::request::Parts;
use flock_core::unstable::Access;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, Implementation, InitializeRequestParams, InitializeResult,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::RwLock;

use self::http::Admission;
use self::sessions::Session;
use self::tools::Tools;
use crate::Identity;

type Context = RequestContext<RoleServer>;

/// Who sends a request.
#[derive(Clone)]
struct Client {
    identity: Identity,
    is_authenticated: bool,
    /// Whether others can answer through the inbox while a call is open.
    shares_inbox: bool,
}

/// Serves one session, one stateless request over HTTP, or all of stdio.
struct Handler {
    /// It sees everything, so only for what every caller may know.
    flock: Access,
    tools: Arc<Tools>,
    /// `None` over HTTP, where each request has an [`Admission`].
    client: Option<Client>,
    session: OnceLock<Arc<Session>>,
    /// Each call that is under way holds it for reading.
    calls: Arc<RwLock<()>>,
}

impl Handler {
    fn new(flock: Access, tools: Arc<Tools>, client: Option<Client>) -> Self {
        Self { flock, tools, client, session: OnceLock::new(), calls: Arc::default() }
    }

    async fn client_gone(&self) {
        match self.session.get() {
            Some(session) => session.client_gone().await,
            None => std::future::pending().await,
        }
    }
}

fn take_admission(context: &mut Context) -> Option<Admission> {
    context.extensions.remove::<Parts>()?.extensions.remove()
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let workflow = self.flock.workflow();
        let name = workflow.map_or("Flock", |workflow| workflow.name);
        let mut info = ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new(name, env!("CARGO_PKG_VERSION")));
        info.instructions = workflow.map(|workflow| workflow.doc.to_owned()).filter(|doc| !doc.is_empty());
        info
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        mut context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        if let Some(session) = take_admission(&mut context).and_then(|admission| admission.session) {
            self.session.get_or_init(|| session);
        }
        context.peer.set_peer_info(request.clone());
        self.negotiate_initialize(&request)
    }

    async fn list_tools(&self, _: Option<PaginatedRequestParams>, _: Context) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(self.tools.list()))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        mut context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let _under_way = self.calls.read().await;
        let admission = take_admission(&mut context);
        let client = admission.as_ref().map(|admission| &admission.client).or(self.client.as_ref()).cloned();
        let client = client.ok_or_else(|| ErrorData::internal_error("the request has no caller", None))?;
        let request =
            call::Request { flock: self.flock.flock(), tools: &self.tools, client: &client, context: &context };

        // To drop the call cancels its cascade.
        let cancelled = || Err(ErrorData::internal_error("the call was cancelled", None));
        tokio::select! {
            response = request.serve(params, admission) => response,
            () = context.ct.cancelled() => cancelled(),
            () = self.client_gone() => cancelled(),
        }
    }
}
