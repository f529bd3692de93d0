use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

mod sports {
    use super::*;

    #[agent(consumes(Brief), publishes(Draft))]
    pub(crate) async fn writer(_brief: &Brief) -> Draft {
        Draft {}
    }
}

#[workflow(inputs(Brief), agents(Writer, sports::writer))]
struct Newsroom;

fn main() {}
