//! Follows each run that has failed, and keeps its failures counted under what has become of it.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::counts::Counts;
use super::{Retries, Standing};
use crate::data::lineage::Lineage;
use crate::data::run_state::RunState;
use crate::store::{RunEnd, RunRecord};
use crate::{CorrelationId, RunId, Visibility};

#[derive(Default)]
pub(super) struct Failures {
    runs: HashMap<RunId, FailedRun>,
    /// The runs that are not mended, by the cascades whose cancellation may end them.
    by_cascade: HashMap<CorrelationId, HashSet<RunId>>,
    /// The inner ones among them, by the run that has called their workflow.
    by_caller: HashMap<RunId, HashSet<RunId>>,
}

struct FailedRun {
    agent: Arc<str>,
    /// `None` once the run is mended.
    lineage: Option<Arc<Lineage>>,
    /// The position and the visibility of each of its failures, oldest first.
    failures: SmallVec<[(i64, Visibility); 1]>,
    /// It can no longer be retried.
    is_cancelled: bool,
    /// A retry after its last failure was stopped, and has a record of its own.
    has_aborted_retry: bool,
}

impl FailedRun {
    fn state(&self) -> RunState {
        match self.lineage {
            None => RunState::Mended,
            Some(_) if self.is_cancelled => RunState::Cancelled,
            Some(_) => RunState::Failed,
        }
    }

    /// The failures that count. Until it is mended, a run counts once however often it has failed.
    fn counted(&self) -> &[(i64, Visibility)] {
        match self.state() {
            RunState::Mended => &self.failures,
            RunState::Cancelled if self.has_aborted_retry => &[],
            _ => &self.failures[self.failures.len().saturating_sub(1)..],
        }
    }

    /// Changes the run, and its counts with it.
    fn edit<R>(&mut self, counts: &mut Counts, edit: impl FnOnce(&mut Self) -> R) -> R {
        let mut count = |run: &Self, more| {
            run.counted().iter().for_each(|(_, visibility)| counts.add(visibility, &run.agent, run.state(), more));
        };
        count(self, -1);
        let result = edit(self);
        count(self, 1);
        result
    }
}

fn remove_from<K: Eq + Hash>(index: &mut HashMap<K, HashSet<RunId>>, key: &K, run: &RunId) {
    if index.get_mut(key).is_some_and(|runs| runs.remove(run) && runs.is_empty()) {
        index.remove(key);
    }
}

impl Failures {
    /// Takes note of any end of a run, since it may be that of a retry.
    pub(super) fn add(
        &mut self,
        end: RunEnd<&RunRecord>,
        is_cancelled: impl Fn(&CorrelationId) -> bool,
        counts: &mut Counts,
    ) {
        match end.own_state() {
            RunState::Failed => self.add_failure(end, is_cancelled, counts),
            // This spares working out the id.
            _ if self.by_cascade.is_empty() => {}
            RunState::Succeeded => self.mend(end.run.id(), counts),
            _ => {
                if let Some(failed) = self.runs.get_mut(&end.run.id()) {
                    failed.edit(counts, |failed| failed.has_aborted_retry = true);
                }
            }
        }
    }

    fn add_failure(
        &mut self,
        RunEnd { position, run, .. }: RunEnd<&RunRecord>,
        is_cancelled: impl Fn(&CorrelationId) -> bool,
        counts: &mut Counts,
    ) {
        let id = run.id();
        let failed = self.runs.entry(id.clone()).or_insert_with(|| FailedRun {
            agent: run.origin.agent.clone(),
            lineage: None,
            failures: SmallVec::new(),
            is_cancelled: false,
            has_aborted_retry: false,
        });
        let earlier = failed.edit(counts, |failed| {
            failed.failures.push((position, run.visibility().clone()));
            failed.is_cancelled = run.lineage.refuses_retry(is_cancelled);
            failed.has_aborted_retry = false;
            failed.lineage.replace(run.lineage.clone())
        });
        self.unindex(&id, earlier);
        for cascade in run.lineage.cascades() {
            self.by_cascade.entry(cascade.clone()).or_default().insert(id.clone());
        }
        if let Some(caller) = run.called_by() {
            self.by_caller.entry(caller.clone()).or_default().insert(id);
        }
    }

    /// A run has succeeded. That makes good its own failures, and those in its calls at any depth.
    fn mend(&mut self, run: RunId, counts: &mut Counts) {
        let mut to_mend = vec![run];
        while let Some(id) = to_mend.pop() {
            to_mend.extend(self.by_caller.remove(&id).into_iter().flatten());
            if let Some(failed) = self.runs.get_mut(&id) {
                let lineage = failed.edit(counts, |failed| failed.lineage.take());
                self.unindex(&id, lineage);
            }
        }
    }

    pub(super) fn note_cancelled(
        &mut self,
        cascade: &CorrelationId,
        is_cancelled: impl Fn(&CorrelationId) -> bool,
        counts: &mut Counts,
    ) {
        for id in self.by_cascade.get(cascade).into_iter().flatten() {
            if let Some(failed) = self.runs.get_mut(id)
                && failed.lineage.as_ref().is_some_and(|lineage| lineage.refuses_retry(&is_cancelled))
            {
                failed.edit(counts, |failed| failed.is_cancelled = true);
            }
        }
    }

    pub(super) fn remove(&mut self, end: RunEnd<&RunRecord>, counts: &mut Counts) {
        let id = end.run.id();
        let Some(failed) = self.runs.get_mut(&id) else { return };
        failed.edit(counts, |failed| failed.failures.retain(|(position, _)| *position != end.position));
        if failed.failures.is_empty() {
            let lineage = self.runs.remove(&id).and_then(|failed| failed.lineage);
            self.unindex(&id, lineage);
        }
    }

    fn unindex(&mut self, id: &RunId, lineage: Option<Arc<Lineage>>) {
        let Some(lineage) = lineage else { return };
        lineage.cascades().for_each(|cascade| remove_from(&mut self.by_cascade, cascade, id));
        if let Some(call) = &lineage.extras.call {
            remove_from(&mut self.by_caller, &call.caller, id);
        }
    }

    /// The agent of a run that counts as failed, and the visibility under which it does.
    pub(super) fn open(&self, id: &RunId) -> Option<(&str, &Visibility)> {
        let failed = self.runs.get(id).filter(|failed| failed.state() == RunState::Failed)?;
        Some((&failed.agent, &failed.failures.last()?.1))
    }

    /// That of the failure at `position`. `None` if it has been removed since it was read.
    pub(super) fn standing(&self, id: &RunId, position: i64, retries: &Retries) -> Option<Standing> {
        let failed = self.runs.get(id)?;
        let state = failed.state();
        if let Some(&state) = retries.get(id).filter(|_| state == RunState::Failed) {
            return Some(Standing { state, is_superseded: true });
        }
        let is_counted = failed.counted().iter().any(|(counted, _)| *counted == position);
        Some(Standing { state, is_superseded: !is_counted })
    }
}
