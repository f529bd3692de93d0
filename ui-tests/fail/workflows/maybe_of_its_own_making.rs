use flock::prelude::*;

#[flock_type]
struct Topic {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Review {}

#[agent(consumes(Topic, maybe(Review)), publishes(Draft))]
struct Writer;

#[agent(consumes(Draft), publishes(Review))]
struct Critic;

#[workflow(inputs(Topic), agents(Writer, Critic))]
struct Newsroom;

fn main() {}
