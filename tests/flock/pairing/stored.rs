//! Work that was half done in each stored format pairs by what its lineage knows, and finishes.
//!
//! FLOCK_WRITE_FIXTURES writes the file of a new version, as in `stores/format.rs`.

use flock::prelude::*;
use flock::store::{Query, RunQuery};
use flock::stores::Sqlite;
use flock::{BoxError, FailureKind};

use crate::scene::*;

/// Adds 1 to `v`. Items of a fan-out have their index as `k`, and a writer has the length of its name.
async fn count_up(request: EngineRequest, hangs: bool) -> Result<EngineReply, BoxError> {
    let (agent, mut json) = (request.contract().agent(), request.artifacts()[0].to_json()?);
    if hangs && matches!((agent, json["k"].as_u64(), json["v"].as_u64()), ("check", Some(1), _) | ("again", _, Some(2)))
    {
        std::future::pending::<()>().await;
    }
    json["v"] = (json["v"].as_u64().unwrap() + 1).into();
    let mut reply = EngineReply::new();
    for output in request.contract().outputs() {
        for item in 0..*output.count().start() {
            match agent {
                "split" => json["k"] = item.into(),
                "al" | "bea" => json["k"] = agent.len().into(),
                _ => {}
            }
            reply = reply.with_json(output, &json)?;
        }
    }
    Ok(reply)
}

macro_rules! like_a {
    ($($name:ident)*) => {$(
        #[flock_type]
        struct $name {
            k: u32,
            v: u32,
        }
    )*};
}

like_a!(Consent Total Brief Draft Choice Lap);

async fn open(path: &std::path::Path, hangs: bool) -> Flock {
    let builder = agents! {
        Split(consumes(A), publishes(B, fan_out = 3))
        Check(consumes(B), publishes(C))
        Pay(consumes(B, C, Consent), publishes(D))
        Sum(consumes(A, all(C)), publishes(Total))
        Al(consumes(Brief), publishes(Draft)) Bea(consumes(Brief), publishes(Draft))
        Print(consumes(Draft, Choice))
        Again(consumes(Lap, where = |_| true), publishes(Lap), prevent_self_trigger = false)
    };
    let builder = builder.engine(move |request| count_up(request, hangs)).max_agent_iterations(5);
    builder.store(Sqlite::open(path).await.unwrap()).build().await.unwrap()
}

/// Leaves one check of three and the third lap of a loop under way, and two drafts waiting.
async fn write(flock: Flock) {
    flock.publish(a(0)).correlation_id("payroll").await.unwrap();
    flock.publish(Brief { k: 0, v: 0 }).correlation_id("press").await.unwrap();
    flock.publish(Lap { k: 0, v: 0 }).correlation_id("loop").await.unwrap();
    while flock.runs(RunQuery::new()).await.unwrap().len() < 7 {
        tokio::task::yield_now().await;
    }
}

async fn check(flock: Flock) {
    let failed = flock.run_until_idle().await.unwrap_err();
    assert_eq!(Vec::from_iter(failed.report().failures().iter().map(|it| it.kind())), [FailureKind::Breaker]);
    assert_eq!(flock.get_by_type::<Lap>().await.unwrap().len(), 6);
    assert_eq!(flock.get_by_type::<Total>().await.unwrap()[0].parents().len(), 4);

    let vague = flock.publish(Consent { k: 0, v: 0 }).correlation_id("payroll").await;
    assert!(matches!(vague, Err(flock::Error::Ambiguous { .. })), "{vague:?}");
    for item in flock.get_by_type::<B>().await.unwrap().iter().rev() {
        flock.publish(Consent { k: item.k, v: 0 }).reply_to(item.id()).await.unwrap();
    }
    let drafts = flock.get_by_type::<Draft>().await.unwrap();
    flock.publish(Choice { k: drafts[1].k, v: 0 }).reply_to(drafts[1].id()).await.unwrap();
    assert_eq!(flock.run_until_idle().await.unwrap().to_string(), "print holds Draft and lacks Choice");

    for (agent, count) in [("pay", 3), ("print", 1)] {
        let runs = flock.runs(RunQuery::new().agent(agent)).await.unwrap();
        assert_eq!(runs.len(), count);
        for run in runs {
            let inputs = flock.query(Query::new().ids(run.inputs())).await.unwrap();
            let keys: Vec<_> = inputs.iter().map(|input| input.to_json().unwrap()["k"].clone()).collect();
            assert!(keys.iter().all(|key| *key == keys[0]), "{agent} paired {keys:?}");
        }
    }
}

fn fixture(version: &str) -> String {
    format!("{}/fixtures/pairing-{version}.db", env!("CARGO_MANIFEST_DIR"))
}

#[tokio::test]
async fn every_format_pairs_what_was_half_done() {
    let folder = tempfile::tempdir().unwrap();
    if let Ok(version) = std::env::var("FLOCK_WRITE_FIXTURES") {
        let path = folder.path().join("new");
        write(open(&path, true).await).await;
        rusqlite::Connection::open(path).unwrap().execute("VACUUM INTO ?", [fixture(&version)]).unwrap();
    }
    for version in ["1", "2"] {
        let path = folder.path().join(version);
        std::fs::copy(fixture(version), &path).unwrap();
        check(open(&path, false).await).await;
    }
}
