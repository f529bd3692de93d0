//! Lineage decides what pairs on Temporal as it does in one process.

use flock::FlockBuilder;
use flock::prelude::*;

use super::{Place, refusal};
use crate::pairing::{Home, check_elsewhere, for_each_scenario, scenarios};
use crate::scene::*;

impl Home for Place {
    /// Short histories, so that the board is carried from one into the next.
    async fn open(&mut self, builder: FlockBuilder) -> Flock {
        self.with(builder, self.temporal().max_history(100)).await.build().await.unwrap()
    }
}

macro_rules! on_temporal {
    ($($name:ident)*) => {$(
        #[tokio::test]
        #[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
        async fn $name() {
            scenarios::$name(&mut Place::new().await).await;
        }
    )*};
}

for_each_scenario!(on_temporal);

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn random_workflows_give_what_they_give_in_memory() {
    let mut compared = 0;
    for seed in 0..12 {
        compared += usize::from(check_elsewhere(seed, 1, &mut Place::new().await).await);
    }
    assert!(compared > 3, "{compared}");
}

#[tokio::test]
#[ignore = "needs the Temporal and PostgreSQL servers that scripts/test-services starts"]
async fn a_from_that_changes_what_pairs_must_wait_for_the_queue_to_empty() {
    let place = Place::new().await;
    let old = agents!(P(consumes(C), publishes(A)) X(consumes(A, from(p)), publishes(B)) Y(consumes(B, D)));
    let old = Scene::new(place.on(old).await).await;
    old.publish("d1@w").await;
    let new = agents!(P(consumes(C), publishes(A)) X(consumes(A), publishes(B)) Y(consumes(B, D)));
    let error = refusal(place.on(new).await).await;
    assert!(error.contains("has unfinished work of a flock with other agents"), "{error}");
}
