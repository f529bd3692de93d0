use flock::prelude::*;

#[flock_type]
struct Text(String);

#[flock_type]
struct Words(usize);

#[agent(consumes(Text), publishes(Words))]
struct Counter;

#[workflow(inputs(Text), agents(Counter), outputs(Words))]
struct Counting;

#[agent(consumes(Text), publishes(Words), workflow = Counter)]
struct Outer;

fn main() {}
