//! Puts a cancellation on record, with what follows for stand-ins and partners, and tells the shards and the runs.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::messages::{Command, RunResult};
use super::stand_ins::Found;
use super::{Node, kind, of_kinds};
use crate::board::{CancelEffects, StandIns};
use crate::data::lineage::Lineage;
use crate::store::durable::rows::{self, CANCELLED};
use crate::store::shared::Edit;
use crate::{CorrelationId, Error, Result};

impl Node {
    /// A shard that hears of the cascade only later learns of this when it collects that outbox message.
    pub(super) async fn cancel(&self, cascade: &CorrelationId) -> Result<bool> {
        let search = of_kinds(&kind::UNFINISHED);
        let find = || self.find_for(vec![cascade.clone()], &search);
        if cascade.with_text(|id| id.contains('\0')) || find().await?.entries.is_empty() {
            return Ok(false);
        }
        let turn = self.turn().await?;
        let found = find().await?;
        if found.entries.is_empty() {
            return self.write(turn, Edit::default()).await.map(|()| false);
        }
        let cancel_effects = self.cancel_effects(cascade, &found).await?;
        let mut edit = Edit { records: vec![self.record(CANCELLED, cascade)?], ..Edit::default() };
        self.push_cancel_effects(&cancel_effects, &mut edit)?;
        // A shard may have work of a stand-in before it has committed an entry for that, so each hears of all.
        for shard in BTreeSet::from_iter(found.entries.iter().map(|entry| &entry.owner)) {
            for ended in cancel_effects.ended() {
                edit.put.push(self.outbox_message(shard, &Command::Cancel(ended.clone()))?);
            }
        }
        self.write(turn, edit).await?;
        cancel_effects.ended().for_each(|ended| self.abort_runs_of(ended));
        Ok(true)
    }

    /// No shard has the members of a stand-in, so they are read from the store.
    async fn cancel_effects(&self, cause: &CorrelationId, found: &Found) -> Result<CancelEffects> {
        let lists = self.store().members_of(found.members_of.keys().cloned().collect()).await?;
        let mut stand_ins = StandIns::default();
        lists.iter().for_each(|(id, members)| stand_ins.insert(id, members));
        let members = lists.values().flat_map(|members| members.cascades());
        let cancelled = self.store().cancelled_among(members.chain(lists.keys()).collect()).await?;
        let unfinished = found.with_entries();
        Ok(stand_ins.cancel_effects(cause, |id| cancelled.contains(id), |id| unfinished.contains(id)))
    }

    /// A shard takes a stand-in for a cascade. If that is the cause, its record names the real one.
    pub(super) async fn record_cancel_effects(&self, mut cancel_effects: CancelEffects, edit: &mut Edit) -> Result<()> {
        let records = self.store().records_of([&cancel_effects.cause], &[CANCELLED]).await?;
        if let Some(row) = records.into_iter().find(|row| !row.id.is_empty()) {
            cancel_effects.cause = row.id.into();
        }
        self.push_cancel_effects(&cancel_effects, edit)
    }

    fn push_cancel_effects(&self, cancel_effects: &CancelEffects, edit: &mut Edit) -> Result<()> {
        let now = self.runtime.clock.now();
        rows::push_cancel_effects(cancel_effects, now, &mut edit.records).map_err(|error| Error::Store(error.into()))
    }

    /// The end of a run with this lineage, if `cancelled` stops it.
    pub(super) fn cancellation(&self, lineage: &Lineage, cancelled: &HashSet<CorrelationId>) -> Option<RunResult> {
        lineage.is_cancelled(|id| cancelled.contains(id)).then(|| {
            let cancelled = lineage.cascades().filter(|id| cancelled.contains(*id)).cloned().collect();
            RunResult { is_cancelled: true, cancelled, ..self.nothing() }
        })
    }

    pub(super) async fn why_aborted(&self, lineage: &Lineage) -> Result<RunResult> {
        let cancelled = self.store().cancelled_among(lineage.cascades().collect()).await?;
        // Only a prune can have removed the record, and then nothing of the cascade was left.
        Ok(self.cancellation(lineage, &cancelled).unwrap_or_else(|| self.nothing()))
    }

    /// Quicker than the heartbeat through which Temporal says so.
    pub(super) fn abort_runs_of(&self, cascade: &CorrelationId) {
        let running = self.running.lock();
        running
            .values()
            .flatten()
            .filter(|run| run.lineage.is_cancelled(|id| id == cascade))
            .for_each(|run| run.abort());
    }
}
