//! A help desk as a hosted agent of Microsoft Foundry. It needs no model.
//!
//! ```text
//! cargo run --features foundry --example foundry
//! curl localhost:8088/responses -d '{"input": "My printer is on fire", "stream": true}'
//! ```
//!
//! The Dockerfile and azure.yaml beside it are for Azure, where it has not been deployed.

use std::time::Duration;

use flock::application::Application;
use flock::foundry::{Foundry, Turn};
use flock::prelude::*;

#[flock_type]
struct Question {
    #[flock(length(max = 4000))]
    text: String,
    earlier_messages: usize,
}

#[flock_type]
struct Triage {
    team: String,
}

#[flock_type]
struct Answer(String);

#[agent(consumes(Question), publishes(Triage))]
async fn sorter(question: &Question) -> Triage {
    let is_about_money = ["invoice", "refund"].iter().any(|word| question.text.to_lowercase().contains(word));
    Triage { team: if is_about_money { "billing" } else { "support" }.to_owned() }
}

/// Only the caller's own tenant may see its answer.
#[agent(consumes(Question, Triage), publishes(Answer), per_tenant)]
async fn responder(question: &Question, triage: &Triage, ctx: Ctx) -> Answer {
    // Stands for a model, so that there is something to stream, poll and cancel.
    tokio::time::sleep(Duration::from_secs(1)).await;
    let (caller, earlier) = (ctx.principal().unwrap_or("there"), question.earlier_messages);
    Answer(format!(
        "Hello {caller}, {} will look into \"{}\" and {earlier} earlier messages.",
        triage.team, question.text
    ))
}

#[workflow(inputs(Question), agents(sorter, responder), outputs(Triage, Answer))]
struct HelpDesk;

#[tokio::main]
async fn main() -> flock::Result<()> {
    let application = Application::builder(HelpDesk::builder()).require::<Answer>().capacity(100).build().await?;
    Foundry::new(application, |turn: &Turn| {
        Ok(Question { text: turn.text.clone(), earlier_messages: turn.history.len() })
    })
    .output(|triage: &Triage| format!("Passed on to {}. ", triage.team))
    .output(|answer: &Answer| answer.0.clone())
    .trust_local_caller(true)
    .run()
    .await
}
