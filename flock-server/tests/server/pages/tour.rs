use flock_core::{BoxError, Decision, EngineReply, EngineRequest, Flock, IntoAgent, agent, decision, flock_type};
use flock_otel::Tracing;

use super::run_script;
use crate::shop::*;

#[decision]
enum Size {
    Small,
    Large,
}

#[agent(consumes(Order, where = |it| it.item == "novel"), decides(Size))]
async fn sizer(_: &Order) -> Decision<Size> {
    Decision::new([(Size::Large, 0.83)])
}

/// Streams, and then runs until it is cancelled.
#[agent(consumes(Order, where = |it| it.item == "novel"), engine = ramble)]
struct Novelist;

async fn ramble(request: EngineRequest) -> Result<EngineReply, BoxError> {
    request.emit_token("It was a dark night. ");
    request.restart_text();
    request.emit_token("Once upon ");
    request.emit_token("a time");
    std::future::pending().await
}

#[flock_type]
struct Reading(u32);

#[agent(consumes(Reading, tags("urgent")))]
async fn watcher(_: &Reading) {}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium and Playwright: run scripts/test-services"]
async fn the_views_work() {
    let folder = tempfile::tempdir().unwrap();
    let tracing = Tracing::new().file(folder.path().join("traces.db"));
    let shop = builder().agent(sizer).agent(Novelist).tracing(tracing).build().await.unwrap();
    let large = (0..200).fold(Flock::builder(), |all, nth| all.agent(watcher.named(format!("watcher_{nth}"))));
    let large = large.build().await.unwrap();
    large.publish_many((0..100_000).map(Reading)).await.unwrap();

    let (shop, large) = (Serving::start(staffed(shop)).await, Serving::start(staffed(large)).await);
    let desk = Serving::start(staffed(crate::inbox::desk().build().await.unwrap())).await;
    let mall = Serving::start(staffed(crate::nesting::mall().await)).await;
    run_script("tour", &[&shop, &large, &desk, &mall]).await;
}
