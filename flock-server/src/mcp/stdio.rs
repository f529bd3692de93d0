//! The transport of lines on a pair of streams, for one client that has started the process.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use flock_core::unstable::Access;
use flock_core::{Error, Flock, Result};
use rmcp::service::{ServerInitializeError, serve_server_with_ct};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::tools::Tools;
use super::{Client, Handler};
use crate::Identity;

/// How long calls may take to be cancelled, and then runs that belong to no call to end.
const STOP_TIMEOUT: Duration = Duration::from_secs(5);

/// Serves one client as the operator until its input ends or `stop` does. Then it cancels the calls that are under way,
/// and shuts the flock down.
pub async fn serve_mcp(
    flock: Flock,
    input: impl AsyncRead + Send + Unpin + 'static,
    output: impl AsyncWrite + Send + Unpin + 'static,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let access = Access::unrestricted(flock.clone());
    let tools = Arc::new(Tools::of(&access));
    let client = Client { identity: Identity::operator(), is_authenticated: false, shares_inbox: false };
    let handler = Handler::new(access, tools, Some(client));
    let calls = handler.calls.clone();

    let stopped = CancellationToken::new();
    let mut serving = pin!(async {
        match serve_server_with_ct(handler, (input, output), stopped.clone()).await {
            Ok(service) => service.waiting().await.map(drop).map_err(|error| Error::Other(error.into())),
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => Ok(()),
            Err(error) => Err(Error::Other(format!("the client has not begun as MCP says: {error}").into())),
        }
    });
    let served = tokio::select! {
        served = &mut serving => served,
        () = stop => {
            stopped.cancel();
            serving.await
        }
    };

    _ = timeout(STOP_TIMEOUT, calls.write()).await;
    match flock.shutdown_within(STOP_TIMEOUT).await {
        Err(failed) if failed.report().halted().is_some() => Err(failed.into()),
        // Runs that failed were reported as they did.
        _ => served,
    }
}
