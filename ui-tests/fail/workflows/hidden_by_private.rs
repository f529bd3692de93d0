use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Article {}

#[agent(consumes(Brief), publishes(Draft), visibility = Private("lawyer"))]
struct Writer;

#[agent(consumes(Draft), publishes(Article))]
struct Lawyer;

#[agent(consumes(Draft), publishes(Article))]
struct Editor;

#[workflow(inputs(Brief), agents(Writer, Lawyer, Editor))]
struct Newsroom;

fn main() {}
