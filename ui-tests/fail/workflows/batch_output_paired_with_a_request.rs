use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Review {}

#[agent(consumes(Brief, batch(size = 10)), publishes(Draft, fan_out = 1..))]
struct Writer;

#[agent(consumes(Draft), publishes(Review))]
struct Critic;

#[agent(consumes(Brief, Review))]
struct Editor;

#[workflow(inputs(Brief), agents(Writer, Critic, Editor))]
struct Newsroom;

fn main() {}
