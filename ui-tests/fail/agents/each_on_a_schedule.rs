use flock::prelude::*;

#[flock_type]
struct Score(u8);

#[agent(schedule(every = "1h"), publishes(Score, fan_out = each))]
struct Rank;

fn main() {}
