use flock::prelude::*;

#[flock_type]
struct Text(String);

#[flock_type]
struct Words(usize);

#[agent(consumes(Text), publishes(Words))]
struct Counter;

#[workflow(inputs(Text), agents(Counter), outputs(Words))]
struct Counting;

#[agent(schedule(every = "1h"), publishes(Words), workflow = Counting)]
struct Outer;

fn main() {}
