use flock::prelude::*;

#[flock_type]
struct Text(String);

#[flock_type]
struct Words(usize);

#[agent(consumes(Text), publishes(Words))]
struct Counter;

#[workflow(inputs(Text), agents(Counter), outputs(Words))]
struct Counting;

#[agent(consumes(Text), publishes(Words), calls(Counting))]
async fn outer(text: &Text, ctx: Ctx) -> flock::Result<Words> {
    let echo: Text = ctx.call(Counting, text.clone()).await?;
    Ok(Words(echo.0.len()))
}

fn main() {}
