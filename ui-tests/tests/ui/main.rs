//! What the macros accept and what they reject.

mod asks;
mod crates;
mod first_error;
mod rejected;
mod syntax;

use flock::prelude::*;
use flock::{Accepts, FlockBuilder};

/// Publishes `input`, and gives every `Output` that comes of it.
async fn outputs<Output: FlockType, Input: FlockType, W: Accepts<Input>>(
    builder: FlockBuilder<W>,
    input: Input,
) -> Vec<Artifact<Output>> {
    let flock = builder.build().await.expect("the flock is complete");
    flock.publish(input).await.expect("the input is valid");
    flock.run_until_idle().await.expect("no run fails");
    flock.get_by_type().await.expect("the store is in memory")
}
