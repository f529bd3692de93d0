//! The tools of an MCP server.

mod connection;
mod launch;

use std::ffi::OsString;
use std::fmt;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use flock_core::{BoxError, Tool, ToolServer};

use self::connection::Connection;
use self::launch::{Launch, Place};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(60);

/// An MCP server, for [`FlockBuilder::mcp`](flock_core::FlockBuilder::mcp). It is started or contacted when an agent
/// first needs it, again if the connection is lost, and ended with the flock.
///
/// ```
/// # use flock_engines::McpServer;
/// let files = McpServer::stdio("npx", ["--yes", "@modelcontextprotocol/server-filesystem", "notes"]);
/// let search = McpServer::http("http://127.0.0.1:8000/mcp").header("Authorization", "Bearer ..");
/// ```
#[must_use]
pub struct McpServer {
    launch: Launch,
    connection: OnceLock<Arc<Connection>>,
}

impl McpServer {
    /// A program that speaks on its standard input and output. Of this process's environment it gets only `PATH`,
    /// `HOME` and the like, and no key.
    pub fn stdio(program: impl Into<OsString>, arguments: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self::at(Place::Program(program.into(), arguments.into_iter().map(Into::into).collect()))
    }

    /// A server on streamable HTTP.
    pub fn http(url: impl Into<String>) -> Self {
        Self::at(Place::Url(url.into()))
    }

    fn at(place: Place) -> Self {
        let launch = Launch { place, variables: Vec::new(), headers: Vec::new(), timeout: DEFAULT_TIMEOUT };
        Self { launch, connection: OnceLock::new() }
    }

    /// Sets an environment variable of the program.
    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<String>) -> Self {
        self.launch.variables.push((name.into(), value.into()));
        self
    }

    /// Sends an HTTP header with each request.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.launch.headers.push((name.into(), value.into()));
        self
    }

    /// Limits the time to start the server, and that of each call. The default is a minute.
    pub fn timeout(mut self, timeout: Duration) -> Self {
        self.launch.timeout = timeout;
        self
    }

    fn connection(&self) -> &Arc<Connection> {
        self.connection.get_or_init(|| Arc::new(Connection::new(self.launch.clone())))
    }
}

impl ToolServer for McpServer {
    async fn tools(&self) -> Result<Vec<Tool>, BoxError> {
        let offered = self.connection().list().await?;
        let tools = offered.into_iter().map(|tool| {
            let (connection, name) = (self.connection().clone(), tool.name.to_string());
            let call = move |_, arguments| {
                let (connection, name) = (connection.clone(), name.clone());
                async move { Ok(connection.call(name, arguments).await?) }
            };
            let (description, parameters) = (tool.description.unwrap_or_default(), (*tool.input_schema).clone());
            let only_reads = tool.annotations.is_some_and(|annotations| annotations.read_only_hint == Some(true));
            Tool::new(&tool.name, &description, parameters.into(), call).parallel(only_reads)
        });
        Ok(tools.collect())
    }

    fn check(&self) -> Result<(), BoxError> {
        Ok(self.launch.check()?)
    }

    async fn close(&self) {
        self.connection().close().await;
    }
}

/// Arguments, variables, headers and even the URL may hold secrets.
impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("McpServer").finish_non_exhaustive()
    }
}
