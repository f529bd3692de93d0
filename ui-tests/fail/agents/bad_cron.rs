use flock::prelude::*;

#[agent(schedule(cron = "0 25 * * *"))]
async fn report() {}

fn main() {}
