//! Turns a group of changes into one batch.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::read::texts;
use super::rows::{self, CANCELLED};
use super::{Durable, GateName, Pending};
use crate::base::clock::Time;
use crate::board::{Arrival, GateId, MatchOutcome};
use crate::data::lineage::Lineage;
use crate::store::{Batch, Change, ChangeKind, Filter, Receipt, Table, Work};
use crate::{AnyArtifact, BoxError, CorrelationId};

#[derive(Default)]
pub(super) struct Writing {
    /// How many inputs each gate with a count window has accepted.
    counts: HashMap<GateId, u64>,
    /// The last write, if it failed.
    in_doubt: Option<Prepared>,
}

struct Prepared {
    number: i64,
    receipts: Vec<Receipt>,
    counts: HashMap<GateId, u64>,
}

impl Writing {
    pub(super) fn restore_counts(&mut self, gates: &[GateName], pending: &[(String, Pending)]) {
        for (key, count) in
            pending.iter().filter_map(|(key, it)| if let Pending::Count(n) = it { Some((key, *n)) } else { None })
        {
            self.counts.extend(gates.iter().position(|gate| gate.count_key() == *key).map(|gate| (gate, count)));
        }
    }

    fn landed(&mut self) -> Option<Vec<Receipt>> {
        let Prepared { receipts, counts, .. } = self.in_doubt.take()?;
        self.counts = counts;
        Some(receipts)
    }
}

impl Durable {
    /// All or none. After an error, only [`settle`](Self::settle) can tell which.
    pub(crate) async fn commit(&self, changes: &[Change], now: Time) -> Result<Vec<Receipt>, BoxError> {
        let mut writing = self.writing.lock().await;
        let (receipts, mut counts) = (self.receipts(changes).await?, writing.counts.clone());
        let committed = changes.iter().zip(&receipts).filter(|(_, receipt)| matches!(receipt, Receipt::Committed));
        let batch = self.batch(committed.map(|(change, _)| change), &mut counts, now)?;
        if batch == (Batch { number: batch.number, ..Batch::default() }) {
            return Ok(receipts);
        }
        writing.in_doubt = Some(Prepared { number: batch.number, receipts, counts });
        self.backend.write(batch).await?;
        Ok(writing.landed().unwrap_or_default())
    }

    /// The receipts of the commit that failed, if it has landed all the same.
    pub(crate) async fn settle(&self) -> Result<Option<Vec<Receipt>>, BoxError> {
        let mut writing = self.writing.lock().await;
        if let Some(Prepared { number, .. }) = writing.in_doubt
            && self.backend.last_batch().await? != number
        {
            writing.in_doubt = None;
        }
        Ok(writing.landed())
    }

    pub(crate) async fn receipts(&self, changes: &[Change]) -> crate::Result<Vec<Receipt>> {
        let ids: Vec<_> = changes.iter().filter_map(Change::chosen_id).collect();
        let mut known: HashMap<_, _> = self.by_ids(&ids).await?.into_iter().map(|it| (it.id().clone(), it)).collect();
        let cascades = changes.iter().filter_map(Change::chosen_lineage).flat_map(Lineage::cascades).collect();
        let mut cancelled = self.cancelled_among(cascades).await?;
        let mut firsts = self.firsts_of(changes.iter().filter_map(Change::claimed_cascade).collect()).await?;
        let receipt = |change: &Change| {
            if let Some(existing) = change.chosen_id().and_then(|id| known.get(id)) {
                return Receipt::Duplicate(existing.clone());
            }
            let first = change.claimed_cascade().and_then(|cascade| firsts.get(cascade)?.as_ref());
            if first.is_some_and(|first| change.has_lost_cascade_to(first)) {
                return Receipt::Taken;
            }
            if change.is_cancelled(|id| cancelled.contains(id)) {
                return Receipt::Cancelled;
            }
            known.extend(change.chosen_id().cloned().zip(change.artifacts().next().cloned()));
            for artifact in change.artifacts() {
                if let Some(first) = firsts.get_mut(artifact.correlation_id()) {
                    first.get_or_insert_with(|| artifact.clone());
                }
            }
            match &change.kind {
                ChangeKind::Cancel(id) => _ = cancelled.insert(id.clone()),
                ChangeKind::CancelEffects(cancel_effects) => cancelled.extend(cancel_effects.cancelled.iter().cloned()),
                _ => {}
            }
            Receipt::Committed
        };
        Ok(changes.iter().map(receipt).collect())
    }

    /// The first artifact of each, if it has one by now. They had none a moment ago, so there are few rows to read.
    async fn firsts_of(
        &self,
        cascades: HashSet<&CorrelationId>,
    ) -> crate::Result<HashMap<CorrelationId, Option<AnyArtifact>>> {
        let mut firsts: HashMap<_, _> = cascades.iter().map(|id| ((*id).clone(), None)).collect();
        let found = self.select_in(cascades, Table::Artifacts, Filter { own_board: true, ..Filter::default() }).await?;
        for artifact in self.load_artifacts(found).await? {
            firsts.entry(artifact.correlation_id().clone()).or_default().get_or_insert(artifact);
        }
        Ok(firsts)
    }

    /// On this board.
    pub(crate) async fn cancelled_among(
        &self,
        cascades: HashSet<&CorrelationId>,
    ) -> crate::Result<HashSet<CorrelationId>> {
        let filter = Filter { kinds: texts([CANCELLED]), own_board: true, ..Filter::default() };
        Ok(self.select_in(cascades, Table::Records, filter).await?.into_iter().map(|row| row.cascade.into()).collect())
    }

    fn batch<'a>(
        &self,
        changes: impl Iterator<Item = &'a Change>,
        counts: &mut HashMap<GateId, u64>,
        now: Time,
    ) -> serde_json::Result<Batch> {
        let (mut batch, mut work) =
            (Batch { number: crate::base::id::random() as i64, ..Batch::default() }, BTreeMap::new());
        let mut woken = HashSet::default();
        for change in changes {
            batch.artifacts.extend(rows::of_artifacts(change.artifacts())?);
            // The board has heard of none of this group, so only the first into a cascade finds it at rest.
            let turn = change.turn().filter(|publish| woken.insert(publish.correlation_id()));
            batch.records.extend(turn.map(rows::of_turn).transpose()?);
            rows::push_withheld(&change.withheld, &mut batch.records)?;
            for arrival in &change.arrivals {
                self.add_inputs(arrival, counts, &mut work);
            }
            change
                .decided_subject
                .iter()
                .for_each(|decided_subject| self.add_inputs(&decided_subject.arrival, counts, &mut work));
            work.extend(change.work.iter().cloned());
            match &change.kind {
                ChangeKind::Finish(_, run) => {
                    rows::push_run(run, &mut batch.records)?;
                    rows::push_stand_ins(run, change.artifacts(), &mut batch.records)?;
                }
                ChangeKind::CancelEffects(cancel_effects) => {
                    rows::push_cancel_effects(cancel_effects, now, &mut batch.records)?
                }
                ChangeKind::Import(runs) => runs.iter().try_for_each(|run| rows::push_run(run, &mut batch.records))?,
                ChangeKind::Expire(expired) => rows::push_expiry(expired, &mut batch.records)?,
                ChangeKind::Cancel(id) => batch.records.push(rows::record(CANCELLED, id, now, &())?),
                ChangeKind::Publish(_) | ChangeKind::Claim(_) | ChangeKind::Retry(..) | ChangeKind::Bookkeeping => {}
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

    fn add_inputs(
        &self,
        Arrival { artifact, plain, matches, .. }: &Arrival<AnyArtifact>,
        counts: &mut HashMap<GateId, u64>,
        work: &mut BTreeMap<String, Option<Pending>>,
    ) {
        for gate_match in matches {
            let (gate, faulted) =
                (&self.gates[gate_match.gate], matches!(gate_match.outcome(), MatchOutcome::Faulted(_)));
            let ordinal = self.plan.advances_count_window(gate_match).then(|| {
                let count = *counts.entry(gate_match.gate).and_modify(|count| *count += 1).or_insert(1);
                work.insert(gate.count_key(), Some(Pending::Count(count)));
                count
            });
            let input = Pending::Input {
                artifact: artifact.id().clone(),
                agent: gate.agent.clone(),
                gate: gate.shape.clone(),
                cascades: artifact.header().lineage.cascades().cloned().collect(),
                plain: *plain,
                faulted,
                company: gate_match.company,
                ordinal,
            };
            work.insert(gate.input_key(artifact.id()), Some(input));
        }
    }
}
