//! Delivers commands to shards through a transactional outbox.
//!
//! A sender commits an outbox message and then signals the shard. The shard reads the message, and removes it with its
//! next update. If the signal is lost, the message falls due, and the sweeper signals again.

use std::time::Duration;

use foldhash::HashSet;
use futures_util::{StreamExt, TryStreamExt, stream};

use super::entries::{from_json, kind, of_kinds, to_json, to_strings};
use super::messages::{Command, CommandPage};
use super::node::{ClusterNode, TRANSPORT_TIMEOUT};
use super::payload::{InlineLimit, InlineOrRef};
use super::routing::cascade_shard;
use crate::base::id::random;
use crate::data::lineage::Lineage;
use crate::store::shared::{EntryFilter, SharedEntry};
use crate::{BoxError, Result};

const PAGE_SIZE: usize = 500;
const MAX_CONCURRENT_SIGNALS: usize = 32;
/// How long a new message may stay unread before the sweeper signals its shard.
const DUE_AFTER_SENDING: Duration = Duration::from_secs(5);
const DUE_AFTER_SWEEPING: Duration = Duration::from_secs(15);
/// A shard that has read a message needs another signal only if somebody has terminated its workflow.
const DUE_AFTER_READING: Duration = Duration::from_secs(3600);

pub(super) fn outbox_of(shard: &str) -> EntryFilter {
    EntryFilter { owners: to_strings([shard]), ..of_kinds(&[kind::OUTBOX]) }
}

impl ClusterNode {
    pub(super) fn outbox_message(&self, shard: &str, command: &Command) -> Result<SharedEntry> {
        Ok(SharedEntry {
            position: 0,
            key: format!("errand/{:x}{:x}", random(), random()),
            kind: kind::OUTBOX.to_owned(),
            owner: shard.to_owned(),
            cascades: to_strings(command.cascades()),
            due: self.runtime.clock.now().after(DUE_AFTER_SENDING).unix_micros(),
            data: to_json(command)?,
        })
    }

    /// A message for the shard of the work that has this lineage. None of its cascades settles until that has read it.
    pub(super) fn message_about(&self, lineage: &Lineage, command: &Command) -> Result<SharedEntry> {
        let message = self.outbox_message(&cascade_shard(lineage.outermost()), command)?;
        Ok(SharedEntry { cascades: to_strings(lineage.cascades()), ..message })
    }

    /// Tells shards to read their outbox messages. A failure loses nothing, because the sweeper signals again.
    pub(super) async fn signal(&self, mut shards: Vec<String>) {
        shards.sort_unstable();
        shards.dedup();
        let signal =
            async |shard: String| tokio::time::timeout(TRANSPORT_TIMEOUT, self.transport.signal(&shard)).await?;
        let signalled =
            stream::iter(shards).map(Ok::<_, BoxError>).try_for_each_concurrent(MAX_CONCURRENT_SIGNALS, signal);
        if let Err(error) = signalled.await {
            tracing::warn!(%error, "Temporal has not been told of new work, which waits in the store");
        }
    }

    /// Reads a page of a shard's outbox messages after `cursor`. They stay in the store until the shard commits.
    pub async fn read_outbox(&self, shard: &str, cursor: i64) -> Result<InlineOrRef<CommandPage>> {
        let search = EntryFilter {
            after: Some(cursor),
            limit: Some(PAGE_SIZE),
            with_data: true,
            postpone_to: Some(self.runtime.clock.now().after(DUE_AFTER_READING).unix_micros()),
            ..outbox_of(shard)
        };
        let entries = self.find(search).await?;
        let commands = entries.iter().map(|entry| from_json(&entry.data)).collect::<Result<Vec<Command>>>()?;
        let cascades: HashSet<_> = commands.iter().flat_map(Command::cascades).collect();
        let losses = self.store().losses_in(cascades.iter().copied().collect()).await?;
        let mut cancelled = Vec::from_iter(self.store().cancelled_among(cascades).await?);
        cancelled.sort_unstable();
        let page = CommandPage {
            commands,
            cursor: entries.last().map_or(cursor, |entry| entry.position),
            cancelled,
            has_more: entries.len() == PAGE_SIZE,
            is_after_format_1: true,
            has_journals: true,
            losses: Some(losses.into_iter().map(Into::into).collect()),
        };
        self.to_payload(shard, page, InlineLimit::PerTask).await
    }

    /// Keeps signalling the shards that have overdue messages, whose sender died or could not reach Temporal. It
    /// also expires questions.
    pub(super) async fn sweep_outbox(self) {
        loop {
            let now = self.runtime.clock.now();
            let overdue = EntryFilter {
                due_by: Some(now.unix_micros()),
                postpone_to: Some(now.after(DUE_AFTER_SWEEPING).unix_micros()),
                limit: Some(PAGE_SIZE),
                ..of_kinds(&[kind::OUTBOX])
            };
            match self.find(overdue).await {
                Ok(messages) => self.signal(messages.into_iter().map(|message| message.owner).collect()).await,
                Err(error) => tracing::error!(%error, "cannot look for work that Temporal has not been told of"),
            }
            if let Err(error) = self.expire_due_questions().await {
                tracing::error!(%error, "cannot expire the questions whose time is up");
            }
            tokio::time::sleep(DUE_AFTER_SENDING / 2).await;
        }
    }
}
