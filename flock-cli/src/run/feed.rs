//! Gives the records to the flock, or prints what the store has of them.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use flock_core::unstable::input::Record;
use flock_core::unstable::operating::{Ledger, PastProblem};
use flock_core::unstable::{Access, Submission};
use flock_core::{ArtifactId, BoxError, CorrelationId, Result};
use tokio::time::timeout;
use uuid::Uuid;

use super::memory::MemoryLimit;
use super::monitor::Monitor;
use super::parse::{Parser, Publish};
use super::source::Source;
use crate::reuse::{CHUNK, Recall, Reuse, Step};
use crate::terminal::tell;

const SPOILT: &str = "its stored output also comes of a record that has left the input, or of another definition or \
                      model; it cannot be made again, since this input did not begin the cascade";

pub(super) struct Feed<'a> {
    pub(super) access: &'a Access,
    pub(super) monitor: &'a Monitor,
    pub(super) memory: &'a MemoryLimit,
}

/// A record, with the id and the cascade that it is to have.
type Placed = (Publish, ArtifactId, Option<CorrelationId>);

impl Feed<'_> {
    pub(super) async fn all(
        &self,
        mut source: Source,
        mut parser: Parser,
        mut reuse: Option<Reuse>,
    ) -> Result<(), BoxError> {
        if let Some(reuse) = &mut reuse {
            self.recall(&reuse.ledger, std::mem::take(&mut reuse.recall)).await?;
        }
        let mut published = 0;
        loop {
            let records = source.next().await;
            if records.is_empty() {
                break;
            }
            let first = self.monitor.0.records.fetch_add(records.len(), Relaxed);
            let mut publishes = Vec::new();
            for Record { line, json, .. } in records {
                match json.and_then(|json| parser.parse(line, json)) {
                    Ok(publish) => publishes.push(publish),
                    Err(why) => self.monitor.refuse(line, why),
                }
            }
            let placed = match &mut reuse {
                Some(reuse) => self.place_in_store(publishes, reuse).await?,
                None => publishes.into_iter().zip(first..).map(|(it, nth)| place_in_memory(it, nth)).collect(),
            };
            // A flock that has halted makes no more room.
            while timeout(Duration::from_secs(1), self.memory.wait_for_room(published)).await.is_err() {
                self.access.check_open()?;
            }
            published += self.publish(placed).await?;
        }
        source.end().map_err(|error| format!("cannot read the input: {error}"))?;
        if self.monitor.0.records.load(Relaxed) == 0 {
            tell("The input has no records.");
        }
        Ok(())
    }

    /// Gives those that have yet to be published.
    async fn place_in_store(&self, publishes: Vec<Publish>, reuse: &mut Reuse) -> Result<Vec<Placed>, BoxError> {
        let (steps, recall) = reuse.next(&publishes).await?;
        let mut placed = Vec::new();
        let mut notes = Vec::new();
        let mut reused = Vec::new();
        for (publish, step) in publishes.into_iter().zip(steps) {
            match step {
                Step::Reuse(id) => {
                    self.monitor.0.lines.add_record(id.clone(), publish.line);
                    reused.push(id);
                }
                Step::Publish { id, cascade, note } => {
                    self.monitor.0.lines.add_record(id.clone(), publish.line);
                    notes.push((id.clone(), serde_json::to_string(&note)?));
                    placed.push((publish, id, cascade));
                }
                Step::Refuse(why) => self.monitor.refuse(publish.line, why),
            }
        }
        let done_before = reused.len() - reuse.ledger.count_suspended(&reused).await?;
        self.monitor.0.known_records.fetch_add(done_before, Relaxed);
        reuse.ledger.expect_publishes(notes);
        self.recall(&reuse.ledger, recall).await?;
        Ok(placed)
    }

    /// Gives how many were taken.
    async fn publish(&self, placed: Vec<Placed>) -> Result<usize> {
        let mut lines = Vec::new();
        let mut submissions = Vec::new();
        for (Publish { line, info, payload, reply_to, tags, topic, .. }, id, correlation_id) in placed {
            if correlation_id.is_some() || reply_to.is_some() {
                self.memory.note_that_past_is_read();
            }
            let reply_to = reply_to.map(ArtifactId::from);
            let submission =
                Submission { id: Some(id), correlation_id, reply_to, tags, topic, ..Submission::default() };
            lines.push(line);
            submissions.push((info, payload, submission));
        }
        let mut taken = 0;
        for (line, outcome) in lines.into_iter().zip(self.access.publish_all(submissions).await?) {
            match outcome {
                Ok(_) => taken += 1,
                Err(error) => self.monitor.refuse(line, error),
            }
        }
        Ok(taken)
    }

    /// Tells again what earlier processes made of the records, so that the output of this one is whole. What has no
    /// line came of other records.
    async fn recall(&self, ledger: &Ledger, Recall { cascades, spoilt }: Recall) -> Result<()> {
        let flock = self.access.flock();
        let lines = &self.monitor.0.lines;
        for chunk in cascades.chunks(CHUNK) {
            let ids = Vec::from_iter(chunk.iter().map(|(id, _)| id.clone()));
            let mut pages = ledger.artifacts_in(&ids);
            while let page @ [_, ..] = &pages.next().await?[..] {
                for artifact in page {
                    match lines.of(flock, artifact).await.filter(|_| self.monitor.is_output(artifact)) {
                        None => {}
                        line if spoilt.contains(artifact.id()) => {
                            self.monitor.complain(line, artifact.correlation_id(), SPOILT);
                        }
                        line => self.monitor.print(artifact, line).await,
                    }
                }
            }
            for problem in ledger.problems_in(&ids).await? {
                let line = match &problem {
                    PastProblem::Failed(failure) => lines.of_first(flock, failure.inputs()).await,
                    PastProblem::Unused(_, id, _) => lines.of_first(flock, std::slice::from_ref(id)).await,
                    PastProblem::Cancelled(cascade) => chunk.iter().find(|(id, _)| id == cascade).and_then(|it| it.1),
                };
                match problem {
                    _ if line.is_none() => {}
                    PastProblem::Failed(failure) => self.monitor.note_failure(flock, &failure).await,
                    PastProblem::Unused(cascade, _, sentence) => self.monitor.complain(line, &cascade, sentence),
                    PastProblem::Cancelled(cascade) => self.monitor.complain(line, &cascade, "it was cancelled"),
                }
            }
        }
        Ok(())
    }
}

/// The id tells the line. It depends on the content too, since the ids of runs follow from it and serve as idempotency
/// keys.
fn place_in_memory(publish: Publish, nth: usize) -> Placed {
    let text = format!("{nth} {} {}", publish.info.name(), publish.payload);
    let id = format!("line-{}-{}", publish.line, Uuid::new_v5(&Uuid::NAMESPACE_OID, text.as_bytes()).simple());
    let cascade = publish.correlation_id.as_ref().map(CorrelationId::from);
    (publish, id.into(), cascade)
}
