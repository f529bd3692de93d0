//! Topics: a writer that never waits, actors that fail alone, and a cheap check in front of the model.
//!
//! It uses the model in `DEFAULT_MODEL` if there is one, and otherwise makes its answers up.

use flock::prelude::*;
use flock::testing::Invented;

#[flock_type]
struct Entry {
    text: String,
}

#[flock_type]
struct Complaint {
    /// What the customer wants changed, in one sentence.
    summary: String,
    is_outage: bool,
}

#[flock_type]
struct Archived {
    topic: String,
}

/// Far cheaper than a model, and most entries stop here.
fn sounds_unhappy(entry: &Entry) -> bool {
    ["broken", "slow", "refund"].iter().any(|word| entry.text.to_lowercase().contains(word))
}

/// Summarise the customer's complaint.
#[agent(
    consumes(Entry, watch("observation:slack.*", "observation:mail"), where = sounds_unhappy),
    publishes(Complaint, topic = |it| if it.is_outage { "complaint:outage" } else { "complaint:other" })
)]
struct Analyst;

#[agent(consumes(Entry, watch("observation:**")), publishes(Archived))]
async fn archivist(entry: Artifact<Entry>) -> Archived {
    Archived { topic: entry.topic().unwrap_or_default().to_owned() }
}

#[agent(consumes(Complaint, watch("complaint:*")))]
async fn pager(_complaint: &Complaint) -> Result<(), &'static str> {
    Err("the pager is out of order")
}

#[workflow(inputs(Entry), agents(Analyst, archivist, pager), outputs(Complaint, Archived))]
struct Monitor;

#[tokio::main]
pub(crate) async fn main() -> flock::Result<()> {
    let builder = Monitor::builder().engine(Invented::new(0));
    #[cfg(all(feature = "llm", not(test)))]
    let builder = if std::env::var_os("DEFAULT_MODEL").is_some() { builder.engine(Llm::from_env()) } else { builder };
    let flock = builder.build().await?;

    for (topic, text) in [
        ("observation:slack.message", "Thanks, the new export is great."),
        ("observation:slack.message", "Search has been broken since this morning."),
        ("observation:mail", "When is the next release?"),
        ("heartbeat", "The nightly job was slow."),
    ] {
        // This returns once the entry is on the blackboard, whatever the agents then do.
        flock.publish(Entry { text: text.to_owned() }).topic(topic).await?;
    }

    let report = flock.run_until_idle().await.unwrap_or_else(|failed| failed.report().clone());
    let (complaints, archived) = (flock.get_by_type::<Complaint>().await?, flock.get_by_type::<Archived>().await?);
    complaints.iter().for_each(|it| println!("{}: {}", it.topic().unwrap_or_default(), it.summary));
    archived.iter().for_each(|it| println!("archived {}", it.topic));
    report.failures().iter().for_each(|failure| println!("{failure}"));
    assert_eq!((complaints.len(), archived.len(), report.failures().len()), (1, 3, 1));
    Ok(())
}
