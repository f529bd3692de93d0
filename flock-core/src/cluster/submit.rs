//! What a program asks of the shards: publish, retry, flush.

use super::messages::{Command, RunJob, anonymous};
use super::routing::{Sorted, shard_of};
use super::{Node, by_key, kind, of_kinds, texts};
use crate::board::{Start, next_to_flush};
use crate::store::durable::rows::{self, FAILED, SUCCEEDED};
use crate::store::shared::{Edit, RECEIPT, Search};
use crate::store::{Change, ChangeKind, Filter, Receipt, Row, Table};
use crate::{AnyArtifact, CorrelationId, Error, Result, RunId};

impl Node {
    pub(super) async fn submit(&self, changes: &[Change]) -> Result<Vec<Receipt>> {
        if changes.iter().any(|change| matches!(change.kind, ChangeKind::Import(_))) {
            return Err(Error::Unsupported("import through a flock that is not on Temporal".to_owned()));
        }
        let to_rows = |change: &Change| rows::of_artifacts(change.artifacts());
        let new_rows = changes.iter().map(to_rows).collect::<Result<Vec<_>, _>>();
        let new_rows = new_rows.map_err(|error| Error::Store(error.into()))?;

        let (turn, mut edit) = (self.turn().await?, Edit::default());
        if !self.has(by_key(&self.ways_key())).await? {
            let why = format!("a flock with other wiring has taken over the task queue `{}`", self.queue);
            self.halt(why.clone());
            return Err(Error::Halted(why));
        }
        let receipts = self.store().receipts(changes).await?;
        let waking = changes.iter().filter_map(Change::turn).map(|publish| publish.correlation_id().clone());
        let mut awake = self.find_for(waking.collect(), &of_kinds(&[kind::OUTBOX, kind::BUSY])).await?.with_entries();
        for ((change, new_rows), receipt) in changes.iter().zip(new_rows).zip(&receipts) {
            if !matches!(receipt, Receipt::Committed) {
                continue;
            }
            edit.artifacts.extend(new_rows);
            if let Some(publish) = change.turn().filter(|publish| awake.insert(publish.correlation_id().clone())) {
                edit.records.push(rows::of_turn(publish).map_err(|error| Error::Store(error.into()))?);
            }
            rows::push_withheld(&change.withheld, &mut edit.records).map_err(|error| Error::Store(error.into()))?;
            let mut sorted = Sorted::new();
            for arrival in &change.arrivals {
                self.sort(arrival, &self.founded(arrival).await?, &mut sorted);
            }
            let at = change.artifacts().next().map(|artifact| artifact.header().created_at);
            edit.put.extend(self.outbox_messages(at.unwrap_or_default(), sorted)?);
            if let ChangeKind::Retry(start, _) = &change.kind {
                self.retry(start, &mut edit).await?;
            }
        }
        self.write(turn, edit).await.map(|()| receipts)
    }

    /// Adds nothing if another process has been quicker.
    async fn retry(&self, start: &Start<AnyArtifact>, edit: &mut Edit) -> Result<()> {
        let inputs = start.inputs.iter().map(|input| (input.id().clone(), None)).collect();
        let mut job = RunJob {
            gate: start.gate,
            inputs,
            lineage: anonymous(&start.lineage),
            forced_failure: None,
            is_reentry: false,
            round: 0,
        };
        let (agent, cascade) = (self.runtime.agents[start.agent].name(), &start.lineage.cascade);
        let ids = texts([RunId::derive(agent, &Vec::from_iter(job.ids().cloned()))]);
        let filter = Filter { ids, cascades: texts([cascade]), kinds: texts([FAILED, SUCCEEDED]), ..Filter::default() };
        let ended = self.store().select(Table::Records, filter).await?;
        job.round = ended.len();
        let id = format!("retry/{}", self.receipt_of(&job));
        let is_asked = !self.receipts(vec![id.clone()]).await?.is_empty() || edit.records.iter().any(|it| it.id == id);
        if !is_asked && ended.iter().all(|row| row.kind == FAILED) {
            edit.records.push(Row { id, ..self.record(RECEIPT, cascade)? });
            edit.put.push(self.outbox_message(&shard_of(cascade), &Command::Retry(job))?);
        }
        Ok(())
    }

    pub(super) fn record(&self, kind: &str, cascade: &CorrelationId) -> Result<Row> {
        rows::record(kind, cascade, self.runtime.clock.now(), &()).map_err(|error| Error::Store(error.into()))
    }

    /// Has the shards with the partial batches that are next start them. False if there are none.
    pub(super) async fn flush(&self) -> Result<bool> {
        let batches = self.find(Search { with_data: true, ..of_kinds(&[kind::BATCH]) }).await?;
        let next = next_to_flush(batches, |entry| entry.data.parse().unwrap_or_default());
        if next.is_empty() {
            return Ok(false);
        }
        let put = next.iter().map(|entry| self.outbox_message(&entry.owner, &Command::Flush)).collect::<Result<_>>()?;
        self.write(self.turn().await?, Edit { put, ..Edit::default() }).await?;
        Ok(true)
    }
}
