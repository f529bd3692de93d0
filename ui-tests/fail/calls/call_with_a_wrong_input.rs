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
    ctx.call(Counting, Words(text.0.len())).await
}

fn main() {}
