//! The rows that are measured over HTTP on loopback, with one client for both servers.

use std::net::{Ipv4Addr, SocketAddr};
use std::process::Stdio;
use std::time::{Duration, Instant};

use flock::server::{Identity, Server};
use http_body_util::{BodyExt, Full};
use hyper::body::Bytes;
use hyper::client::conn::http1::{SendRequest, handshake};
use hyper::{Request, StatusCode};
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::{sleep, timeout};

use crate::sections::{python, rate, ratio};
use crate::workload::Jobs;
use crate::{Result, diamonds, row};

const CONNECTIONS: u64 = 200;
const ON_FLOCK: u64 = 100_000;
const ON_PYTHON: u64 = 1000;
const PATIENCE: Duration = Duration::from_secs(300);

pub(crate) fn http() -> Result<()> {
    tokio::runtime::Runtime::new()?.block_on(async {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, flock) = (listener.local_addr()?, diamonds::builder(Jobs::instant(ON_FLOCK)).build().await?);
        let server = Server::new(flock).listener(listener).token("unused", Identity::operator()).allow_anonymous(true);
        tokio::spawn(server.run_until(std::future::pending()));
        let (accepted, finished) = timeout(PATIENCE, load(address, ON_FLOCK)).await??;

        let against = match python("flock", "on_flock.py") {
            None => String::new(),
            Some(mut python) => {
                let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?.local_addr()?;
                python.args([&ON_PYTHON.to_string(), "--serve", &address.port().to_string()]);
                let mut python = tokio::process::Command::from(python);
                let _child = python.stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true).spawn()?;
                let (their_accepted, theirs) = timeout(PATIENCE, load(address, ON_PYTHON)).await??;
                let measured = format!("{}, accepted at {}", rate(ON_PYTHON, theirs), rate(ON_PYTHON, their_accepted));
                row("1,000 diamonds over HTTP on Python Flock", &measured, "");
                ratio(ON_FLOCK as f64 / finished * theirs / ON_PYTHON as f64)
            }
        };
        let measured = format!("{}, accepted at {}", rate(ON_FLOCK, finished), rate(ON_FLOCK, accepted));
        row("100,000 diamonds over HTTP, on 200 connections", &measured, &against);
        Ok(())
    })
}

/// The seconds until every publish was accepted, and until there was one result for each.
async fn load(address: SocketAddr, count: u64) -> Result<(f64, f64)> {
    while TcpStream::connect(address).await.is_err() {
        sleep(Duration::from_millis(100)).await;
    }
    let mut connections = Vec::new();
    for _ in 0..CONNECTIONS {
        connections.push(Connection::open(address).await?);
    }
    let (start, mut senders) = (Instant::now(), JoinSet::new());
    for (mut connection, first) in connections.into_iter().zip(0..) {
        senders.spawn(async move {
            for id in (first..count).step_by(CONNECTIONS as usize) {
                let job = json!({ "type": "Job", "payload": { "id": id, "text": Jobs::text() } });
                connection.send("POST", "/api/v1/artifacts", job.to_string()).await?;
            }
            Result::Ok(())
        });
    }
    senders.join_all().await.into_iter().collect::<Result<()>>()?;
    let (accepted, mut connection) = (start.elapsed().as_secs_f64(), Connection::open(address).await?);
    loop {
        let counted = connection.send("GET", "/api/v1/artifacts/summary?type=Done", String::new()).await?;
        match counted["summary"]["total"].as_u64() {
            Some(total) if total < count => sleep(Duration::from_millis(100)).await,
            total => {
                return Jobs::instant(count)
                    .expect_all(total.unwrap_or(0) as usize)
                    .map(|()| (accepted, start.elapsed().as_secs_f64()));
            }
        }
    }
}

struct Connection(SendRequest<Full<Bytes>>);

impl Connection {
    async fn open(address: SocketAddr) -> Result<Self> {
        let (sender, connection) = handshake(TokioIo::new(TcpStream::connect(address).await?)).await?;
        tokio::spawn(connection);
        Ok(Self(sender))
    }

    async fn send(&mut self, method: &str, path: &str, body: String) -> Result<Value> {
        let request = Request::builder().method(method).uri(path).header("host", "localhost");
        self.0.ready().await?;
        let reply = self.0.send_request(request.header("content-type", "application/json").body(body.into())?).await?;
        if reply.status() != StatusCode::OK {
            return Err(format!("{method} {path} gave {}", reply.status()).into());
        }
        Ok(serde_json::from_slice(&reply.into_body().collect().await?.to_bytes())?)
    }
}
