//! Tunes the support desk, and measures it on tickets that the tuning never reads.

use flock::eval::{Dataset, TunedExamples};
use flock::prelude::*;
use flock::{BoxError, Decision};

use crate::desk::{MODEL, Route, Ticket, Triage};
use crate::facts::{self, Clerk, Facts};

const EXAMPLES_FILE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../examples/support_desk/triage.json");
const PRECISIONS: [f64; 3] = [0.97, 0.98, 0.99];

type Tickets = Dataset<Ticket, Route>;

fn validation() -> flock::Result<Tickets> {
    Dataset::from_json_lines(include_str!("tickets/validation.jsonl"))
}

fn held_out() -> flock::Result<Tickets> {
    Dataset::from_json_lines(include_str!("tickets/held_out.jsonl"))
}

fn builder() -> flock::FlockBuilder {
    Flock::builder().agent(Triage).decision_model(Llm::new(MODEL))
}

/// Rewrites the desk's file of examples.
pub(crate) async fn tune() -> Result<(), BoxError> {
    let train = Tickets::from_json_lines(include_str!("tickets/train.jsonl"))?;
    let validation = validation()?;
    let flock = builder().build().await?;
    let tuning = flock.tune(Triage, &train, &validation).max_examples(20).candidates(5);
    // This tells two sets apart more finely than a count of right answers does.
    let tuning = tuning.score("probability", |expected, got: &Decision<Route>| got.probability(*expected));
    let tuned = tuning.score("likeliest", is_likeliest).await?;
    tuned.save(EXAMPLES_FILE)?;
    println!("{tuned}");
    Ok(())
}

/// Prints the thresholds from which the desk's own is chosen.
pub(crate) async fn fit_thresholds() -> Result<(), BoxError> {
    let flock = builder().tuned_examples(&TunedExamples::open(Triage, EXAMPLES_FILE)?).build().await?;
    let report = flock.evaluate(Triage, &validation()?).await?;
    for precision in PRECISIONS {
        println!("for {precision}, {}", report.fit_threshold::<Route>(precision)?.on_fitted());
    }
    Ok(())
}

pub(crate) async fn measure_routing() -> Result<(), BoxError> {
    let tickets = held_out()?;
    let examples = TunedExamples::open(Triage, EXAMPLES_FILE)?;
    let mut reports = Vec::new();
    for (name, builder) in [("With examples", builder().tuned_examples(&examples)), ("Without", builder())] {
        let flock = builder.build().await?;
        let evaluation = flock.evaluate(Triage, &tickets).score("likeliest", is_likeliest);
        let report = evaluation.score("routed", |expected, got: &Decision<Route>| got.is(*expected)).await?;
        println!("# {name}\n{report}\n");
        reports.push(report);
    }
    println!("{}", reports[0].compare(&reports[1])?);
    Ok(())
}

/// The tickets have no labelled facts. So this counts only the answers that pass the check, since any other fails.
pub(crate) async fn measure_facts() -> Result<(), BoxError> {
    // The check was shaped on the first quarter. Writing is slow, so one more quarter is measured.
    let (_, unseen) = held_out()?.split(0.25, 0)?;
    let (tickets, _) = unseen.split(1.0 / 3.0, 0)?;
    let flock = Flock::builder().agent(Clerk).engine(facts::model()).build().await?;
    let evaluation = flock.evaluate(Clerk, &tickets).concurrency(1);
    println!("{}", evaluation.score("quoted", |_, _: &Facts| true).await?);
    Ok(())
}

fn is_likeliest(expected: &Route, got: &Decision<Route>) -> bool {
    got.best_guess() == Some(*expected)
}
