//! Starts or contacts an MCP server.

use std::collections::HashMap;
use std::ffi::OsString;
use std::time::Duration;

use flock_core::BoxError;
use reqwest::Url;
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::RoleClient;
use rmcp::model::ProtocolVersion;
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, TokioChildProcess, which_command};
use tokio::process::Command;

use crate::error::{excerpt, redact};
use crate::hosted::{http_client, secret_header};

/// What a program needs to run, on Unix and on Windows.
const INHERITED: [&str; 14] = [
    "HOME",
    "LANG",
    "LOGNAME",
    "PATH",
    "SHELL",
    "TERM",
    "TMPDIR",
    "USER",
    "APPDATA",
    "LOCALAPPDATA",
    "PATHEXT",
    "SYSTEMROOT",
    "TEMP",
    "USERPROFILE",
];
/// A shorter value is no secret, and to blank it out would garble messages.
const SHORTEST_SECRET: usize = 8;

pub(super) type Session = RunningService<RoleClient, ()>;

#[derive(Clone)]
pub(super) struct Launch {
    pub(super) place: Place,
    pub(super) variables: Vec<(OsString, String)>,
    pub(super) headers: Vec<(String, String)>,
    pub(super) timeout: Duration,
}

#[derive(Clone)]
pub(super) enum Place {
    Program(OsString, Vec<OsString>),
    Url(String),
}

impl Launch {
    pub(super) fn check(&self) -> Result<(), String> {
        match &self.place {
            _ if self.timeout.is_zero() => Err("its `timeout` must be longer than zero".to_owned()),
            Place::Program(..) if !self.headers.is_empty() => Err("a program takes no `header`; use `env`".to_owned()),
            Place::Url(_) if !self.variables.is_empty() => Err("a URL takes no `env`; use `header`".to_owned()),
            Place::Url(url) => parse(url).and(self.headers()).map(drop),
            Place::Program(..) => Ok(()),
        }
    }

    pub(super) async fn connect(&self) -> Result<Session, BoxError> {
        let preferred_versions = vec![ProtocolVersion::V_2026_07_28];
        match self.connect_by(ClientLifecycleMode::Auto { preferred_versions, legacy_version: None }).await {
            Ok(session) => Ok(session),
            // Some older servers end when their first request is not `initialize`.
            Err(error) => self.connect_by(ClientLifecycleMode::Initialize).await.or(Err(error)),
        }
    }

    async fn connect_by(&self, lifecycle: ClientLifecycleMode) -> Result<Session, BoxError> {
        match &self.place {
            Place::Program(program, arguments) => {
                let cannot_start = |error| format!("cannot start {}: {error}", program.display());
                // On Windows `npx` is `npx.cmd`, and `Command` looks only for an `.exe`.
                let command = if cfg!(windows) { which_command(program) } else { Ok(Command::new(program)) };
                let mut command = command.map_err(cannot_start)?;
                let inherited = INHERITED.iter().filter_map(|name| Some((name, std::env::var_os(name)?)));
                command.args(arguments).env_clear().envs(inherited).envs(self.variables.clone()).kill_on_drop(true);
                let (child, _) =
                    TokioChildProcess::builder(command).process_tree_cleanup(true).spawn().map_err(cannot_start)?;
                Ok(().serve_with_lifecycle(child, lifecycle).await?)
            }
            Place::Url(url) => {
                let config = StreamableHttpClientTransportConfig::with_uri(&**url).custom_headers(self.headers()?);
                let client = http_client(&parse(url)?)?.build()?;
                Ok(
                    ().serve_with_lifecycle(StreamableHttpClientTransport::with_client(client, config), lifecycle)
                        .await?,
                )
            }
        }
    }

    fn headers(&self) -> Result<HashMap<HeaderName, HeaderValue>, String> {
        self.headers.iter().map(|(name, value)| secret_header(name, value)).collect()
    }

    /// An error of the server or the transport, without the secrets that it may quote.
    pub(super) fn describe(&self, error: &dyn std::fmt::Display) -> String {
        let mut text = error.to_string();
        if let Place::Url(url) = &self.place
            && let Ok(parsed) = parse(url)
        {
            text = text.replace(parsed.as_str(), &parsed.origin().ascii_serialization());
        }
        let values = self.variables.iter().map(|(_, it)| it).chain(self.headers.iter().map(|(_, it)| it));
        let secrets = values.flat_map(|value| value.split(' ')).filter(|word| word.len() >= SHORTEST_SECRET);
        excerpt(&redact(&text, secrets))
    }
}

fn parse(url: &str) -> Result<Url, String> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    url.ok_or_else(|| "its address is not a URL that starts with http:// or https://".to_owned())
}
