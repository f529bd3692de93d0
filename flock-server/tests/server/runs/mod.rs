//! Runs by their states, the counts of them, and the search for ids.

mod counts;
mod ids;
mod states;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use flock_core::store::MemoryBackend;
use flock_core::{BoxError, Charge, EngineReply, EngineRequest, Flock, FlockBuilder, agent, flock_type};
use flock_stores::Sqlite;
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::shop::{Client, each, staffed, text};

pub(crate) const ALL_STATES: &str =
    "state=queued&state=running&state=waiting&state=succeeded&state=failed&state=mended&state=cancelled";

#[flock_type]
struct Job {}

#[flock_type]
struct Done {}

#[agent(consumes(Job), publishes(Done), per_tenant, max_concurrency = 1)]
struct Worker;

/// What the runs of the worker do that start from now on.
#[derive(Clone, Copy)]
enum Mood {
    Succeed,
    Fail,
    Hang,
}

/// Each run uses 10 input tokens.
async fn work(request: EngineRequest, mood: Mood) -> Result<EngineReply, BoxError> {
    request.reserve_call("test/m", 1, 1).await?.charge(Charge::Tokens { input: 10, output: 1 });
    match mood {
        Mood::Succeed => Ok(EngineReply::new().with(Done {})),
        Mood::Fail => Err("é".repeat(1000).into()),
        Mood::Hang => std::future::pending().await,
    }
}

enum Store {
    Memory,
    Rows(MemoryBackend),
    Sqlite(TempDir),
}

impl Store {
    fn all() -> [Self; 3] {
        [Self::Memory, Self::Rows(MemoryBackend::new()), Self::Sqlite(tempfile::tempdir().unwrap())]
    }

    async fn open(&self, builder: FlockBuilder) -> (Flock, Client) {
        let builder = match self {
            Self::Memory => builder,
            Self::Rows(backend) => builder.store(backend.clone()),
            Self::Sqlite(folder) => builder.store(Sqlite::open(folder.path().join("flock.db")).await.unwrap()),
        };
        let flock = builder.build().await.unwrap();
        (flock.clone(), Client::new(staffed(flock).router()))
    }
}

struct Workshop {
    store: Store,
    mood: Arc<Mutex<Mood>>,
    flock: Flock,
    /// An anonymous caller.
    api: Client,
}

impl Workshop {
    fn builder(mood: &Arc<Mutex<Mood>>) -> FlockBuilder {
        let mood = mood.clone();
        Flock::builder().agent(Worker).engine(move |request| work(request, *mood.lock().unwrap()))
    }

    async fn open(store: Store) -> Self {
        Self::open_with(store, |builder| builder).await
    }

    async fn open_with(store: Store, set_up: impl FnOnce(FlockBuilder) -> FlockBuilder) -> Self {
        let mood = Arc::new(Mutex::new(Mood::Succeed));
        let (flock, api) = store.open(set_up(Self::builder(&mood))).await;
        Self { store, mood, flock, api }
    }

    /// With the memory store, it does nothing.
    async fn restart(&mut self) {
        if !matches!(self.store, Store::Memory) {
            // Its report has the failures that the test has caused.
            _ = self.flock.shutdown().await;
            (self.flock, self.api) = self.store.open(Self::builder(&self.mood)).await;
        }
    }

    async fn post(&self, caller: &Client, mood: Mood, path: &str, body: Value) -> Value {
        *self.mood.lock().unwrap() = mood;
        let reply = caller.post(path, body).await.ok();
        settle().await;
        reply
    }

    /// Gives the id of the job.
    async fn publish_as(&self, caller: &Client, cascade: &str, mood: Mood) -> String {
        let reply = self.post(caller, mood, "artifacts", json!({ "type": "Job", "correlation_id": cascade })).await;
        text(&reply["id"]).to_owned()
    }

    async fn publish(&self, cascade: &str, mood: Mood) -> String {
        self.publish_as(&self.api, cascade, mood).await
    }

    async fn retry(&self, cascade: &str, mood: Mood) {
        self.post(&self.api, mood, &format!("correlations/{cascade}/retry"), json!({})).await;
    }

    async fn cancel(&self, cascade: &str) {
        self.api.post(&format!("correlations/{cascade}/cancel"), json!({})).await.ok();
    }
}

async fn settle() {
    tokio::time::sleep(Duration::from_secs(1)).await;
}

async fn items(caller: &Client, path: &str) -> Value {
    caller.get(path).await.ok()["items"].take()
}

/// One field of each item at a path.
async fn listed(caller: &Client, path: &str, field: &str) -> String {
    each(&items(caller, path).await, field)
}

/// The counts that are not zero, as in `worker: 1 succeeded, 2 failed`. It checks that `/runs` lists as many.
async fn counts(caller: &Client) -> String {
    let mut lines = Vec::new();
    for agent in caller.get("activity").await.ok()["agents"].as_array().unwrap() {
        let name = text(&agent["name"]);
        let list = async |states: &str| items(caller, &format!("runs?agent={name}&limit=500&{states}")).await;
        let mut parts = Vec::new();
        for count in ["running", "suspended", "queued", "succeeded", "failed", "mended", "cancelled"] {
            let state = count.replace("suspended", "waiting");
            assert_eq!(
                agent[count],
                list(&format!("state={state}")).await.as_array().unwrap().len(),
                "{count} {agent}"
            );
            parts.extend((agent[count] != 0).then(|| format!("{} {count}", agent[count])));
        }
        let (ended, cancelled) = (list("").await, list("state=cancelled").await);
        let stopped = cancelled.as_array().unwrap().iter().filter(|run| run["failure"].is_null());
        let runs = ended.as_array().unwrap().iter().chain(stopped);
        let tokens: u64 = runs.map(|run| run["usage"]["input_tokens"].as_u64().unwrap()).sum();
        assert_eq!(agent["usage"]["input_tokens"], tokens, "{agent}");
        lines.extend((!parts.is_empty()).then(|| format!("{name}: {}", parts.join(", "))));
    }
    lines.join("; ")
}
