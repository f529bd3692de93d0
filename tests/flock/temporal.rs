//! A real Temporal server and a real PostgreSQL. Each test has a task queue and a schema of its own.

mod calls;
mod choices;
mod crash_loops;
mod crashes;
mod following;
mod gates;
pub(crate) mod history;
mod pairing;
mod runs;
mod serving;
mod stopping;
mod visibility;
mod webhooks;

use std::process::Command;

use flock::FlockBuilder;
use flock::prelude::*;
use flock::temporal::Temporal;
use tokio::sync::RwLockReadGuard;

use crate::scene::*;
use crate::stores::postgres::{SERVER, admin, connect};

fn variable(name: &str) -> String {
    std::env::var(name).expect("scripts/test-services sets this")
}

/// What the processes of one flock have in common.
pub(crate) struct Place {
    name: String,
    _server: RwLockReadGuard<'static, ()>,
}

impl Place {
    pub(crate) async fn new() -> Self {
        Self { name: format!("q{:x}", fastrand::u64(..)), _server: SERVER.read().await }
    }

    pub(crate) fn temporal(&self) -> Temporal {
        Temporal::new(&self.name).address(variable("FLOCK_TEST_TEMPORAL_ADDRESS"))
    }

    pub(crate) async fn with<W>(&self, builder: FlockBuilder<W>, temporal: Temporal) -> FlockBuilder<W> {
        builder.store(connect(&self.name).await).temporal(temporal)
    }

    pub(crate) async fn on<W>(&self, builder: FlockBuilder<W>) -> FlockBuilder<W> {
        self.with(builder, self.temporal()).await
    }

    /// The kind of each entry of unfinished work that the store has.
    pub(crate) async fn entries(&self) -> Vec<String> {
        let kinds =
            format!("SELECT kind FROM \"{}\".flock_shared WHERE kind NOT IN ('wiring', 'budget', 'pruned')", self.name);
        admin().await.0.query(&kinds, &[]).await.unwrap().iter().map(|row| row.get(0)).collect()
    }

    /// What Temporal's own command line prints, as JSON.
    async fn ask(&self, arguments: &str) -> Vec<u8> {
        let mut command = Command::new(variable("FLOCK_TEST_TEMPORAL"));
        command.args(arguments.split(' ')).args(["-o", "json", "--address", &variable("FLOCK_TEST_TEMPORAL_ADDRESS")]);
        let output = tokio::task::spawn_blocking(move || command.output().unwrap()).await.unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    }

    /// Oldest first.
    pub(crate) async fn histories(&self, site: &str) -> Vec<String> {
        let (mut histories, mut run) = (Vec::new(), String::new());
        loop {
            let history = self.ask(&format!("workflow show -w {}/{site}{run}", self.name)).await;
            let json: serde_json::Value = serde_json::from_slice(&history).unwrap();
            histories.insert(0, String::from_utf8(history).unwrap());
            match json["events"][0]["workflowExecutionStartedEventAttributes"]["continuedExecutionRunId"].as_str() {
                Some(earlier) => run = format!(" -r {earlier}"),
                None => return histories,
            }
        }
    }
}

async fn refusal(builder: FlockBuilder) -> String {
    builder.engine(flock::testing::Invented::new(0)).build().await.unwrap_err().to_string()
}

#[tokio::test]
async fn a_store_that_cannot_be_shared_is_refused() {
    let error = refusal(agents!(X(consumes(A))).temporal(Temporal::new("shop"))).await;
    assert!(error.contains("all processes share one store, which must be PostgreSQL"), "{error}");
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn what_cannot_work_is_refused_with_the_reason() {
    let place = Place::new().await;
    let closed = std::net::TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let unreachable = format!("cannot reach Temporal at http://{closed}");
    for (temporal, reason) in [
        (place.temporal().address(closed.to_string()), &*unreachable),
        (place.temporal().namespace("nowhere"), "cannot use the namespace `nowhere`"),
        (place.temporal().work_on(["gpu"]), "`work_on` names `gpu`"),
        (place.temporal().max_history(1), "`max_history` must be"),
        (Temporal::new(""), "must have 1 to 100 bytes"),
    ] {
        let error = refusal(place.with(agents!(X(consumes(A))), temporal).await).await;
        assert!(error.contains(reason), "{error}");
    }
    let error = refusal(place.on(agents!(X(schedule(every = "1500ms"), publishes(A)))).await).await;
    assert!(error.contains("count whole seconds"), "{error}");

    let old = Scene::new(place.on(agents!(X(consumes(A, B)))).await).await;
    old.publish("a1@w").await;
    let error = refusal(place.on(agents!(X(consumes(A, C)))).await).await;
    assert!(error.contains("has unfinished work of a flock with other agents"), "{error}");
    old.flock.cancel("w").await.unwrap();
    old.idle().await;
    let _new = Scene::new(place.on(agents!(X(consumes(A, C)))).await).await;
    assert!(old.flock.publish(a(0)).await.unwrap_err().to_string().contains("has taken over the task queue"));
}
