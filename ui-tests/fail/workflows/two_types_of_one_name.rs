use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Article {}

mod legal {
    #[flock::flock_type]
    pub struct Draft {}
}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[agent(consumes(legal::Draft), publishes(Article))]
struct Editor;

#[workflow(inputs(Brief), agents(Writer, Editor))]
struct Newsroom;

fn main() {}
