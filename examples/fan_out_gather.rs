//! One input fans out into many, each is worked on by itself, and `all(..)` gathers the results.
//!
//! Nobody counts the items: the gate fires once the cascade can make no more, even if some were declined.

use flock::Console;
use flock::prelude::*;

#[flock_type]
struct Brief {
    topics: Vec<String>,
}

#[flock_type]
struct Assignment {
    topic: String,
}

#[flock_type]
struct Article {
    title: String,
}

#[flock_type]
struct Issue {
    assigned: usize,
    contents: Vec<String>,
}

#[agent(consumes(Brief), publishes(Assignment, fan_out = 1..=20))]
async fn editor(brief: Brief) -> Vec<Assignment> {
    brief.topics.into_iter().map(|topic| Assignment { topic }).collect()
}

#[agent(consumes(Assignment), publishes(Article), max_concurrency = 2)]
async fn journalist(assignment: &Assignment) -> Option<Article> {
    (assignment.topic != "gossip").then(|| Article { title: format!("All about {}", assignment.topic) })
}

#[agent(consumes(Brief, all(Article)), publishes(Issue))]
async fn printer(brief: &Brief, articles: Vec<Article>) -> Issue {
    let mut contents: Vec<_> = articles.into_iter().map(|article| article.title).collect();
    contents.sort();
    Issue { assigned: brief.topics.len(), contents }
}

#[workflow(inputs(Brief), agents(editor, journalist, printer), outputs(Issue))]
struct Magazine;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let flock = Magazine::builder().component(Console::new()).build().await?;
    let brief = Brief { topics: ["tides", "gossip", "bees", "maps"].map(String::from).into() };
    let issue: Issue = flock.call(brief).await?;
    // The console has printed everything by then.
    flock.shutdown().await?;

    println!("{} of {} topics: {}", issue.contents.len(), issue.assigned, issue.contents.join(", "));
    assert_eq!(issue.contents, ["All about bees", "All about maps", "All about tides"]);
    Ok(())
}
