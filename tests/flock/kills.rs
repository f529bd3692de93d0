//! Kills a process with SIGKILL at each of its points, and has a second one finish its work.
//!
//! The process is this test binary, started again. It tells a server in the test of each point that it reaches, and of
//! each call that it makes. The server counts those, and holds the process at the point where it is to be killed.

use std::collections::BTreeMap;
use std::io::{Read, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::Router;
use axum::extract::{Path, State};
use axum::routing::get;
use flock::stores::{Postgres, Sqlite};
use flock::temporal::Temporal;
use flock::{BoxError, Flock, FlockBuilder};
use tokio::sync::mpsc;

use crate::stores::postgres::{SERVER, url_of};

const MOCK: &str = "FLOCK_TEST_KILLS_MOCK";
const STORE: &str = "FLOCK_TEST_KILLS_STORE";
const QUEUE: &str = "FLOCK_TEST_KILLS_QUEUE";

pub(crate) async fn reach(point: &'static str) -> Result<(), BoxError> {
    let tell = move || {
        let mut stream = std::net::TcpStream::connect(std::env::var(MOCK)?)?;
        write!(stream, "GET /at/{point} HTTP/1.0\r\n\r\n")?;
        Ok(stream.read_to_end(&mut Vec::new()).map(drop)?)
    };
    tokio::task::spawn_blocking(tell).await?
}

/// The flock of the process, on the store that the environment names. `builder` is given the server's URL. In the test
/// itself there is none.
pub(crate) async fn flock_under_test(builder: impl FnOnce(String) -> FlockBuilder) -> Option<Flock> {
    let (mock, store) = (std::env::var(MOCK).ok()?, std::env::var(STORE).ok()?);
    let builder = builder(format!("http://{mock}"));
    let mut builder = match store.starts_with("postgres") {
        true => builder.store(Postgres::connect(&store).await.unwrap()),
        false => builder.store(Sqlite::open(&store).await.unwrap()),
    };
    if let Ok(queue) = std::env::var(QUEUE) {
        let temporal = Temporal::new(&queue).address(std::env::var("FLOCK_TEST_TEMPORAL_ADDRESS").unwrap());
        builder = builder.temporal(temporal.heartbeat_timeout(Duration::from_secs(3)));
    }
    Some(builder.build().await.unwrap())
}

/// Counts the points that the process reaches. It never lets it pass `held` the first time.
#[derive(Clone)]
pub(crate) struct Checkpoints {
    counts: Arc<Mutex<BTreeMap<String, u32>>>,
    held: &'static str,
    /// Gets a message once the process is held.
    holding: mpsc::Sender<()>,
}

impl Checkpoints {
    pub(crate) async fn pass(&self, point: &str) {
        let count = *self.counts.lock().unwrap().entry(point.to_owned()).and_modify(|count| *count += 1).or_insert(1);
        // An answer wakes the run, which must not get to its next call before the process has said so.
        let is_racing = self.held == "answered" && point == "approved" && !self.holding.is_closed();
        if point == self.held && count == 1 {
            self.holding.send(()).await.unwrap();
        } else if !is_racing {
            return;
        }
        std::future::pending().await
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Kills {
    /// The path of the test that is the process.
    pub(crate) process: &'static str,
    /// The calls that cost something, in their order.
    pub(crate) calls: &'static [&'static str],
    /// The points before, between and after them.
    pub(crate) between: &'static [&'static str],
    /// What else the server answers.
    pub(crate) routes: fn() -> Router<Checkpoints>,
}

impl Kills {
    fn every_point(self) -> impl Iterator<Item = &'static str> {
        self.calls.iter().chain(self.between).copied()
    }

    /// Kills the process at `point`, lets a second one finish, and checks that only a call in flight was repeated.
    async fn at(self, point: &'static str, environment: Vec<(&'static str, String)>) {
        let (holding, mut is_held) = mpsc::channel(1);
        let checkpoints = Checkpoints { counts: Arc::default(), held: point, holding };
        let pass = async |points: State<Checkpoints>, point: Path<String>| points.pass(&point).await;
        let mock = (self.routes)().route("/at/{point}", get(pass)).with_state(checkpoints.clone());
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        command.arg(self.process).envs(environment).stdout(Stdio::piped());
        command.env(MOCK, listener.local_addr().unwrap().to_string());
        tokio::spawn(axum::serve(listener, mock).into_future());

        let mut first = command.spawn().unwrap();
        let held = tokio::time::timeout(Duration::from_secs(180), is_held.recv()).await;
        first.kill().and_then(|()| first.wait()).unwrap();
        assert!(held.is_ok(), "the process did not get to `{point}`");
        drop(is_held);
        let second = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
        assert!(second.status.success(), "after `{point}`: {}", String::from_utf8_lossy(&second.stdout));

        let counts = checkpoints.counts.lock().unwrap();
        for call in self.calls {
            assert_eq!(counts[*call], if *call == point { 2 } else { 1 }, "`{call}` after a kill at `{point}`");
        }
    }

    pub(crate) async fn on_sqlite(self) {
        let folder = tempfile::tempdir().unwrap();
        for point in self.every_point() {
            self.at(point, vec![(STORE, folder.path().join(point).display().to_string())]).await;
        }
    }

    pub(crate) async fn on_postgres(self) {
        let _server = SERVER.read().await;
        for point in self.every_point() {
            self.at(point, vec![(STORE, url_of(&format!("k{:x}", fastrand::u64(..))).await)]).await;
        }
    }

    pub(crate) async fn on_temporal(self) {
        let _server = SERVER.read().await;
        // Side by side, since each waits for Temporal to notice its worker's death.
        let mut kills = tokio::task::JoinSet::new();
        for point in self.every_point() {
            let queue = format!("k{:x}", fastrand::u64(..));
            kills.spawn(self.at(point, vec![(STORE, url_of(&queue).await), (QUEUE, queue)]));
        }
        kills.join_all().await;
    }
}
