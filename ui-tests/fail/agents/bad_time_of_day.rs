use flock::prelude::*;

#[agent(schedule(at = "5pm"))]
async fn report() {}

fn main() {}
