use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Article {}

type Rewrite = Draft;

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[agent(consumes(Draft, Rewrite), publishes(Article))]
struct Editor;

#[workflow(inputs(Brief), agents(Writer, Editor))]
struct Newsroom;

fn main() {}
