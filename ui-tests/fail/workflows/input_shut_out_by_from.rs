use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Article {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[agent(consumes(Draft, from(Writer)), publishes(Article))]
struct Editor;

#[workflow(inputs(Brief, Draft), agents(Writer, Editor))]
struct Newsroom;

fn main() {}
