//! What is withheld, a run's own past and a tenant's ids are on Temporal as they are in one process.

use super::Place;
use crate::context::past;
use crate::scene::*;
use crate::visibility::{ids, withheld};

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn what_is_withheld_is_reported() {
    let place = Place::new().await;
    withheld::check_reports(&Scene::new(place.on(withheld::forgetful()).await).await).await;
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn the_default_context_is_the_runs_own_past() {
    let place = Place::new().await;
    let flock = place.on(past::clinic()).await.build().await.unwrap();
    past::check_chat(&flock).await;
    assert_eq!(past::check_branches(&flock, 3).await, past::OWN_BRANCHES);
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn tenants_that_race_for_one_id_each_get_their_own() {
    let place = Place::new().await;
    ids::check_races(&Scene::new(place.on(ids::billing()).await).await.flock).await;
}
