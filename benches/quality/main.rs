//! Measures how often the embedded model is right. docs/quality.md has the method and the figures.
//!
//! `cargo run --release -p flock-benches --features local --bin quality -- <part>`

// The examples' own workflows are measured. Only their programs use the rest of these files.
#[allow(dead_code)]
#[path = "../../examples/code_review/workflow.rs"]
mod code_review;
#[allow(dead_code)]
#[path = "../../examples/support_desk/desk.rs"]
mod desk;
#[path = "../../examples/support_desk/facts.rs"]
mod facts;

mod review;
mod spam;
mod tickets;

use flock::BoxError;

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    match std::env::args().nth(1).as_deref() {
        Some("tune") => tickets::tune().await,
        Some("thresholds") => tickets::fit_thresholds().await,
        Some("routing") => tickets::measure_routing().await,
        Some("facts") => tickets::measure_facts().await,
        Some("spam") => spam::measure().await,
        Some("review") => review::measure().await,
        _ => Err("name a part: tune, thresholds, routing, facts, spam or review".into()),
    }
}
