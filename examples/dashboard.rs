//! A newsroom at work, to watch in a browser. It needs no model.
//!
//! ```text
//! cargo run --features server --example dashboard -- [address]
//! ```
//!
//! Open the address that it prints. A new lead comes every few seconds, and a sensitive story waits for an `Approval`,
//! which you can give in the inbox.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use flock::prelude::*;
use flock::server::Server;
use flock::{BoxError, Decision};
use tokio::time::sleep;

const LEADS: [(&str, Beat); 5] = [
    ("Night trains return to the coast", Beat::Travel),
    ("The harbour's new crane runs on batteries", Beat::Technology),
    ("Court hears the lawsuit over the ring road", Beat::Politics),
    ("A bakery keeps its starter alive for a century", Beat::Culture),
    ("Rumour of a merger between the two ferry lines", Beat::Travel),
];

#[flock_type]
#[derive(Copy)]
enum Beat {
    Politics,
    Technology,
    Travel,
    Culture,
}

/// Something that may be worth a story.
#[flock_type]
struct Lead {
    /// What happened, in one line.
    #[flock(length(min = 3, max = 120))]
    headline: String,
    beat: Beat,
    /// From 1, which can wait, to 5.
    #[flock(range(min = 1, max = 5))]
    urgency: u8,
    sources: Vec<String>,
}

/// The editor in chief's word on a sensitive story.
#[flock_type]
struct Approval {
    note: Option<String>,
}

#[flock_type]
struct Question(String);

#[flock_type]
struct Finding {
    question: String,
    answer: String,
}

#[flock_type]
struct Draft {
    headline: String,
    text: String,
}

#[flock_type]
struct LegalReview {
    risk: String,
}

#[flock_type]
struct Story {
    headline: String,
    words: usize,
}

/// Could the draft lead to a lawsuit?
#[decision]
enum Risk {
    /// It reports plain facts.
    Routine,
    /// It is about a court case, or accuses someone.
    Sensitive,
}

/// Splits a lead into what a reader would ask.
#[agent(consumes(Lead), publishes(Question, fan_out = 3))]
async fn planner(lead: &Lead) -> Vec<Question> {
    sleep(Duration::from_millis(400)).await;
    ["Who is behind it", "What does it cost", "What comes next"]
        .map(|it| Question(format!("{it}? ({})", lead.headline)))
        .into()
}

/// Answers one question. Its source for rumours is often away.
#[agent(consumes(Question), publishes(Finding), max_concurrency = 2)]
async fn researcher(Question(question): &Question, calls: State<AtomicUsize>) -> Result<Finding, &'static str> {
    sleep(Duration::from_millis(700)).await;
    if question.contains("cost? (Rumour") && calls.fetch_add(1, Ordering::Relaxed).is_multiple_of(2) {
        return Err("the source did not pick up the phone");
    }
    Ok(Finding { question: question.clone(), answer: "Two people who know have confirmed it.".to_owned() })
}

/// Writes a draft from all the findings.
#[agent(consumes(Lead, all(Finding)), publishes(Draft), engine = typist)]
struct Writer;

/// Sorts drafts by their legal risk.
#[agent(consumes(Draft), decides(Risk, threshold = 0.7))]
async fn screener(draft: &Draft) -> Decision<Risk> {
    sleep(Duration::from_millis(300)).await;
    let is_sensitive = ["lawsuit", "Court", "Rumour"].iter().any(|word| draft.headline.contains(word));
    Decision::new([(Risk::Sensitive, if is_sensitive { 0.87 } else { 0.06 })])
}

/// Reads what may be sensitive. Only the chief sees its notes.
#[agent(
    consumes(Draft, when(Risk::Sensitive | Risk::UNSURE)),
    publishes(LegalReview, visibility = Private("chief"))
)]
async fn lawyer(_draft: &Draft) -> LegalReview {
    sleep(Duration::from_millis(900)).await;
    LegalReview { risk: "Name no party before the ruling.".to_owned() }
}

/// Publishes a routine draft as it is.
#[agent(consumes(Draft, when(Risk::Routine)), publishes(Story))]
async fn copy_desk(draft: &Draft) -> Story {
    sleep(Duration::from_millis(500)).await;
    story(draft)
}

/// Publishes a sensitive draft once someone approves it.
#[agent(consumes(LegalReview, Approval), publishes(Story))]
async fn chief(_review: &LegalReview, _approval: &Approval, ctx: Ctx) -> flock::Result<Option<Story>> {
    Ok(ctx.ancestor::<Draft>().await?.as_deref().map(story))
}

fn story(draft: &Draft) -> Story {
    Story { headline: draft.headline.clone(), words: draft.text.split_whitespace().count() }
}

/// Stands in for a model that streams.
async fn typist(request: EngineRequest) -> Result<EngineReply, BoxError> {
    let headline = request.input::<Lead>()?.headline.clone();
    let text = format!(
        "{headline}. People who know the matter have confirmed it, and say that the cost is covered.\n\nWhat comes next \
         will be settled in the spring, when the council meets again."
    );
    for word in text.split_inclusive(' ') {
        request.emit_token(word);
        request.emit_text(&request.contract().outputs()[0], 0, "/text", word);
        sleep(Duration::from_millis(70)).await;
    }
    Ok(EngineReply::new().with(Draft { headline, text }))
}

#[workflow(
    inputs(Lead, Approval),
    agents(planner, researcher, Writer, screener, lawyer, copy_desk, chief),
    outputs(Story)
)]
struct Newsroom;

#[tokio::main]
async fn main() -> flock::Result<()> {
    let flock = Newsroom::builder().state(AtomicUsize::new(0)).build().await?;
    let wire = flock.clone();
    tokio::spawn(async move {
        for (urgency, (headline, beat)) in (1..=5).zip(LEADS).cycle() {
            let lead = Lead { headline: headline.to_owned(), beat, urgency, sources: vec!["the wire".to_owned()] };
            if wire.publish(lead).await.is_err() {
                break;
            }
            sleep(Duration::from_secs(3)).await;
        }
    });
    std::env::args().nth(1).into_iter().fold(Server::new(flock), Server::bind).run().await
}
