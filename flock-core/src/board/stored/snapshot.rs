//! The stored form of a whole board, between two steps.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use slotmap::SlotMap;

use super::calls::StoredCalls;
use super::cascades::{StoredCascade, StoredParked};
use super::choices::StoredChoice;
use super::outputs::StoredLoss;
use super::queue::StoredQueue;
use super::timers::{StoredBatch, StoredBatchKey, StoredCountWindow, StoredTimer, StoredTimerKey};
use super::waiting::{StoredDeferredInput, StoredScope};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::board::runs::StartedRun;
use crate::board::waiting_inputs::{GroupKey, HeldGroup, HeldInput, HeldKey};
use crate::board::{ArtifactRef, Board, GateId, Plan, RunKey, Seq, StandIns};

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredBoard<T> {
    now: Time,
    last_seq: Seq,
    cascades: HashMap<CorrelationId, StoredCascade<T>>,
    // The values of these three are written in their stored forms, by `slot_maps`.
    running: SlotMap<RunKey, StartedRun>,
    held: SlotMap<HeldKey, HeldInput<T>>,
    groups: SlotMap<GroupKey, HeldGroup>,
    #[serde(default, skip_serializing_if = "StoredCalls::is_empty")]
    calls: StoredCalls,
    pools: HashMap<(GateId, StoredScope), Vec<StoredQueue<HeldKey>>>,
    pooled: Vec<Vec<usize>>,
    #[serde(default = "HashMap::default")]
    choices: HashMap<StoredScope, BTreeMap<GateId, StoredChoice<T>>>,
    count_windows: HashMap<GateId, StoredCountWindow>,
    batches: HashMap<StoredBatchKey, StoredBatch>,
    timers: BTreeMap<StoredTimerKey, StoredTimer>,
    parked: StoredParked,
    #[serde(default)]
    losses: Vec<StoredLoss>,
    #[serde(default)]
    is_after_format_3: bool,
    #[serde(default)]
    #[serde(rename = "undecided")]
    deferred: HashMap<CorrelationId, Vec<StoredDeferredInput>>,
    #[serde(default)]
    #[serde(rename = "awaiting_runs")]
    deferred_by_run: HashMap<RunKey, Vec<(CorrelationId, StoredDeferredInput)>>,
    #[serde(default)]
    #[serde(rename = "to_decide")]
    to_resolve: Vec<CorrelationId>,
    to_recheck: VecDeque<GroupKey>,
    to_settle: Vec<CorrelationId>,
    changed: Option<BTreeSet<CorrelationId>>,
}

impl<T: Clone> From<&Board<T>> for StoredBoard<T> {
    fn from(board: &Board<T>) -> Self {
        let Board {
            // Each worker works the plan out from its own agents.
            plan: _,
            // On Temporal there are no stand-ins, since only the store has their members.
            stand_ins: _,
            // The driver takes the effects after each step.
            effects: _,
            // Each step empties this.
            to_stop: _,
            now,
            last_seq,
            cascades,
            running,
            calls,
            held,
            groups,
            pools,
            pooled,
            choices,
            count_windows,
            batches,
            timers,
            parked,
            losses,
            replays_format_3,
            deferred,
            deferred_by_run,
            to_resolve,
            to_recheck,
            to_settle,
            changed,
        } = board;
        Self {
            now: *now,
            last_seq: *last_seq,
            cascades: cascades.iter().map(|(id, cascade)| (id.clone(), cascade.into())).collect(),
            running: running.clone(),
            calls: calls.into(),
            held: held.clone(),
            groups: groups.clone(),
            pools: pools.iter().map(|((gate, scope), pool)| ((*gate, scope.into()), convert_each(pool))).collect(),
            pooled: pooled.clone(),
            choices: choices
                .iter()
                .map(|(scope, gates)| {
                    (scope.into(), gates.iter().map(|(gate, choice)| (*gate, choice.into())).collect())
                })
                .collect(),
            count_windows: count_windows.iter().map(|(gate, window)| (*gate, window.into())).collect(),
            batches: batches.iter().map(|(key, batch)| (key.clone(), batch.into())).collect(),
            timers: timers.iter().map(|(key, timer)| (*key, timer.into())).collect(),
            parked: parked.into(),
            losses: losses.iter().cloned().map(Into::into).collect(),
            is_after_format_3: !replays_format_3,
            deferred: deferred.iter().map(|(id, inputs)| (id.clone(), convert_each(inputs))).collect(),
            deferred_by_run: deferred_by_run
                .iter()
                .map(|(run, inputs)| (*run, inputs.iter().map(|(id, input)| (id.clone(), input.into())).collect()))
                .collect(),
            to_resolve: to_resolve.clone(),
            to_recheck: to_recheck.clone(),
            to_settle: to_settle.others.clone(),
            changed: changed.clone(),
        }
    }
}

impl<T: ArtifactRef> StoredBoard<T> {
    /// `plan` must have the wiring of the board that was stored.
    pub(crate) fn into_board(self, plan: Arc<Plan>) -> Board<T> {
        let Self {
            now,
            last_seq,
            cascades,
            running,
            calls,
            held,
            groups,
            pools,
            pooled,
            choices,
            count_windows,
            batches,
            timers,
            parked,
            losses,
            is_after_format_3,
            deferred,
            deferred_by_run,
            to_resolve,
            to_recheck,
            to_settle,
            changed,
        } = self;
        let mut board = Board {
            plan,
            stand_ins: StandIns::default(),
            effects: VecDeque::new(),
            to_stop: Vec::new(),
            now,
            last_seq,
            cascades: cascades.into_iter().map(|(id, cascade)| (id, cascade.into())).collect(),
            calls: calls.into(),
            running,
            held,
            groups,
            pools: pools.into_iter().map(|((gate, scope), pool)| ((gate, scope.into()), convert_each(pool))).collect(),
            pooled,
            choices: choices
                .into_iter()
                .map(|(scope, gates)| {
                    (scope.into(), gates.into_iter().map(|(gate, choice)| (gate, choice.into())).collect())
                })
                .collect(),
            count_windows: count_windows.into_iter().map(|(gate, window)| (gate, window.into())).collect(),
            batches: batches.into_iter().map(|(key, batch)| (key, batch.into())).collect(),
            timers: timers.into_iter().map(|(key, timer)| (key, timer.into())).collect(),
            parked: parked.into(),
            losses: losses.into_iter().map(Into::into).collect(),
            replays_format_3: !is_after_format_3,
            deferred: deferred.into_iter().map(|(id, inputs)| (id, convert_each(inputs))).collect(),
            deferred_by_run: deferred_by_run
                .into_iter()
                .map(|(run, inputs)| (run, inputs.into_iter().map(|(id, input)| (id, input.into())).collect()))
                .collect(),
            to_resolve,
            to_recheck,
            to_settle: to_settle.into(),
            changed,
        };
        board.index_blocked_groups();
        for held in board.held.values() {
            let counted = usize::from(board.counts_as_waiting(held));
            board.cascades.entry(held.input.artifact.lineage().cascade.clone()).or_default().counted += counted;
        }
        board
    }
}

fn convert_each<List>(items: impl IntoIterator<Item: Into<List::Item>>) -> List
where
    List: IntoIterator + FromIterator<List::Item>,
{
    items.into_iter().map(Into::into).collect()
}
