use flock::prelude::*;

#[agent(schedule(every = "1h", timezone = "UTC"))]
async fn report() {}

fn main() {}
