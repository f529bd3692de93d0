use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Article {}

#[agent(consumes(Brief, batch(size = 10)), publishes(Draft))]
struct Writer;

#[agent(consumes(Brief, all(Draft)), publishes(Article))]
struct Editor;

#[workflow(inputs(Brief), agents(Writer, Editor))]
struct Newsroom;

fn main() {}
