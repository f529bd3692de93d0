//! Measures the embedded model's prefix cache, and its speed beside Ollama's. docs/performance.md has the method.
//!
//! `cargo run --release -p flock-benches --features local --bin embedded [-- <repository or folder>]`

mod in_process;
mod ollama;

use flock::BoxError;
use flock::eval::Dataset;
use flock::prelude::*;

use crate::ollama::Ollama;

type Result<T> = std::result::Result<T, BoxError>;

const DEFAULT_MODEL: &str = "HuggingFaceTB/SmolLM2-1.7B-Instruct";
const SAMPLES: usize = 3;
/// With this many sorted tickets as instructions, two prompts share about 1,000 of SmolLM2's tokens.
const TICKETS_IN_PREFIX: usize = 70;
const TICKETS_TO_READ: usize = 30;

#[flock_type]
struct Ticket {
    text: String,
}

/// The tokens of one call, and the seconds that they took.
#[derive(Clone, Copy)]
struct Timed {
    tokens: u64,
    seconds: f64,
}

struct Speed {
    reading: Timed,
    writing: Timed,
}

#[tokio::main]
async fn main() -> Result<()> {
    if cfg!(debug_assertions) {
        return Err("figures from a debug build mean nothing: add `--release`".into());
    }
    let model = std::env::args().nth(1).unwrap_or_else(|| DEFAULT_MODEL.to_owned());
    let llm = Llm::new(format!("local/{model}"));
    // Downloads and loads the model, which every later flock shares.
    Flock::builder().engine(llm.clone()).agent(in_process::Router).build().await?;
    let ollama = Ollama::start(&model).await?;

    let (handbook, text) = (sorted_tickets(TICKETS_IN_PREFIX)?, sorted_tickets(TICKETS_TO_READ)?);
    let (mut calls, mut ours, mut theirs) = (Vec::new(), Vec::new(), Vec::new());
    for sample in 1..=SAMPLES {
        eprintln!("sample {sample} of {SAMPLES}");
        calls.push(in_process::two_calls(&llm, &handbook).await?);
        let (speed, prompt) = in_process::speed(&llm, &text).await?;
        if let Some(ollama) = &ollama {
            theirs.push(ollama.speed(sample, &prompt, speed.writing.tokens).await?);
        }
        ours.push(speed);
    }

    println!("| Work | Measured | Ratio |\n|---|---|---|");
    let first = median(calls.iter().map(|calls| calls.first_seconds));
    let second = median(calls.iter().map(|calls| calls.second_seconds));
    let (cached, input, ratio) = (calls[0].cached_tokens, calls[0].input_tokens, first / second);
    println!(
        "| A second call that shares {cached} of its {input} tokens, against the first | {second:.2} s against \
         {first:.2} s | {ratio:.1} × as fast |"
    );
    print_rates("Reading", &ours, &theirs, |speed| speed.reading);
    print_rates("Writing", &ours, &theirs, |speed| speed.writing);
    Ok(())
}

fn sorted_tickets(count: usize) -> Result<String> {
    let tickets = Dataset::<Ticket, String>::from_json_lines(include_str!("../quality/tickets/train.jsonl"))?;
    Ok(tickets.iter().take(count).map(|case| format!("{} -> {}\n", case.input().text, case.expected())).collect())
}

fn print_rates(work: &str, ours: &[Speed], theirs: &[Speed], part: fn(&Speed) -> Timed) {
    let rate = |speeds: &[Speed]| median(speeds.iter().map(part).map(|timed| timed.tokens as f64 / timed.seconds));
    let (tokens, our_rate) = (part(&ours[0]).tokens, rate(ours));
    let Some(their_tokens) = theirs.first().map(|speed| part(speed).tokens) else {
        println!("| {work} {tokens} tokens | {our_rate:.1} a second |  |");
        println!("| The same on Ollama | not installed |  |");
        return;
    };
    let their_rate = rate(theirs);
    println!("| {work} {tokens} tokens | {our_rate:.1} a second | {:.2} × Ollama |", our_rate / their_rate);
    println!("| {work} {their_tokens} tokens on Ollama | {their_rate:.1} a second |  |");
}

fn median(samples: impl Iterator<Item = f64>) -> f64 {
    let mut samples: Vec<_> = samples.collect();
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}
