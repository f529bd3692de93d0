//! The stored form of a whole board, between two steps.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use slotmap::SlotMap;

use super::cascades::{StoredCascade, StoredParked};
use super::queue::StoredQueue;
use super::timers::{StoredBatch, StoredBatchKey, StoredCountWindow, StoredTimer, StoredTimerKey};
use super::waiting::{StoredScope, StoredUndecided};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::board::runs::Running;
use crate::board::waiting_inputs::{Group, GroupKey, Held, HeldKey};
use crate::board::{Board, GateId, Plan, RunKey, Seq, StandIns};

#[derive(Serialize, Deserialize)]
pub(crate) struct StoredBoard<T> {
    now: Time,
    last_seq: Seq,
    cascades: HashMap<CorrelationId, StoredCascade<T>>,
    // The values of these three are written in their stored forms, by `slot_maps`.
    running: SlotMap<RunKey, Running>,
    held: SlotMap<HeldKey, Held<T>>,
    groups: SlotMap<GroupKey, Group>,
    pools: HashMap<(GateId, StoredScope), Vec<StoredQueue<HeldKey>>>,
    pooled: Vec<Vec<usize>>,
    count_windows: HashMap<GateId, StoredCountWindow>,
    batches: HashMap<StoredBatchKey, StoredBatch>,
    timers: BTreeMap<StoredTimerKey, StoredTimer>,
    parked: StoredParked,
    #[serde(default)]
    undecided: HashMap<CorrelationId, Vec<StoredUndecided>>,
    #[serde(default)]
    awaiting_runs: HashMap<RunKey, Vec<(CorrelationId, StoredUndecided)>>,
    #[serde(default)]
    to_decide: Vec<CorrelationId>,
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
            now,
            last_seq,
            cascades,
            running,
            held,
            groups,
            pools,
            pooled,
            count_windows,
            batches,
            timers,
            parked,
            undecided,
            awaiting_runs,
            to_decide,
            to_recheck,
            to_settle,
            changed,
        } = board;
        Self {
            now: *now,
            last_seq: *last_seq,
            cascades: cascades.iter().map(|(id, cascade)| (id.clone(), cascade.into())).collect(),
            running: running.clone(),
            held: held.clone(),
            groups: groups.clone(),
            pools: pools.iter().map(|((gate, scope), pool)| ((*gate, scope.into()), convert_each(pool))).collect(),
            pooled: pooled.clone(),
            count_windows: count_windows.iter().map(|(gate, window)| (*gate, window.into())).collect(),
            batches: batches.iter().map(|(key, batch)| (key.clone(), batch.into())).collect(),
            timers: timers.iter().map(|(key, timer)| (*key, timer.into())).collect(),
            parked: parked.into(),
            undecided: undecided.iter().map(|(id, inputs)| (id.clone(), convert_each(inputs))).collect(),
            awaiting_runs: awaiting_runs
                .iter()
                .map(|(run, inputs)| (*run, inputs.iter().map(|(id, input)| (id.clone(), input.into())).collect()))
                .collect(),
            to_decide: to_decide.clone(),
            to_recheck: to_recheck.clone(),
            to_settle: to_settle.clone(),
            changed: changed.clone(),
        }
    }
}

impl<T> StoredBoard<T> {
    /// `plan` must have the wiring of the board that was stored.
    pub(crate) fn into_board(self, plan: Arc<Plan>) -> Board<T> {
        let Self {
            now,
            last_seq,
            cascades,
            running,
            held,
            groups,
            pools,
            pooled,
            count_windows,
            batches,
            timers,
            parked,
            undecided,
            awaiting_runs,
            to_decide,
            to_recheck,
            to_settle,
            changed,
        } = self;
        Board {
            plan,
            stand_ins: StandIns::default(),
            effects: VecDeque::new(),
            now,
            last_seq,
            cascades: cascades.into_iter().map(|(id, cascade)| (id, cascade.into())).collect(),
            running,
            held,
            groups,
            pools: pools.into_iter().map(|((gate, scope), pool)| ((gate, scope.into()), convert_each(pool))).collect(),
            pooled,
            count_windows: count_windows.into_iter().map(|(gate, window)| (gate, window.into())).collect(),
            batches: batches.into_iter().map(|(key, batch)| (key, batch.into())).collect(),
            timers: timers.into_iter().map(|(key, timer)| (key, timer.into())).collect(),
            parked: parked.into(),
            undecided: undecided.into_iter().map(|(id, inputs)| (id, convert_each(inputs))).collect(),
            awaiting_runs: awaiting_runs
                .into_iter()
                .map(|(run, inputs)| (run, inputs.into_iter().map(|(id, input)| (id, input.into())).collect()))
                .collect(),
            to_decide,
            to_recheck,
            to_settle,
            changed,
        }
    }
}

fn convert_each<List>(items: impl IntoIterator<Item: Into<List::Item>>) -> List
where
    List: IntoIterator + FromIterator<List::Item>,
{
    items.into_iter().map(Into::into).collect()
}
