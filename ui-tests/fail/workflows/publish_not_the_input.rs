use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[workflow(inputs(Brief), agents(Writer))]
struct Newsroom;

async fn submit(flock: Flock<Newsroom>) -> flock::Result<()> {
    flock.publish(Draft {}).await?;
    Ok(())
}

fn main() {}
