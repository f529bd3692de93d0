//! Measures decisions on the embedded model against writing the same answer. docs/decision-models.md has the method.
//!
//! `cargo run --release -p flock-benches --features local --bin decisions`

mod questions;
mod scores;

use std::time::Instant;

use flock::BoxError;
use flock::eval::Dataset;
use flock::prelude::*;

use crate::questions::{Ticket, forward, generated, reversed};
use crate::scores::{Answer, calibration_error, mean_confidence, share};

const MODEL: &str = "local/HuggingFaceTB/SmolLM2-1.7B-Instruct";
const THRESHOLD: f64 = 0.8;
/// Writing is slow, so it gets one ticket in this many.
const WRITE_EVERY: usize = 3;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let flock = Flock::builder().engine(Llm::new(MODEL)).decision_model(Llm::new(MODEL)).build().await?;
    let (mut orders, mut agreements, mut written) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
    let (mut deciding, mut writing) = (0.0, 0.0);
    // Loads the model, and pays for what it reads only once.
    flock.invoke(forward::Triage, Ticket { text: "Hello".to_owned() }).await?;

    let tickets = Dataset::<Ticket, String>::from_json_lines(include_str!("../quality/tickets/validation.jsonl"))?;
    for (index, case) in tickets.iter().enumerate() {
        let ticket = || case.input().clone();
        let is_label = |option: String| option.eq_ignore_ascii_case(case.expected());

        let started = Instant::now();
        let first = flock.invoke(forward::Triage, ticket()).await?;
        if index % WRITE_EVERY == 0 {
            deciding += started.elapsed().as_secs_f64();
            let started = Instant::now();
            written.push(is_label(format!("{:?}", flock.invoke(generated::Triage, ticket()).await?.route)));
            writing += started.elapsed().as_secs_f64();
        }
        let second = flock.invoke(reversed::Triage, ticket()).await?;

        let first = first.best_guess().map(|best| (format!("{best:?}"), first.probability(best))).ok_or("refused")?;
        let second =
            second.best_guess().map(|best| (format!("{best:?}"), second.probability(best))).ok_or("refused")?;
        agreements.push(first.0 == second.0);
        for (answers, (option, confidence)) in orders.iter_mut().zip([first, second]) {
            answers.push(Answer { confidence, is_right: is_label(option) });
        }
    }

    println!("| Options | Right | Mean confidence | Calibration error | At {THRESHOLD} or more | Right of those |");
    println!("|---|---|---|---|---|---|");
    for (order, answers) in ["In order", "Reversed"].into_iter().zip(&orders) {
        let is_sure = |answer: &Answer| answer.confidence >= THRESHOLD;
        println!(
            "| {order} | {} | {:.2} | {:.2} | {} | {} |",
            share(answers.iter().map(|answer| answer.is_right)),
            mean_confidence(answers),
            calibration_error(answers),
            share(answers.iter().map(is_sure)),
            share(answers.iter().filter(|answer| is_sure(answer)).map(|answer| answer.is_right)),
        );
    }
    let count = written.len() as f64;
    println!("\nThe two orders agree on {}. Writing is right on {}.", share(agreements), share(written));
    println!(
        "A decision takes {:.2} s and writing {:.2} s: {:.1} ×.",
        deciding / count,
        writing / count,
        writing / deciding
    );
    Ok(())
}
