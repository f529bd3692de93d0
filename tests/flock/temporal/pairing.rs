//! Lineage decides what pairs on Temporal as it does in one process.

use flock::{Flock, FlockBuilder};

use super::Place;
use crate::pairing::{Home, check_elsewhere, for_each_scenario, scenarios};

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
