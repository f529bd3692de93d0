use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Article {}

#[flock_type]
struct Photo {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[agent(consumes(Draft, Photo), publishes(Article))]
struct Editor;

#[workflow(inputs(Brief), agents(Writer, Editor))]
struct Newsroom;

fn main() {}
