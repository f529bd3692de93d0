//! Non-interference: a random workflow with no release runs twice, with other secrets, and outsiders read the same.
//!
//! The test never asks what visibility anything has. It knows only which publishes are secret, and who is an outsider.

mod copycats;
mod outsiders;
mod workflows;

use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;
use flock_core::store::{MemoryBackend, Query};
use flock_core::{Error, Flock, Visibility};
use flock_otel::Tracing;
use flock_server::{Identity, Server};
use serde_json::json;

use self::copycats::Copycats;
use self::outsiders::{CALLERS, Sockets, read_every_route, without_ids_and_times};
use self::workflows::{AGENTS, CASCADES, INPUTS, OUTSIDERS};

/// No outsider may see any of these.
fn secret_visibility(rng: &mut Rng) -> Visibility {
    match rng.u8(..7) {
        0 | 1 => Visibility::labelled(["top"]),
        2 | 3 => Visibility::tenant("acme"),
        4 => Visibility::private(AGENTS.into_iter().filter(|_| rng.u8(..4) > 0)),
        5 => Visibility::after(Duration::from_millis(rng.u64(..3000)), Visibility::labelled(["top"])),
        _ => Visibility::All(vec![Visibility::labelled(["top"]), Visibility::tenant("globex")]),
    }
}

async fn publish_at_random(flock: &Flock, rng: &mut Rng, secret: &str) {
    for nth in 0..16 {
        let (text, visibility) = match rng.u8(..6) {
            0..3 => (format!("{secret}-{nth}"), secret_visibility(rng)),
            3 => (format!("globex-{nth}"), Visibility::tenant("globex")),
            _ => (format!("open-{nth}"), Visibility::Public),
        };
        let payload = json!({ "text": text, "key": rng.u8(..2), "depth": 0 });
        let publish = flock.publish_json(INPUTS[rng.usize(..2)], payload).visibility(visibility);
        match publish.id(format!("id-{}", rng.u8(..40))).correlation_id(CASCADES[rng.usize(..2)]).await {
            Ok(_) | Err(Error::Ambiguous { .. } | Error::Refused(_) | Error::IdTaken(_)) => {}
            Err(error) => panic!("{error}"),
        }
        tokio::time::sleep(Duration::from_millis(rng.u64(..1500))).await;
    }
    tokio::time::sleep(Duration::from_secs(60)).await;
}

struct World {
    /// A line for each thing that an outsider has read.
    outside: Vec<String>,
    /// How many outputs of agents have a secret in them.
    tainted_outputs: usize,
}

async fn run(seed: u64, secret: &str) -> World {
    let (mut rng, folder) = (Rng::with_seed(seed), tempfile::tempdir().unwrap());
    let copycats = Arc::new(Copycats::new(seed));
    let mut builder = workflows::random(&mut rng).tracing(Tracing::new().file(folder.path().join("traces.db")));
    // A longer pause would have a random part.
    builder = builder.retry_backoff(Duration::ZERO, Duration::ZERO);
    if rng.bool() {
        builder = builder.store(MemoryBackend::new());
    }
    let engine = copycats.clone();
    let flock = builder.engine(move |request| engine.clone().run(request)).build().await.unwrap();
    let server = Server::new(flock.clone()).allow_anonymous(true);
    let router = server.token("globex", Identity::new("stranger").with_tenant("globex").with_labels(["low"])).router();
    let sockets = Sockets::open(&router).await;

    publish_at_random(&flock, &mut rng, secret).await;
    let outputs = flock.query(Query::new()).await.unwrap().into_iter().filter(|it| it.produced_by() != "external");
    let tainted_outputs = outputs.filter(|it| it.to_json().unwrap().to_string().contains(secret)).count();
    let mut outside = Vec::new();
    for token in CALLERS {
        outside.extend(read_every_route(&router, token, &flock).await);
    }
    tokio::time::sleep(Duration::from_secs(60)).await;
    outside.extend(sockets.heard());
    outside.extend(OUTSIDERS.into_iter().flat_map(|agent| copycats.read_by(agent)));

    let mut outside: Vec<_> = outside.iter().map(|line| without_ids_and_times(line)).collect();
    outside.sort();
    World { outside, tainted_outputs }
}

/// FLOCK_TEST_SEEDS sets another number of workflows.
#[tokio::test(start_paused = true)]
async fn outsiders_read_the_same_whatever_the_secrets_are() {
    let seeds = std::env::var("FLOCK_TEST_SEEDS").map_or(8, |count| count.parse().unwrap());
    let (mut tainted_outputs, mut all_read) = (0, String::new());
    for seed in 0..seeds {
        let (one, other) = (run(seed, "alpha").await, run(seed, "omega").await);
        for (line, other_line) in one.outside.iter().zip(&other.outside) {
            assert!(!line.contains("alpha"), "seed {seed}: {line}");
            assert_eq!(line, other_line, "seed {seed}");
        }
        assert_eq!(one.outside.len(), other.outside.len(), "seed {seed}");
        tainted_outputs += one.tainted_outputs;
        all_read.extend(one.outside);
    }
    assert!(tainted_outputs > 5 * seeds as usize, "only {tainted_outputs} outputs had a secret");
    for channel in
        ["error of", "state of", "history of", "context of", "tool of", "\"token\"", "run_retrying", "globex-"]
    {
        assert!(all_read.contains(channel), "no outsider read any {channel}");
    }
}
