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

#[agent(consumes(Brief), publishes(Photo))]
struct Photographer;

#[agent(consumes(Draft, from(Photographer)), publishes(Article))]
struct Editor;

#[workflow(inputs(Brief), agents(Writer, Photographer, Editor))]
struct Newsroom;

fn main() {}
