use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Article {}

#[agent(consumes(Brief), publishes(Draft), visibility = Labelled("staff", "legal"))]
struct Writer;

#[agent(consumes(Draft), labels("staff"), publishes(Article))]
struct Editor;

#[workflow(inputs(Brief), agents(Writer, Editor))]
struct Newsroom;

fn main() {}
