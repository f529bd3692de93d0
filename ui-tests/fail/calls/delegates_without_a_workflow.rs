use flock::prelude::*;

#[flock_type]
struct Text(String);

#[flock_type]
struct Words(usize);

#[agent(consumes(Text), publishes(Words), delegates)]
struct Outer;

fn main() {}
