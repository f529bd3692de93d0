//! What is unfinished on the local board, and the calls that wait for it to end.

use std::ops::ControlFlow;
use std::sync::Arc;

use super::LocalState;
use crate::board::Stall;
use crate::data::visibility::ReaderIdentity;
use crate::runtime::lifecycle::watch;
use crate::runtime::{ActiveRun, Caller, Locked, QuestionFilter, Runtime, Unfinished, waiting_for};
use crate::store::{Change, ChangeKind};
use crate::{AnyArtifact, CorrelationId, Report, Result, Waiting};

pub(super) async fn until_idle(runtime: &Arc<Runtime>, caller: Caller, flush: bool) -> Report {
    let report_if_idle = |locked: &mut Locked<'_>| {
        locked.fire_due_timers();
        while flush
            && !locked.is_closed()
            && locked.is_idle(caller)
            && locked.state.local.board.flush(runtime.clock.now())
        {
            locked.handle_effects();
        }
        if !locked.poll_idle(caller) {
            return None;
        }
        locked.trim_store();
        Some(Report { waiting: locked.waiting(None, None), ..locked.take_report() })
    };
    runtime.poll_on_idle(report_if_idle).await
}

pub(super) async fn until_settled(runtime: &Arc<Runtime>, cascade: &CorrelationId) -> Report {
    let report = |locked: &mut Locked<'_>| Report {
        waiting: locked.waiting(Some(cascade), None),
        ..locked.cascade_report(cascade)
    };
    once_settled(runtime, cascade, report).await
}

/// Runs `step` under the lock once the cascade has settled, or the flock has closed.
pub(super) async fn once_settled<R>(
    runtime: &Arc<Runtime>,
    cascade: &CorrelationId,
    step: impl Fn(&mut Locked<'_>) -> R + Copy,
) -> R {
    let look = move |locked: &mut Locked<'_>| {
        locked.fire_due_timers();
        // The cascade itself, or one of its stand-ins.
        match locked.state.local.board.unsettled(cascade).cloned() {
            Some(unsettled) if !locked.is_closed() => {
                ControlFlow::Continue(watch(&mut locked.state.local.watchers, &unsettled))
            }
            _ => ControlFlow::Break(step(locked)),
        }
    };
    loop {
        let woken = match runtime.locked(look) {
            ControlFlow::Break(answer) => return answer,
            ControlFlow::Continue(woken) => woken,
        };
        _ = woken.await;
    }
}

/// Commits the cancellation, and waits until the futures of its runs have been dropped.
pub(super) async fn cancel(runtime: &Arc<Runtime>, cascade: &CorrelationId) -> Result<bool> {
    let submitted = runtime.locked(|locked| -> Result<_> {
        // The flock may have closed since the caller looked, and then nothing may be written.
        if locked.is_closed() {
            locked.check_open()?;
        }
        if !locked.has_work_to_cancel(cascade) {
            return Ok(None);
        }
        let runs: Vec<_> = locked.state.local.runs_of(cascade).cloned().collect();
        Ok(Some((
            runs,
            locked.submit_locally(Change::without_artifacts(ChangeKind::Cancel(cascade.clone()), Vec::new())),
        )))
    })?;
    let Some((mut runs, receipt)) = submitted else { return Ok(false) };
    receipt.wait(runtime).await?;
    until_cancel_effects_are_stored(runtime).await;
    let all_ended = |_: &mut Locked<'_>| {
        // A run that also serves another cascade was not aborted.
        while runs.pop_if(|run| !run.is_aborted() || run.has_ended()).is_some() {}
        runs.is_empty().then_some(())
    };
    runtime.poll_on_idle(all_ended).await;
    Ok(true)
}

/// Waits until the store says which partners have lost work to the cancellations so far.
async fn until_cancel_effects_are_stored(runtime: &Arc<Runtime>) {
    until_queue_is_stored(runtime, |local| local.uncommitted_cancel_effects > 0).await;
}

/// Waits for the changes that the writer has now, if one of them matters.
pub(super) async fn until_queue_is_stored(runtime: &Arc<Runtime>, matters: fn(&LocalState) -> bool) {
    // The writer keeps the order, so an empty change is committed after them.
    let barrier = runtime.locked(|locked| {
        let is_needed = matters(&locked.state.local) && !locked.is_closed();
        is_needed.then(|| locked.submit_locally(Change::without_artifacts(ChangeKind::Bookkeeping, Vec::new())))
    });
    if let Some(barrier) = barrier {
        // If the flock ends first, the next one works them out again.
        _ = barrier.wait(runtime).await;
    }
}

pub(super) async fn unfinished(
    runtime: &Arc<Runtime>,
    cascade: &CorrelationId,
    reader: Option<&ReaderIdentity>,
) -> Unfinished {
    let unfinished = runtime.locked(|locked| {
        let local = &locked.state.local;
        let working = local.runs_of(cascade).filter(|run| !local.suspended.contains_key(&run.key));
        let visible = working.filter(|run| reader.is_none_or(|reader| reader.sees_all(&run.inputs)));
        let runs = visible.map(|run| ActiveRun {
            agent: run.agent_id,
            inputs: run.origin().inputs.to_vec(),
            is_started: true,
        });
        let waiting = locked.waiting(Some(cascade), reader);
        Unfinished {
            active_runs: local.board.active_runs(cascade),
            is_waiting: !waiting.is_empty() || !locked.waiting(Some(cascade), None).is_empty(),
            runs: runs.collect(),
            waiting,
        }
    });
    until_cancel_effects_are_stored(runtime).await;
    unfinished
}

impl Locked<'_> {
    pub(super) fn has_work_to_cancel(&self, cascade: &CorrelationId) -> bool {
        let local = &self.state.local;
        // An unsure decision leaves its cascade finished, unless a call waits for the person.
        let is_undecided =
            || local.inbox.unsure_in(cascade).next().is_some() && self.state.events.followers.has_call_in(cascade);
        local.board.is_unfinished(cascade) || local.stranded.contains_key(cascade) || is_undecided()
    }

    /// The inputs that wait at gates and the runs that wait for people, in one cascade or in all.
    pub(super) fn waiting(&self, cascade: Option<&CorrelationId>, reader: Option<&ReaderIdentity>) -> Vec<Waiting> {
        let mut waiting = self.waiting_inputs(cascade, reader);
        let filter = QuestionFilter { cascade: cascade.cloned(), ..QuestionFilter::default() };
        let questions = self.state.local.open_questions(&filter).into_iter().map(|found| found.question);
        waiting.extend(questions.filter(|question| question.is_seen_by(reader)).map(|question| waiting_for(&question)));
        waiting
    }

    fn waiting_inputs(&self, cascade: Option<&CorrelationId>, reader: Option<&ReaderIdentity>) -> Vec<Waiting> {
        let local = &self.state.local;
        let now = self.runtime.clock.now();
        let name_of = |agent: usize| self.runtime.agents[agent].name().clone();
        let describe = |stall: Stall<AnyArtifact>| stall.by_id().into_waiting(name_of, now);
        let stalls = local.board.stalls(cascade);
        // Who may see a stranded input is not known, so only the flock's holder does.
        if let Some(reader) = reader {
            return stalls.filter_map(|stall| stall.seen_by(reader)).map(describe).collect();
        }
        let stranded = match cascade {
            Some(cascade) => local.stranded.range(cascade..=cascade),
            None => local.stranded.range::<CorrelationId, _>(..),
        };
        let stranded = stranded.flat_map(|(_, inputs)| inputs).map(|input| input.waiting.clone());
        stranded.chain(stalls.map(describe)).collect()
    }
}
