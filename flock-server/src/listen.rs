//! Accepts connections up to a limit, and drains them at the end.

use std::io;
use std::pin::pin;
use std::time::Duration;

use axum::extract::ConnectInfo;
use axum::serve::Listener;
use axum::{Extension, Router};
use flock_core::{Error, Flock, Result};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio_io_timeout::TimeoutWriter;
use tower::Layer;

use crate::outgoing::SEND_TIMEOUT;

/// Also how long an idle connection stays open.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// Of one connection in each direction, and so also the limit on a request's headers.
const BUFFER_BYTES: usize = 128 << 10;
const TOO_MANY: &[u8] = b"HTTP/1.1 503 Service Unavailable\r\nretry-after: 1\r\nconnection: close\r\n\
    content-type: application/json\r\ncontent-length: 33\r\n\r\n{\"detail\":\"too many connections\"}";

pub(crate) struct Listening {
    pub(crate) listener: TcpListener,
    pub(crate) router: Router,
    pub(crate) flock: Flock,
    pub(crate) max_connections: usize,
    pub(crate) drain_timeout: Duration,
}

impl Listening {
    pub(crate) async fn serve_until(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { mut listener, router, flock, max_connections, drain_timeout } = self;
        let (mut stop, mut connections, (stopping, is_stopping)) = (pin!(stop), JoinSet::new(), watch::channel(()));
        loop {
            let (stream, peer) = tokio::select! {
                accepted = Listener::accept(&mut listener) => accepted,
                () = &mut stop => break,
            };
            while connections.try_join_next().is_some() {}
            if connections.len() >= max_connections {
                turn_away(stream);
                continue;
            }
            _ = stream.set_nodelay(true);
            let mut stream = TimeoutWriter::new(stream);
            stream.set_timeout(Some(SEND_TIMEOUT));
            let service = TowerToHyperService::new(Extension(ConnectInfo(peer)).layer(router.clone()));
            let mut protocol = http1::Builder::new();
            protocol.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(BUFFER_BYTES);
            let connection = protocol.serve_connection(TokioIo::new(Box::pin(stream)), service).with_upgrades();
            let mut is_stopping = is_stopping.clone();
            connections.spawn(async move {
                let mut connection = pin!(connection);
                tokio::select! {
                    _ = &mut connection => return,
                    _ = is_stopping.changed() => connection.as_mut().graceful_shutdown(),
                }
                _ = connection.await;
            });
        }
        drop((listener, stopping));
        let drained =
            async { tokio::join!(flock.shutdown(), async { while connections.join_next().await.is_some() {} }).0 };
        match tokio::time::timeout(drain_timeout, drained).await {
            // Runs that failed were reported as they did. They are no fault of the server's.
            Ok(Err(failed)) if failed.report().halted().is_some() => Err(failed.into()),
            Ok(_) => Ok(()),
            Err(_) => {
                // To the store, runs that are only dropped would look as if they had crashed.
                _ = flock.shutdown_within(Duration::ZERO).await;
                let message = format!("requests or runs were unfinished {drain_timeout:?} after the signal to stop");
                Err(Error::Other(message.into()))
            }
        }
    }
}

pub(crate) async fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .map_err(|error| Error::Other(format!("cannot listen on {address}: {error}").into()))
}

/// Not through tracing, since a token must not reach a log.
pub(crate) fn announce(line: &str) {
    _ = io::Write::write_all(&mut io::stderr(), format!("{line}\n").as_bytes());
}

/// A new socket has room for the reply, so this never waits.
fn turn_away(stream: TcpStream) {
    if let Ok(mut stream) = stream.into_std() {
        _ = io::Write::write(&mut stream, TOO_MANY);
        // Closing with a request unread would reset the connection, and could lose the reply.
        _ = io::Read::read(&mut stream, &mut [0; 8192]);
    }
}

/// Listens from this call on, so that a signal that comes early is not fatal.
#[allow(clippy::missing_errors_doc, reason = "not public API")]
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut terminate, mut interrupt) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
    };
    #[cfg(windows)]
    let (mut terminate, mut interrupt) = (tokio::signal::windows::ctrl_close()?, tokio::signal::windows::ctrl_c()?);
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
    })
}
