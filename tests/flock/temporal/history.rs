//! What a history holds, how long it gets, and that old ones replay.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use base64::prelude::*;
use flock::FlockBuilder;
use flock::prelude::*;
use flock_temporal::unstable::{record, replay};

use super::Place;
use crate::scene::*;

#[flock_type]
struct Secret {
    key: String,
    text: String,
}

#[flock_type]
struct Echo {
    key: String,
    text: String,
}

#[agent(consumes(Secret), publishes(Echo, visibility = Inherit), per_tenant, retries = 1)]
async fn echo(Secret { key, text }: Secret, ctx: Ctx) -> Result<Echo, String> {
    if ctx.attempt() == 1 { Err(format!("failed on {key}")) } else { Ok(Echo { key, text }) }
}

#[agent(consumes(Secret, Echo, join(by = key)), publishes(A), per_tenant)]
async fn compare(secret: &Secret, echo: &Echo) -> A {
    a(if secret.text == echo.text { secret.text.len() as u32 } else { 0 })
}

#[agent(consumes(Secret, where = |it| panic!("no {}", it.key)), per_tenant)]
async fn spill(_: &Secret) {}

#[agent(consumes(Secret, Secret, batch(size = 2)), per_tenant)]
async fn hold(_: Vec<Secret>) {}

/// The text of a history, and of all that it has in Base64.
fn decoded(history: &str) -> String {
    let payloads = history.split('"').filter_map(|text| BASE64_STANDARD.decode(text).ok());
    payloads.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).chain([history.to_owned()]).collect()
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn five_megabytes_pass_and_history_has_no_payload_key_tenant_or_error() {
    let (place, builder) = (Place::new().await, Flock::builder().agent(echo).agent(compare).agent(spill).agent(hold));
    let flock = place.on(builder).await.build().await.unwrap();
    let secret = Secret { key: "hunter2".to_owned(), text: "hunter2 ".repeat(5 << 17) };
    flock.publish(secret).id("the-id").correlation_id("w").visibility(Visibility::tenant("hunter2")).await.unwrap();
    assert!(flock.wait("w").await.unwrap_err().to_string().contains("no hunter2"));
    assert_eq!(flock.get_by_type::<A>().await.unwrap()[0].v, 5 << 20);
    for site in ["cascade/w", "gate/hold/3/0"] {
        let history = decoded(&place.histories(site).await.concat());
        assert!(history.contains("the-id") && !history.contains("hunter2") && history.len() < 200_000, "{history}");
    }
}

#[agent(consumes(A), publishes(B, fan_out = 0..))]
async fn spread(a: &A) -> Vec<B> {
    (0..a.v).map(b).collect()
}

#[agent(consumes(B), publishes(C))]
async fn double(b: &B) -> C {
    C { k: 0, v: 2 * b.v }
}

#[agent(consumes(A, all(C)), publishes(D))]
async fn sum(_: &A, all: Vec<C>) -> D {
    D { k: all.len() as u32, v: all.iter().map(|it| it.v).sum() }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_fan_out_of_five_thousand_is_gathered() {
    let place = Place::new().await;
    let flock = place.on(Flock::builder().agent(spread).agent(double).agent(sum)).await.build().await.unwrap();
    flock.publish(a(5000)).correlation_id("w").await.unwrap();
    flock.wait("w").await.unwrap();
    let sums = flock.get_by_type::<D>().await.unwrap();
    assert_eq!(Vec::from_iter(sums.iter().map(|it| (it.k, it.v))), [(5000, 5000 * 4999)]);
    assert!(place.histories("cascade/w").await.len() > 1);
}

/// Every kind of gate. Changing it means recording again, which says nothing about cascades in flight.
fn recorded() -> FlockBuilder {
    agents!(
        Pair(consumes(B, C), publishes(Echo, fan_out = 0..))
        Join(consumes(A, D, join(by = k, within = "2s")))
        Late(consumes(A), publishes(Secret, fan_out = 0.., visibility = After("1s", then = Public)))
        Batch(consumes(B, batch(size = 4, timeout = "1s")))
    )
    .agent(spread)
    .agent(double)
    .agent(sum)
}

pub(crate) fn fixtures(version: impl Display) -> Vec<PathBuf> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("fixtures/temporal-{version}"));
    let files = Vec::from_iter(folder.read_dir().unwrap().map(|entry| entry.unwrap().path()));
    assert!(files.len() >= 2, "{files:?}");
    files
}

#[tokio::test]
async fn recorded_histories_replay() {
    let scene = Scene::new(recorded()).await;
    for file in (1..=6).flat_map(fixtures) {
        let history = std::fs::read_to_string(&file).unwrap();
        replay(&scene.flock, history.as_bytes()).await.unwrap_or_else(|error| panic!("{file:?}: {error}"));

        // Some histories have only runs, and some only commits.
        let tampered =
            history.replacen("\"flock.commit\"", "\"flock.other\"", 1).replacen("\"flock.run\"", "\"flock.other\"", 1);
        assert!(tampered != history, "{file:?} has no activity to change");
        let error = replay(&scene.flock, tampered.as_bytes()).await.expect_err(&file.to_string_lossy()).to_string();
        assert!(error.contains("nondeterministic") && error.contains("flock.other"), "{file:?}: {error}");
    }
}

#[tokio::test]
async fn a_state_carried_by_a_newer_flock_fails_the_workflow_task() {
    // `{"version": 99}` in MessagePack, as one uncompressed block of DEFLATE.
    let state = BASE64_STANDARD.encode(b"\x01\x0a\x00\xf5\xff\x81\xa7version\x63");
    let history = std::fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/temporal-2/cascade-1.json"));
    let mut history: serde_json::Value = serde_json::from_slice(&history.unwrap()).unwrap();
    // The first activity of a history that continues another fetches the carried state.
    let result = "/attributes/ActivityTaskCompletedEventAttributes/result/payloads/0/data";
    let fetched = history["events"].as_array_mut().unwrap().iter_mut().find_map(|event| event.pointer_mut(result));
    *fetched.unwrap() = BASE64_STANDARD.encode(format!("\"{state}\"")).into();

    let scene = Scene::new(recorded()).await;
    let error = replay(&scene.flock, history.to_string().as_bytes()).await.unwrap_err().to_string();
    assert!(error.contains("workflow task failed") && error.contains("carried state in version 99"), "{error}");
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn fresh_histories_replay() {
    let place = Place::new().await;
    let scene = Scene::new(place.with(recorded(), place.temporal().max_history(50)).await).await;
    scene.put("a1@w", a(6)).await;
    scene.publish("b1@w").await;
    scene.flock.wait("w").await.unwrap();
    for site in ["cascade/w", "gate/batch/3/0"] {
        replay_site(&place, &scene.flock, site).await;
    }
}

/// With `FLOCK_RECORD` set to a new folder, it keeps the histories there.
pub(crate) async fn replay_site(place: &Place, flock: &Flock, site: &str) {
    for (nth, history) in place.histories(site).await.iter().enumerate() {
        let history: serde_json::Value = serde_json::from_str(history).unwrap();
        let run = &history["events"][0]["workflowExecutionStartedEventAttributes"]["originalExecutionRunId"];
        let history = record(&place.temporal(), site, run.as_str().unwrap()).await.unwrap();
        replay(flock, &history).await.unwrap();
        if let Some(folder) = std::env::var_os("FLOCK_RECORD") {
            let name = format!("{}-{nth}.json", site.split('/').next().unwrap());
            std::fs::write(Path::new(&folder).join(name), anonymous(&history)).unwrap();
        }
    }
}

/// One event a line, without the name of the machine.
fn anonymous(history: &[u8]) -> String {
    let history: serde_json::Value = serde_json::from_slice(history).unwrap();
    let events = Vec::from_iter(history["events"].as_array().unwrap().iter().map(ToString::to_string)).join(",\n");
    let mut identities = events.split("\"identity\":\"").skip(1).filter_map(|rest| rest.split('"').next());
    let worker = identities.find(|identity| identity.contains('@')).unwrap();
    format!("{{\"events\":[\n{}\n]}}\n", events.replace(worker, "worker"))
}
