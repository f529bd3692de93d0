use flock::prelude::*;

#[agent(schedule(at = "2030-01-01T09:00:00Z", max_repeats = 3))]
async fn report() {}

fn main() {}
