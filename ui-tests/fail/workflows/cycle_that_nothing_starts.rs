use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Notes {}

#[agent(consumes(Brief, Notes), publishes(Draft))]
struct Writer;

#[agent(consumes(Draft), publishes(Notes))]
struct Editor;

#[workflow(inputs(Brief), agents(Writer, Editor))]
struct Newsroom;

fn main() {}
