use flock::prelude::*;

#[flock_type]
struct Brief {}

#[flock_type]
struct Draft {}

#[flock_type]
struct Article {}

#[agent(consumes(Brief), publishes(Draft))]
struct Writer;

#[agent(consumes(Draft), publishes(Article))]
struct Editor;

#[workflow(inputs(Brief), agents(Writer, Editor), outputs(Article))]
struct Newsroom;

async fn write(flock: Flock<Newsroom>) -> flock::Result<()> {
    let _article: Article = flock.call(Draft {}).await?;
    Ok(())
}

fn main() {}
