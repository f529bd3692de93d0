use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[agent(consumes(Draft), publishes(Brief))]
struct Editor;

#[workflow(inputs(Brief), agents(Writer, Editor))]
struct Newsroom;

fn main() {}
