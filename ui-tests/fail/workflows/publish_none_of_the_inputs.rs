use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Tip {}

#[agent(consumes(Brief), consumes(Tip), publishes(Draft))]
struct Writer;

#[workflow(inputs(Brief, Tip), agents(Writer))]
struct Newsroom;

async fn submit(flock: Flock<Newsroom>) -> flock::Result<()> {
    flock.publish(Draft {}).await?;
    Ok(())
}

fn main() {}
