use flock_core::{Decision, agent, decision, flock_type};
use flock_otel::Tracing;

use super::run_script;
use crate::kinds::kinds;
use crate::shop::*;

#[flock_type]
struct Ticket {}

#[decision]
enum Desk {
    Sales,
    Support,
}

#[agent(consumes(Ticket), decides(Desk, threshold = 0.9))]
async fn router(_: &Ticket) -> Decision<Desk> {
    Decision::new([(Desk::Sales, 0.6), (Desk::Support, 0.4)])
}

#[agent(consumes(Ticket, when(Desk::Sales)))]
async fn seller(_: &Ticket) {}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs Chromium and Playwright: run scripts/test-services"]
async fn the_api_page_works() {
    let folder = tempfile::tempdir().unwrap();
    let shop = builder().tracing(Tracing::new().file(folder.path().join("traces.db"))).build().await.unwrap();
    let shop = Serving::start(staffed(shop)).await;
    let kinds = Serving::start(staffed(kinds().build().await.unwrap()).allow_anonymous(false)).await;
    let desk = Serving::start(staffed(crate::inbox::desk().agent(router).agent(seller).build().await.unwrap())).await;
    run_script("api", &[&shop, &kinds, &desk]).await;
}
