//! A shard's activities on the store: it collects its outbox messages, and commits what has come of them.

use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::messages::{Command, CommandPage, Expiry, ShardUpdate};
use super::payload::InlineOrRef;
use super::routing::GRACE;
use super::{Node, by_key, from_json, kind, of_kinds, texts, to_json};
use crate::base::clock::Time;
use crate::store::durable::rows;
use crate::store::shared::{Edit, Entry, Search};
use crate::{Error, Expired, Result};

const PAGE: usize = 500;
/// A shard that has collected an outbox message needs another signal only if somebody has terminated its workflow.
const AFTER_COLLECTING: Duration = Duration::from_secs(3600);
const AFTER_SWEEPING: Duration = Duration::from_secs(15);

fn outbox_messages_of(shard: &str) -> Search {
    Search { owners: texts([shard]), ..of_kinds(&[kind::OUTBOX]) }
}

impl Node {
    /// The outbox messages of a shard after `cursor`. They stay in the store until the shard commits.
    pub async fn collect(&self, shard: &str, cursor: i64) -> Result<InlineOrRef<CommandPage>> {
        let postpone_to = Some(self.runtime.clock.now().after(AFTER_COLLECTING).unix_micros());
        let search = Search {
            after: Some(cursor),
            limit: Some(PAGE),
            with_data: true,
            postpone_to,
            ..outbox_messages_of(shard)
        };
        let entries = self.find(search).await?;
        let commands = entries.iter().map(|entry| from_json(&entry.data)).collect::<Result<Vec<Command>>>()?;
        let cascades: HashSet<_> = commands.iter().flat_map(Command::cascades).collect();
        let mut cancelled = Vec::from_iter(self.store().cancelled_among(cascades).await?);
        cancelled.sort_unstable();
        let (cursor, has_more) = (entries.last().map_or(cursor, |entry| entry.position), entries.len() == PAGE);
        self.wrap(shard, CommandPage { commands, cursor, cancelled, has_more, has_members: true }, false).await
    }

    /// It does nothing the second time, even if a later commit came between.
    pub async fn commit(&self, shard: &str, commit: InlineOrRef<ShardUpdate>) -> Result<()> {
        let Some(commit) = self.unwrap(commit).await? else { return Ok(()) };
        let (edit, shard_key) = (self.edit_of(shard, &commit).await?, format!("site/{shard}"));
        let turn = self.turn().await?;
        let is_new = match self.find(by_key(&shard_key)).await?.pop() {
            Some(last) => from_json::<(i64, u64)>(&last.data)? < commit.number,
            None => self.has(Search { up_to: Some(commit.number.0), ..outbox_messages_of(shard) }).await?,
        };
        self.write(turn, if is_new { edit } else { Edit::default() }).await
    }

    async fn edit_of(&self, shard: &str, commit: &ShardUpdate) -> Result<Edit> {
        let entry = |kind: &str, key: String, data: String| Entry {
            key,
            kind: kind.to_owned(),
            owner: shard.to_owned(),
            data,
            ..Entry::default()
        };
        let (mut edit, mut gone) = (Edit::default(), vec![format!("site/{shard}"), format!("batch/{shard}")]);
        if !commit.is_empty {
            let due = commit.deadline.map_or(i64::MAX, Time::unix_micros);
            edit.put.push(Entry { due, ..entry(kind::SHARD, gone[0].clone(), to_json(&commit.number)?) });
        }
        edit.put.extend(commit.batch_rank.map(|rank| entry(kind::BATCH, gone[1].clone(), rank.to_string())));
        for (kind, view) in &commit.views {
            let key = format!("view/{shard}/{}", view.cascade);
            match kind {
                Some(kind) => {
                    edit.put.push(Entry { cascades: texts([&view.cascade]), ..entry(kind, key, to_json(view)?) })
                }
                None => gone.push(key),
            }
        }
        for (shard, command) in &commit.outgoing {
            edit.put.push(self.outbox_message(shard, command)?);
        }
        edit.remove.push(Search { keys: gone, ..Search::default() });
        edit.remove.push(Search { up_to: Some(commit.number.0), ..outbox_messages_of(shard) });
        edit.remove
            .extend((!commit.has_runs).then(|| Search { kinds: texts([kind::BLOB]), ..outbox_messages_of(shard) }));

        for cancel_effects in &commit.cancel_effects {
            self.record_cancel_effects(cancel_effects.clone().into(), &mut edit).await?;
        }
        let artifacts = self.store().by_ids(&Vec::from_iter(commit.expired.iter().map(|Expiry(_, id, ..)| id))).await?;
        let artifacts: HashMap<_, _> = artifacts.iter().map(|artifact| (artifact.id(), artifact)).collect();
        for Expiry(gate, id, reason, at, candidates) in &commit.expired {
            let Some(artifact) = artifacts.get(id) else { continue };
            let agent = self.runtime.agents[self.runtime.plan.gates[*gate].agent].name().clone();
            let expired = Expired::new(agent, artifact, *reason, candidates.clone(), *at);
            rows::push_expiry(&expired, &mut edit.records).map_err(|error| Error::Store(error.into()))?;
        }
        Ok(edit)
    }

    /// Signals the shards whose outbox messages have lain too long: their sender died, or could not reach Temporal.
    pub(super) async fn sweep(self) {
        loop {
            let now = self.runtime.clock.now();
            let (due_by, postpone_to) = (Some(now.unix_micros()), Some(now.after(AFTER_SWEEPING).unix_micros()));
            match self.find(Search { due_by, postpone_to, limit: Some(PAGE), ..of_kinds(&[kind::OUTBOX]) }).await {
                Ok(outbox_messages) => {
                    self.signal(outbox_messages.into_iter().map(|outbox_message| outbox_message.owner).collect()).await
                }
                Err(error) => tracing::error!(%error, "cannot look for work that Temporal has not been told of"),
            }
            tokio::time::sleep(GRACE / 2).await;
        }
    }
}
