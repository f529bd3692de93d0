use flock::prelude::*;

#[agent(schedule(at = "17:00", timezone = "Berlin"))]
async fn report() {}

fn main() {}
