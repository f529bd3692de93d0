use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

async fn editor(_draft: &Draft) {}

#[workflow(inputs(Brief), agents(Writer, editor))]
struct Newsroom;

fn main() {}
