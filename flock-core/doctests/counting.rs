// The workflow that the page of `Flock` shows, for the examples of its methods.

include!("flock.rs");

use flock::prelude::*;

#[flock_type]
struct Text(String);

#[flock_type]
struct Words(usize);

#[agent(consumes(Text), publishes(Words))]
async fn counter(text: &Text) -> Result<Words, &'static str> {
    match text.0.split_whitespace().count() {
        0 => Err("there are no words"),
        count => Ok(Words(count)),
    }
}

#[workflow(inputs(Text), agents(counter), outputs(Words))]
struct Counting;
