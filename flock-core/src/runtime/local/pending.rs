//! Keeps a durable store's list of unfinished work in step with the board. The memory store has no such list.

use std::sync::Arc;

use crate::agent::run::Run;
use crate::board::{GateId, Start};
use crate::runtime::{HookEvent, Locked, Runtime};
use crate::store::durable::CrashCount;
use crate::store::{Change, ChangeKind, PendingWork};
use crate::{AnyArtifact, RunId};

/// Edits to the list, by key. `None` removes the entry.
type PendingEdits = Vec<(String, Option<PendingWork>)>;

/// Puts a run's inputs on record, so that a restart gives it the same.
pub(super) fn claim_run(runtime: &Runtime, start: &Start<AnyArtifact>) -> PendingEdits {
    let Some(store) = runtime.store().durable() else { return PendingEdits::new() };
    let gate = &store.gate_names[start.gate];
    let inputs: Vec<_> = start.inputs.iter().map(|input| input.id().clone()).collect();
    let key = PendingWork::run_key(&RunId::derive(&gate.agent, &inputs));
    let lineage = (*start.lineage).clone();
    vec![(key, Some(PendingWork::Run { agent: gate.agent.clone(), gate: gate.shape.clone(), inputs, lineage }))]
}

/// Removes an input that a gate has let go of.
pub(super) fn release_input(runtime: &Runtime, gate: GateId, input: &AnyArtifact) -> PendingEdits {
    let Some(store) = runtime.store().durable() else { return PendingEdits::new() };
    vec![(store.gate_names[gate].input_key(input.id()), None)]
}

/// Removes a run that has ended with its inputs and its journal, and notes a failure that blocks an `all(..)`.
pub(super) fn release_run(runtime: &Runtime, run: &Run, failed: bool) -> PendingEdits {
    let mut edits = PendingEdits::new();
    let Some(store) = runtime.store().durable() else { return edits };
    for input in &run.inputs {
        if !runtime.plan.keeps_after_run(run.gate, input, &run.inputs, run.forced_failure.as_ref()) {
            edits.push((store.gate_names[run.gate].input_key(input.id()), None));
        }
    }
    if run.is_claimed {
        edits.push((PendingWork::run_key(&run.id()), None));
    }
    if run.resumed().is_some() {
        edits.push((crash_key(run), None));
    }
    if let Some(journal) = run.journal() {
        journal.end();
        edits.extend(journal.removal());
    }
    if failed && runtime.plan.blocks_on_failure(run.agent_id) {
        let cascade = &run.lineage.cascade;
        edits.push((PendingWork::failure_key(cascade), Some(PendingWork::Failure(cascade.clone()))));
    }
    edits
}

/// The key of a run's crash count in the list.
pub(super) fn crash_key(run: &Run) -> String {
    PendingWork::crash_key(&run.id())
}

/// Commits what a run's crash count is to be if the process dies now.
pub(super) async fn write_crash_count(runtime: &Arc<Runtime>, run: &Run, count: CrashCount) {
    let edit = (crash_key(run), Some(PendingWork::Crashes(count)));
    let change = Change::without_artifacts(ChangeKind::Bookkeeping, vec![edit]);
    // Whoever has aborted the run has had the last word on its count.
    if let Some(commit) = runtime.locked(|locked| (!run.is_aborted()).then(|| locked.submit(change))) {
        // It fails only if the flock has closed, which aborts the run.
        _ = commit.wait(runtime).await;
    }
}

/// The edit that gives a run the count that it was resumed with, because it was stopped and did not crash.
pub(super) fn restore_crash_count(run: &Run) -> Option<(String, Option<PendingWork>)> {
    let crashes = run.resumed()?.crashes;
    let earlier = (crashes != CrashCount::default()).then_some(PendingWork::Crashes(crashes));
    Some((crash_key(run), earlier))
}

impl Locked<'_> {
    /// Queues a run. Inputs that a restart might not choose again go on record first.
    pub(super) fn start_run(&mut self, start: Start<AnyArtifact>) {
        let must_claim = self.runtime.store().durable().is_some()
            && self.runtime.plan.must_claim(&start)
            && !start.is_claimed
            && start.forced_failure.is_none();
        let agent = self.runtime.agents[start.agent].clone();
        self.state.local.note_if_restarted(agent.name(), &start);
        if must_claim {
            self.submit_locally(Change::without_artifacts(
                ChangeKind::Claim(start.key),
                claim_run(self.runtime, &start),
            ));
        }
        let run = Run::new(agent, Start { is_claimed: start.is_claimed || must_claim, ..start });
        self.state.local.attach_journal(&run);
        self.resume_calls(&run);
        if must_claim {
            self.state.local.claiming.insert(run.key, run);
        } else {
            self.enqueue(run);
        }
    }

    pub(super) fn enqueue(&mut self, run: Arc<Run>) {
        if run.is_waiting() {
            return self.put_aside(run);
        }
        self.queue_hook(|| HookEvent::Scheduled(run.clone()));
        let local = &mut self.state.local;
        local.quarantine.admit(&mut local.scheduler, run);
    }

    /// Puts on record that the board has stopped a run, and takes it off the list in the same commit.
    pub(super) fn commit_abort(&mut self, run: &Run) {
        let edits = release_run(self.runtime, run, false);
        if self.is_read_only() {
            return;
        }
        let local = &mut self.state.local;
        let record = run.record_of_abort(local.scheduler.is_started(run.key), self.runtime.clock.now());
        local.uncommitted_aborts.insert(run.key);
        self.submit_locally(Change::without_artifacts(ChangeKind::Abort(run.key, Box::new(record)), edits));
    }

    /// Nobody waits for this commit: until it is made, a restart finds the same work and lets go of it again.
    pub(super) fn commit_bookkeeping(&mut self, edits: PendingEdits) {
        if !edits.is_empty() {
            self.submit_locally(Change::without_artifacts(ChangeKind::Bookkeeping, edits));
        }
    }
}
