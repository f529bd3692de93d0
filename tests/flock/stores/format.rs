//! Stores of every format version go on opening. The files in `fixtures/` never change: for a new version, write new
//! ones by setting FLOCK_WRITE_FIXTURES to its number.

use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::http::Request;
use flock::prelude::*;
use flock::server::{Identity, Server};
use flock::store::{MemoryBackend, Query, RunQuery, Store};
use flock::stores::{Dapr, Sqlite};
use flock::temporal::Temporal;
use flock::{BoxError, Charge};
use tower::ServiceExt;

use super::dapr::sidecar;
use super::postgres::{SERVER, admin, connect};
use crate::scene::*;

const VERSIONS: [&str; 6] = ["1", "2", "3", "4", "5", "6"];
const CURRENT: &str = "6";

#[agent(consumes(A), publishes(B, fan_out = 2, tags("half")))]
struct Halver;

#[agent(consumes(B, C, join(by = k, within = 3)), publishes(D))]
async fn joiner(b: &B, c: &C, ctx: Ctx) -> Result<D, BoxError> {
    let before = ctx.get("v").await?.unwrap_or(0);
    ctx.set("v", &c.v)?;
    if c.v == 0 { Err("nothing to join".into()) } else { Ok(D { k: b.k, v: before }) }
}

#[agent(consumes(D, batch(size = 1)))]
async fn archivist(_: Vec<D>, hangs: State<bool>) {
    if *hangs {
        std::future::pending().await
    }
}

#[agent(schedule(every = "100years", after = "1ms"))]
async fn jubilee() {}

#[flock_type]
struct Entry(u32);

#[flock_type]
struct Score {
    grade: u32,
}

#[flock_type]
struct Seal {
    grade: u32,
}

#[flock_type]
struct Diploma(u32);

#[agent(consumes(Entry, batch(size = 9)), publishes(Score, fan_out = 2))]
async fn jury(_: Vec<Entry>) -> Vec<Score> {
    vec![Score { grade: 1 }, Score { grade: 2 }]
}

#[agent(consumes(Score, Seal, join(by = grade)), publishes(Diploma))]
async fn notary(score: &Score, _: &Seal) -> Diploma {
    Diploma(score.grade)
}

#[agent(consumes(Diploma, batch(size = 2)))]
async fn courier(_: Vec<Diploma>) {}

async fn halves(request: EngineRequest) -> flock::Result<EngineReply> {
    request.reserve_call("test/m", 1, 1).await?.charge(Charge::Tokens { input: 5, output: 2 });
    request.record_reasoning("Two halves.");
    Ok(EngineReply::new().with(B { k: 1, v: 0 }).with(B { k: 2, v: 0 }))
}

async fn on(store: impl Store, hangs: bool) -> Flock {
    let builder = Flock::builder().agent(Halver).agent(joiner).agent(archivist).agent(jubilee);
    let builder = builder.agent(jury).agent(notary).agent(courier);
    builder.engine(halves).state(hangs).store(store).build().await.unwrap()
}

async fn write(flock: Flock) {
    let ran = async |count| {
        while flock.runs(RunQuery::new()).await.unwrap().len() < count {
            tokio::task::yield_now().await;
        }
    };
    ran(1).await;
    let embargo = Visibility::after(Duration::from_secs(1 << 33), Visibility::labelled(["top"]));
    flock.publish(b(9)).id("sealed").visibility(embargo).topic("a.b").await.unwrap();
    flock.publish(C { k: 7, v: 0 }).correlation_id("dropped").await.unwrap();
    flock.cancel("dropped").await.unwrap();
    flock.publish(C { k: 8, v: 0 }).id("stale").await.unwrap();
    flock.publish(a(0)).correlation_id("w").await.unwrap();
    ran(2).await;
    flock.publish(C { k: 1, v: 5 }).correlation_id("joined").await.unwrap();
    flock.publish(C { k: 2, v: 0 }).await.unwrap();
    ran(4).await;
    flock.publish(B { k: 3, v: 0 }).correlation_id("w").await.unwrap();
    for nth in 0..9 {
        flock.publish(Entry(nth)).correlation_id(format!("entry-{nth}")).await.unwrap();
    }
    flock.publish(Seal { grade: 1 }).correlation_id("forged").await.unwrap();
    ran(6).await;
    flock.cancel("forged").await.unwrap();
    flock.cancel("entry-1").await.unwrap();
    flock.publish(Seal { grade: 2 }).correlation_id("genuine").await.unwrap();
    ran(7).await;
    for tenant in ["acme", "globex"] {
        seal_for(&flock, tenant).await;
    }
    assert_eq!(publish_in_public(&flock, "acme").await, "claimed");
}

async fn seal_for(flock: &Flock, tenant: &str) -> Artifact<Seal> {
    let publish = flock.publish(Seal { grade: 9 }).id("seal").correlation_id("sealed");
    publish.visibility(Visibility::tenant(tenant)).await.unwrap()
}

/// As a caller of the server. It gives the id of the cascade as that is stored.
async fn publish_in_public(flock: &Flock, tenant: &str) -> String {
    let router = Server::new(flock.clone()).token("t", Identity::new("caller").with_tenant(tenant)).router();
    let body = r#"{ "type": "Entry", "payload": 0, "correlation_id": "claimed", "visibility": { "kind": "Public" } }"#;
    let request = Request::post("/api/v1/artifacts").header("authorization", "Bearer t").body(body.to_owned());
    assert_eq!(router.oneshot(request.unwrap()).await.unwrap().status(), 200);
    let cascade = flock.query(Query::new().of::<Entry>()).await.unwrap().pop().unwrap().correlation_id().clone();
    flock.cancel(&cascade).await.unwrap();
    cascade.to_string()
}

/// What format 3 has added: the ids of tenants, who has claimed a cascade, and what is withheld.
async fn check_tenants(flock: &Flock) {
    let again = seal_for(flock, "globex").await;
    assert_eq!([again.id().to_string(), again.correlation_id().to_string()], ["~globex~seal", "~globex~sealed"]);
    let withheld = sentences(flock.status(again.correlation_id()).await.unwrap().withheld());
    assert_eq!(withheld, ["Seal ~globex~seal of external is withheld from notary: it is for tenant globex"]);
    assert_eq!(publish_in_public(flock, "globex").await, "~globex~claimed");
}

/// What format 2 has added: members and their stand-ins, parents that a sibling keeps, and stopped partners.
async fn check_shared_work(flock: &Flock) {
    let scores = flock.get_by_type::<Score>().await.unwrap();
    assert_eq!(Vec::from_iter(scores.iter().map(|score| score.parents().len())), [9, 9]);
    let status = flock.status("entry-8").await.unwrap();
    assert_eq!((status.state(), status.stopped_by()), (CascadeState::Waiting, &["forged".into()][..]));
    assert_eq!(Vec::from_iter(status.runs().iter().map(|run| run.correlation_ids().count())), [9, 10, 10]);
    for nth in (0..9).filter(|nth| *nth != 1) {
        assert_eq!(flock.status("genuine").await.unwrap().state(), CascadeState::Waiting);
        flock.cancel(format!("entry-{nth}")).await.unwrap();
    }
    assert_eq!(flock.status("genuine").await.unwrap().stopped_by(), ["entry-8"]);
}

async fn check(flock: Flock, version: &str) {
    if version != "1" {
        check_shared_work(&flock).await;
    }
    if version >= "3" {
        check_tenants(&flock).await;
    }
    flock.publish(C { k: 3, v: 1 }).await.unwrap();
    assert_eq!(sentences(flock.run_until_idle().await.unwrap().waiting()), [""; 0]);
    assert_eq!(
        flock.get_by_type::<D>().await.unwrap().iter().map(|d| (d.k, d.v)).collect::<Vec<_>>(),
        [(1, 0), (3, 5)]
    );
    let runs = async |agent| flock.runs(RunQuery::new().agent(agent)).await.unwrap();
    assert_eq!((runs("archivist").await.len(), runs("jubilee").await.len()), (2, 1));
    let halved = &runs("halver").await[0];
    assert_eq!(
        (halved.reasoning(), halved.usage().input_tokens(), halved.outputs().len()),
        (Some("Two halves."), Some(5), 2)
    );
    assert_eq!(flock.query(Query::new().tags(["half"])).await.unwrap().len(), 2);
    assert_eq!(flock.status("w").await.unwrap().failures()[0].message(), "nothing to join");
    assert_eq!(flock.status("joined").await.unwrap().runs().len(), 2);
    assert_eq!(flock.status("dropped").await.unwrap().state(), CascadeState::Cancelled);
    assert!(flock.explain("joiner", "stale").await.unwrap().to_string().contains("expire"));
    assert_eq!(
        flock.explain("joiner", "sealed").await.unwrap().to_string(),
        "joiner may not see this B, which is labelled top and embargoed"
    );
}

fn fixture(version: &str, extension: &str) -> PathBuf {
    format!("{}/fixtures/format-{version}.{extension}", env!("CARGO_MANIFEST_DIR")).into()
}

#[tokio::test]
async fn every_format_opens_and_resumes() {
    let (folder, (url, state)) = (tempfile::tempdir().unwrap(), sidecar().await);
    let dapr = async || Dapr::connect_to(&url, "statestore", "board").await.unwrap();
    if let Ok(version) = std::env::var("FLOCK_WRITE_FIXTURES") {
        let path = folder.path().join("new");
        write(on(Sqlite::open(&path).await.unwrap(), true).await).await;
        rusqlite::Connection::open(path).unwrap().execute("VACUUM INTO ?", [fixture(&version, "db").to_str()]).unwrap();
        write(on(dapr().await, true).await).await;
        std::fs::write(
            fixture(&version, "dapr.json"),
            serde_json::to_string_pretty(&state.lock().unwrap().items).unwrap(),
        )
        .unwrap();
    }
    for version in VERSIONS {
        std::fs::copy(fixture(version, "db"), folder.path().join(version)).unwrap();
        let path = folder.path().join(version);
        Flock::reader(Sqlite::open(&path).await.unwrap()).unwrap().status("w").await.unwrap();
        assert_eq!(format_of(&path), version, "reading migrates nothing");
        check(on(Sqlite::open(&path).await.unwrap(), false).await, version).await;
        assert_eq!(format_of(&path), CURRENT);
        state.lock().unwrap().items =
            serde_json::from_slice(&std::fs::read(fixture(version, "dapr.json")).unwrap()).unwrap();
        check(on(dapr().await, false).await, version).await;
        let head = state.lock().unwrap().items["board.head"].0.to_string().replace('\\', "");
        assert!(head.contains(&format!("\"format\":{CURRENT}")), "{head}");
    }
}

#[tokio::test]
async fn what_format_1_has_joined_stops_only_with_all_its_cascades() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("old");
    std::fs::copy(fixture("1", "db"), &path).unwrap();
    let flock = on(Sqlite::open(&path).await.unwrap(), true).await;
    flock.cancel("joined").await.unwrap();
    let status = flock.status("w").await.unwrap();
    assert_eq!((status.active_runs(), status.stopped_by()), (1, &[][..]));
    flock.cancel("w").await.unwrap();
    assert_eq!(flock.status("w").await.unwrap().active_runs(), 0);
}

/// Checks a SQLite store that `write` has just made, and then the fixture `<name>-<version>.db`, which it once made.
pub(crate) async fn check_new_and_stored(
    name: &str,
    version: &str,
    write: impl AsyncFn(&Path),
    check: impl AsyncFn(&Path),
) {
    let fixture = |version: &str| format!("{}/fixtures/{name}-{version}.db", env!("CARGO_MANIFEST_DIR"));
    let folder = tempfile::tempdir().unwrap();
    let (new, stored) = (folder.path().join("new"), folder.path().join("stored"));
    write(&new).await;
    if let Ok(version) = std::env::var("FLOCK_WRITE_FIXTURES") {
        rusqlite::Connection::open(&new).unwrap().execute("VACUUM INTO ?", [fixture(&version)]).unwrap();
    }
    check(&new).await;
    std::fs::copy(fixture(version), &stored).unwrap();
    check(&stored).await;
}

fn format_of(file: &Path) -> String {
    let connection = rusqlite::Connection::open(file).unwrap();
    connection.pragma_query_value(None, "user_version", |row| row.get::<_, i32>(0)).unwrap().to_string()
}

#[tokio::test]
async fn what_a_new_fixture_would_have_resumes() {
    let backend = MemoryBackend::new();
    write(on(backend.clone(), true).await).await;
    check(on(backend, false).await, CURRENT).await;
}

fn distributed() -> flock::FlockBuilder {
    agents!(Pair(consumes(A, B, join(by = k)), publishes(C)) Last(consumes(C), publishes(D)))
}

/// Each version has its own, because the workflows of one are still open when the next begins.
fn queue(version: &str) -> String {
    if version == "1" { "format".to_owned() } else { format!("format-{version}") }
}

/// The fixture is what `pg_dump --inserts --no-owner --schema` makes of the schema that this writes.
#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn every_format_of_postgres_resumes_a_board_and_work_for_temporal() {
    let _turn = SERVER.read().await;
    let address = std::env::var("FLOCK_TEST_TEMPORAL_ADDRESS").unwrap();
    if let Ok(version) = std::env::var("FLOCK_WRITE_FIXTURES") {
        write(on(connect(&format!("format_{version}")).await, true).await).await;
        let client = Temporal::new(queue(&version)).address(&address).client_only();
        let builder = distributed().store(connect(&format!("temporal_{version}")).await).temporal(client);
        return Scene::new(builder).await.publish("a1@w1:1 b1@w2:1 a2:2").await;
    }
    for version in VERSIONS {
        let dump = std::fs::read_to_string(fixture(version, "sql")).unwrap();
        let drop = format!("DROP SCHEMA IF EXISTS format_{version}, temporal_{version} CASCADE;");
        admin().await.0.batch_execute(&(drop + &dump)).await.unwrap();
        let reader = Flock::reader(connect(&format!("format_{version}")).await).unwrap();
        assert_eq!(reader.get_by_type::<D>().await.unwrap().len(), 1, "a reader needs no migration");
        check(on(connect(&format!("format_{version}")).await, false).await, version).await;
        assert_eq!(reader.get_by_type::<D>().await.unwrap().len(), 2, "and reads on after one");

        let builder = distributed().store(connect(&format!("temporal_{version}")).await);
        let scene = Scene::new(builder.temporal(Temporal::new(queue(version)).address(&address))).await;
        assert_eq!(sentences(scene.idle().await.waiting()), ["pair holds A and lacks B"]);
        assert_eq!(scene.fired("last").await, ["pair#1.C1"]);
        for schema in ["format", "temporal"] {
            let query = format!("SELECT version::text FROM {schema}_{version}.flock_format");
            assert_eq!(admin().await.0.query_one(&query, &[]).await.unwrap().get::<_, &str>(0), CURRENT);
        }
    }
}
