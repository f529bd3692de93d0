use flock::prelude::*;

#[flock_type]
struct Text(String);

#[flock_type]
struct Words(usize);

#[agent(consumes(Text), publishes(Words))]
struct Counter;

#[workflow(inputs(Text), agents(Counter), outputs(Words))]
struct Counting;

#[agent(consumes(Text, batch(size = 2)), publishes(Words, fan_out = each), workflow = Counting)]
struct Outer;

fn main() {}
