//! Flock is `my_birds` here, and the edition is 2021, in which `impl Future` captures no lifetime by itself.
#![deny(warnings)]

use my_birds::prelude::*;

/// What is to be shouted.
#[flock_type]
pub struct Word(#[flock(length(min = 1))] pub String);

/// A word in capitals.
#[flock_type]
pub struct Shout(pub String);

/// Borrows twice, so its future holds two lifetimes.
#[agent(consumes(Word, where = |word| word.0 != "hush"), publishes(Shout))]
pub async fn crier(word: &Word, ctx: &Ctx) -> Shout {
    Shout(format!("{} (try {})", word.0.to_uppercase(), ctx.attempt()))
}

/// Shouts words.
#[workflow(inputs(Word), agents(crier), outputs(Shout))]
pub struct Square;
