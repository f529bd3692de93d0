//! Commits a group of changes as one batch of rows.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::journal::OpenQuestion;
use super::read::to_strings;
use super::rows::{self, CANCELLED};
use super::{DurableStore, GateName, PendingWork};
use crate::base::clock::Time;
use crate::board::{Arrival, GateId, MatchOutcome};
use crate::data::lineage::Lineage;
use crate::store::{Batch, Change, ChangeKind, Filter, Receipt, Table, Work};
use crate::{AnyArtifact, BoxError, CorrelationId};

/// What the leader carries from one commit to the next.
#[derive(Default)]
pub(super) struct WriteState {
    /// How many inputs each gate with a count window has accepted.
    counts: HashMap<GateId, u64>,
    /// The last write, unless it is known to have been committed or lost.
    in_doubt: Option<InDoubtWrite>,
}

/// A write that was sent to the backend, with what takes effect if it turns out to be committed.
struct InDoubtWrite {
    batch_number: i64,
    receipts: Vec<Receipt>,
    counts: HashMap<GateId, u64>,
}

impl WriteState {
    pub(super) fn restore_counts(&mut self, gates: &[GateName], pending: &[(String, PendingWork)]) {
        for (key, work) in pending {
            if let PendingWork::Count(count) = work
                && let Some(gate) = gates.iter().position(|gate| gate.count_key() == *key)
            {
                self.counts.insert(gate, *count);
            }
        }
    }

    /// Takes the write in doubt as committed, if there is one, and returns its receipts.
    fn confirm_write(&mut self) -> Option<Vec<Receipt>> {
        let InDoubtWrite { receipts, counts, .. } = self.in_doubt.take()?;
        self.counts = counts;
        Some(receipts)
    }
}

impl DurableStore {
    /// Commits the changes atomically, and returns a receipt for each. After an error the commit is in doubt, and only
    /// [`resolve_in_doubt`](Self::resolve_in_doubt) can tell whether it happened.
    pub(crate) async fn commit(&self, changes: &[Change], now: Time) -> Result<Vec<Receipt>, BoxError> {
        let mut state = self.write_state.lock().await;
        let receipts = self.receipts(changes).await?;
        let mut counts = state.counts.clone();
        let accepted = changes.iter().zip(&receipts).filter(|(_, receipt)| matches!(receipt, Receipt::Committed));
        let batch = self.build_batch(accepted.map(|(change, _)| change), &mut counts, now)?;
        let is_empty = batch == Batch { number: batch.number, ..Batch::default() };
        if is_empty {
            return Ok(receipts);
        }
        state.in_doubt = Some(InDoubtWrite { batch_number: batch.number, receipts, counts });
        self.backend.write(batch).await?;
        Ok(state.confirm_write().unwrap_or_default())
    }

    /// Asks the backend whether the commit that failed has happened anyway, and if so returns its receipts.
    pub(crate) async fn resolve_in_doubt(&self) -> Result<Option<Vec<Receipt>>, BoxError> {
        let mut state = self.write_state.lock().await;
        if let Some(InDoubtWrite { batch_number, .. }) = state.in_doubt
            && self.backend.last_batch().await? != batch_number
        {
            state.in_doubt = None;
        }
        Ok(state.confirm_write())
    }

    /// Decides the receipt of each change, as if the changes before it were committed already. It writes nothing.
    pub(crate) async fn receipts(&self, changes: &[Change]) -> crate::Result<Vec<Receipt>> {
        let ids: Vec<_> = changes.iter().filter_map(Change::chosen_id).collect();
        let mut existing_by_id: HashMap<_, _> =
            self.artifacts_by_ids(&ids).await?.into_iter().map(|artifact| (artifact.id().clone(), artifact)).collect();
        let cascades = changes.iter().filter_map(Change::continued_lineage).flat_map(Lineage::cascades).collect();
        let mut cancelled = self.cancelled_among(cascades).await?;
        let mut first_artifacts =
            self.first_artifacts(changes.iter().filter_map(Change::cascade_to_begin).collect()).await?;
        let receipt = |change: &Change| {
            if let Some(existing) = change.chosen_id().and_then(|id| existing_by_id.get(id)) {
                return Receipt::Duplicate(existing.clone());
            }
            let first = change.cascade_to_begin().and_then(|cascade| first_artifacts.get(cascade)?.as_ref());
            if first.is_some_and(|first| change.has_lost_cascade_to(first)) {
                return Receipt::CascadeTaken;
            }
            if change.is_cancelled(|id| cancelled.contains(id)) {
                return Receipt::Cancelled;
            }

            // The change is accepted, so the later ones must see its effects.
            if let Some(id) = change.chosen_id()
                && let Some(artifact) = change.artifacts().next()
            {
                existing_by_id.insert(id.clone(), artifact.clone());
            }
            for artifact in change.artifacts() {
                if let Some(first) = first_artifacts.get_mut(artifact.correlation_id()) {
                    first.get_or_insert_with(|| artifact.clone());
                }
            }
            match &change.kind {
                ChangeKind::Cancel(id) | ChangeKind::Abandon(id) => _ = cancelled.insert(id.clone()),
                ChangeKind::CancelEffects(effects) => cancelled.extend(effects.cancelled.iter().cloned()),
                _ => {}
            }
            Receipt::Committed
        };
        Ok(changes.iter().map(receipt).collect())
    }

    /// The first artifact of each cascade, if it has one by now. The cascades were empty a moment ago, so there are few
    /// rows to read.
    async fn first_artifacts(
        &self,
        cascades: HashSet<&CorrelationId>,
    ) -> crate::Result<HashMap<CorrelationId, Option<AnyArtifact>>> {
        let mut first_artifacts: HashMap<_, _> = cascades.iter().map(|id| ((*id).clone(), None)).collect();
        let filter = Filter { own_board: true, ..Filter::default() };
        let found = self.select_in_cascades(cascades, Table::Artifacts, filter).await?;
        for artifact in self.load_artifacts(found).await? {
            first_artifacts.entry(artifact.correlation_id().clone()).or_default().get_or_insert(artifact);
        }
        Ok(first_artifacts)
    }

    /// Which of `cascades` are cancelled on this board.
    pub(crate) async fn cancelled_among(
        &self,
        cascades: HashSet<&CorrelationId>,
    ) -> crate::Result<HashSet<CorrelationId>> {
        let filter = Filter { kinds: to_strings([CANCELLED]), own_board: true, ..Filter::default() };
        let found = self.select_in_cascades(cascades, Table::Records, filter).await?;
        Ok(found.into_iter().map(|row| row.cascade.into()).collect())
    }

    fn build_batch<'a>(
        &self,
        changes: impl Iterator<Item = &'a Change>,
        counts: &mut HashMap<GateId, u64>,
        now: Time,
    ) -> serde_json::Result<Batch> {
        let mut batch = Batch { number: crate::base::id::random() as i64, ..Batch::default() };
        // The last change to a key wins. `None` removes the work.
        let mut work = BTreeMap::new();
        let mut cascades_with_turn = HashSet::default();
        for change in changes {
            batch.artifacts.extend(rows::from_artifacts(change.artifacts())?);
            // The board has seen none of these changes yet, so only the first publish into a cascade begins a turn.
            if let Some(publish) = change.turn_start()
                && cascades_with_turn.insert(publish.correlation_id())
            {
                batch.records.push(rows::from_turn(publish)?);
            }
            rows::push_withheld(&change.withheld, &mut batch.records)?;
            for arrival in &change.arrivals {
                self.add_pending_inputs(arrival, counts, &mut work);
            }
            if let Some(subject) = &change.decided_subject {
                self.add_pending_inputs(&subject.arrival, counts, &mut work);
                for unsure in &subject.unsure {
                    work.insert(OpenQuestion::key(&unsure.id), Some(PendingWork::Question(unsure.clone())));
                }
            }
            work.extend(change.pending_edits.iter().cloned());
            match &change.kind {
                ChangeKind::Finish(_, run) => {
                    rows::push_run(run, &mut batch.records)?;
                    rows::push_stand_ins(&run.lineage, run.finished_at, change.artifacts(), &mut batch.records)?;
                }
                ChangeKind::Abort(_, run) => rows::push_aborted_run(run, &mut batch.records)?,
                ChangeKind::Suspend(suspension) => {
                    rows::push_stand_ins(&suspension.owner.lineage, now, change.artifacts(), &mut batch.records)?;
                }
                ChangeKind::CancelEffects(effects) => rows::push_cancel_effects(effects, now, &mut batch.records)?,
                ChangeKind::Import(runs) => {
                    for run in runs {
                        rows::push_run(run, &mut batch.records)?;
                    }
                }
                ChangeKind::Expire(expired) => rows::push_expiry(expired, &mut batch.records)?,
                ChangeKind::Lose(loss) => batch.records.push(self.loss_to_row(loss, now)?),
                ChangeKind::Cancel(id) | ChangeKind::Abandon(id) => {
                    batch.records.push(rows::record(CANCELLED, id, now, &())?)
                }
                ChangeKind::Delivered(delivered) => batch.records.push(delivered.to_row(now)?),
                ChangeKind::Publish(_)
                | ChangeKind::Claim(_)
                | ChangeKind::Retry(..)
                | ChangeKind::Journal(_)
                | ChangeKind::Return(_)
                | ChangeKind::Close(_)
                | ChangeKind::Bookkeeping => {}
            }
        }
        for (key, pending) in work {
            match pending {
                Some(pending) => batch.new_work.push(Work { key, data: serde_json::to_string(&pending)? }),
                None => batch.done_work.push(key),
            }
        }
        Ok(batch)
    }

    /// Adds a [`PendingWork::Input`] for each gate that `arrival` has matched, and advances count windows.
    fn add_pending_inputs(
        &self,
        arrival: &Arrival<AnyArtifact>,
        counts: &mut HashMap<GateId, u64>,
        work: &mut BTreeMap<String, Option<PendingWork>>,
    ) {
        let artifact = &arrival.artifact;
        for gate_match in &arrival.matches {
            let gate = &self.gate_names[gate_match.gate];
            let faulted = matches!(gate_match.outcome(), MatchOutcome::Faulted(_));
            let mut ordinal = None;
            // A rerun has a window of its own, and so has a call.
            let has_own_window = artifact.correlation_id().is_rerun() || artifact.is_inner();
            if self.plan.advances_count_window(gate_match) && !has_own_window {
                let count = *counts.entry(gate_match.gate).and_modify(|count| *count += 1).or_insert(1);
                work.insert(gate.count_key(), Some(PendingWork::Count(count)));
                ordinal = Some(count);
            }
            let input = PendingWork::Input {
                artifact: artifact.id().clone(),
                agent: gate.agent.clone(),
                gate: gate.shape.clone(),
                cascades: artifact.header().lineage.cascades().cloned().collect(),
                uncorrelated: arrival.is_uncorrelated,
                faulted,
                publish_routes: gate_match.publish_routes,
                ordinal,
            };
            work.insert(gate.input_key(artifact.id()), Some(input));
        }
    }
}
