//! The state of one shard. Like the board that it drives, it is deterministic and does no I/O, so histories replay.

mod calls;
mod carried;
mod suspended;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use self::suspended::SuspendedRuns;
use super::entries::kind;
use super::messages::{
    ArtifactStub, CascadeView, Command, CommandPage, Expiry, RunJob, RunResult, ShardUpdate, StoredActiveRun,
};
use super::routing::{cascade_shard, is_gate_shard};
use super::wiring::WiringLayout;
use crate::base::clock::Time;
use crate::board::stored::{StoredCancelEffects, StoredLoss};
use crate::board::{Arrival, ArtifactRef, Board, Effect, GateId, RunKey, Start};
use crate::{CorrelationId, RunId};

/// Temporal allows a workflow 2,000 pending activities.
const MAX_LAUNCHED: usize = 1000;

/// A shard's board, its runs, and the changes that it has yet to commit.
///
/// The shard numbers its runs in the order in which the board starts them. A run is *launched* once it has an activity.
pub struct ShardState {
    /// A gate shard only pairs inputs, and hands each run to the shard of a cascade.
    is_gate_shard: bool,
    board: Board<ArtifactStub>,
    /// The latest time that the shard has been told of.
    now: Time,
    /// The position of the last outbox message that has been applied.
    cursor: i64,
    update_count: u64,
    /// The runs that have not ended and are not suspended, by number.
    runs: BTreeMap<u64, ShardRun>,
    run_numbers: HashMap<RunKey, u64>,
    suspended: SuspendedRuns,
    /// All runs, suspended or not, if the flock has inner workflows.
    keys_by_journal: HashMap<RunId, RunKey>,
    last_run_number: u64,
    /// The runs up to this number are launched. A new history begins with none.
    last_launched: u64,
    /// How many of `runs` are launched.
    launched_count: usize,
    /// The numbers of the runs whose activities the workflow has yet to cancel.
    aborted: Vec<u64>,
    /// Recipients and commands for other shards. They go out with the next update, as do the next six fields.
    outgoing: Vec<(String, Command)>,
    expired: Vec<Expiry>,
    losses: Vec<StoredLoss>,
    cancel_effects: Vec<StoredCancelEffects>,
    stopped: Vec<RunJob>,
    returned: Vec<(RunJob, CorrelationId)>,
    abandoned: Vec<CorrelationId>,
    /// A page of commands has come from a Flock whose runs have journals.
    has_journals: bool,
    /// The last page of commands came from a history of format 1.
    replays_format_1: bool,
    /// Something has changed since the last update.
    is_dirty: bool,
    /// Somebody may be waiting for the changes, so the update must not wait for the runs to end.
    is_urgent: bool,
}

struct ShardRun {
    key: RunKey,
    job: RunJob,
    /// A retry that arrived after the run's failure was committed, but before this shard had the result.
    retry: Option<Box<RunJob>>,
}

impl ShardState {
    /// A shard that has had no outbox message yet.
    pub fn new(layout: &WiringLayout, shard: &str) -> Self {
        Self {
            is_gate_shard: is_gate_shard(shard),
            board: Board::tracking_changes(layout.plan.clone()),
            now: Time::default(),
            cursor: 0,
            update_count: 0,
            runs: BTreeMap::new(),
            run_numbers: HashMap::default(),
            suspended: SuspendedRuns::default(),
            keys_by_journal: HashMap::default(),
            last_run_number: 0,
            last_launched: 0,
            launched_count: 0,
            aborted: Vec::new(),
            outgoing: Vec::new(),
            expired: Vec::new(),
            losses: Vec::new(),
            cancel_effects: Vec::new(),
            stopped: Vec::new(),
            returned: Vec::new(),
            abandoned: Vec::new(),
            has_journals: false,
            replays_format_1: false,
            is_dirty: false,
            is_urgent: false,
        }
    }

    /// The position of the last outbox message that has been applied.
    pub fn cursor(&self) -> i64 {
        self.cursor
    }

    /// Applies the commands of a page, and then its cancellations.
    pub fn apply_page(&mut self, page: CommandPage) {
        self.replays_format_1 = !page.is_after_format_1;
        self.has_journals |= page.has_journals;
        if let Some(losses) = page.losses {
            self.board.leave_format_3();
            self.board.restore_losses(losses.into_iter().filter(|_| !self.is_gate_shard).map(Into::into));
        }
        self.cursor = self.cursor.max(page.cursor);
        self.is_dirty |= !page.commands.is_empty();
        self.is_urgent |= page.has_more;
        for command in page.commands {
            self.apply(command);
        }
        for cascade in page.cancelled {
            self.apply(Command::Cancel(cascade));
        }
    }

    fn apply(&mut self, command: Command) {
        match command {
            Command::Arrive { at, arrivals, then } => {
                self.advance_to(at);
                for arrival in arrivals.into_iter().map(Arrival::from) {
                    self.send_held(&arrival);
                    self.board.publish(at, &arrival);
                }
                self.drain_effects(None);
                self.outgoing.extend(then);
            }
            Command::Adopt(job) => {
                self.board.adopt(self.now, self.start_without_inputs(&job));
                self.drain_effects(Some(job));
            }
            Command::Held(input, gate_match) => {
                self.board.hold_elsewhere(self.now, input, gate_match.into());
                self.drain_effects(None);
            }
            Command::Released(input, gate) => {
                self.board.release_elsewhere(self.now, gate, &input);
                self.drain_effects(None);
            }
            Command::Retry(job) => self.retry(job),
            Command::Wake(_, journal) => self.wake_run(journal),
            Command::Call { at, journal, calls, inputs, .. } => self.begin_calls(at, &journal, calls, inputs),
            Command::Return { journal, call, .. } => {
                if self.board.end_call(&call).is_some() {
                    self.wake_run(journal);
                }
            }
            Command::Decided(lineage) => {
                self.board.remove_undecided(self.now, &lineage.cascade);
                self.drain_effects(None);
            }
            Command::Cancel(cascade) => {
                self.is_urgent = true;
                self.board.cancel(self.now, &cascade);
                self.drain_effects(None);
            }
            Command::Flush => {
                self.board.flush(self.now);
                self.drain_effects(None);
            }
        }
    }

    fn retry(&mut self, job: RunJob) {
        let is_same_run = |other: &RunJob| other.gate == job.gate && other.input_ids().eq(job.input_ids());
        match self.runs.values_mut().find(|run| is_same_run(&run.job)) {
            Some(failed) => failed.retry = Some(Box::new(job)),
            None => {
                self.board.retry(self.now, self.start_without_inputs(&job));
                self.drain_effects(Some(job));
            }
        }
    }

    /// Whether an `all(..)` in the shard of the input's cascade must wait while this gate shard holds the input.
    fn is_awaited_elsewhere(&self, gate: GateId, input: &ArtifactStub) -> bool {
        self.is_gate_shard && self.board.plan().is_awaited_by_collector(gate, input)
    }

    fn send_held(&mut self, arrival: &Arrival<ArtifactStub>) {
        let input = &arrival.artifact;
        for gate_match in &arrival.matches {
            if arrival.is_uncorrelated && self.is_awaited_elsewhere(gate_match.gate, input) {
                let command = Command::Held(input.clone(), gate_match.into());
                self.outgoing.push((cascade_shard(&input.lineage().cascade), command));
            }
        }
    }

    fn send_released(&mut self, gate: GateId, input: &ArtifactStub) {
        if self.is_awaited_elsewhere(gate, input) {
            self.outgoing.push((cascade_shard(&input.lineage().cascade), Command::Released(input.clone(), gate)));
        }
    }

    /// The start of an adopted or retried job. The board would only pass its inputs through, so they stay in the job.
    fn start_without_inputs(&self, job: &RunJob) -> Start<ArtifactStub> {
        Start { gate: job.gate, ..Start::new(self.board.agent_of(job.gate), Default::default(), job.lineage.clone()) }
    }

    /// Fires the timers that are due.
    pub fn tick(&mut self, now: SystemTime) {
        self.advance_to(now.into());
    }

    fn advance_to(&mut self, now: Time) {
        self.now = self.now.max(now);
        if self.board.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.is_dirty = true;
            self.is_urgent = true;
            self.board.tick(now);
            self.drain_effects(None);
        }
    }

    /// When to [`tick`](Self::tick) next.
    pub fn deadline(&self) -> Option<SystemTime> {
        // Temporal's timers count whole milliseconds, and must not fire early.
        self.board.next_deadline().map(|deadline| deadline.after(Duration::from_millis(1)).into())
    }

    /// Carries out the board's effects. `given_job` is the adopted or retried job that the board is about to start.
    fn drain_effects(&mut self, mut given_job: Option<RunJob>) {
        while let Some(effect) = self.board.next_effect() {
            match effect {
                Effect::Start(start) => self.start_run(start, &mut given_job),
                Effect::Abort(key) => self.abort_run(key),
                Effect::Returned { caller, call } => self.queue_return(caller, call),
                Effect::Abandoned(call) => {
                    self.is_urgent = true;
                    self.abandoned.push(call);
                }
                Effect::Expired { gate, artifact, reason, candidates } => {
                    let candidates = candidates.into_iter().map(|candidate| candidate.id).collect();
                    self.send_released(gate, &artifact);
                    self.expired.push(Expiry(gate, artifact.id, reason, self.now, candidates));
                }
                Effect::Dropped(gate, artifact) => self.send_released(gate, &artifact),
                Effect::Lost(loss) => {
                    // The `all(..)` is on the shard of the cascade, which gets the loss from the store.
                    if self.is_gate_shard {
                        self.board.forget_losses(&loss.cascade);
                    }
                    self.is_urgent = true;
                    self.losses.push(loss.into());
                }
                Effect::Settled(_) | Effect::StandInSettled(_) => self.is_urgent = true,
                Effect::CancelEffects(cancel_effects) => self.cancel_effects.push((*cancel_effects).into()),
            }
        }
    }

    fn start_run(&mut self, start: Start<ArtifactStub>, given_job: &mut Option<RunJob>) {
        let Start { key, gate, inputs, lineage, forced_failure, is_reentry, .. } = start;
        self.board.changed().extend(lineage.cascades().cloned());
        // Only the start of the given job has no inputs.
        let job = given_job.take_if(|_| inputs.is_empty()).unwrap_or_else(|| {
            let inputs = inputs.iter().map(|input| (input.id.clone(), input.span)).collect();
            let lineage =
                if self.replays_format_1 && self.is_gate_shard { Arc::new(lineage.in_format_1()) } else { lineage };
            RunJob { gate, inputs, lineage, forced_failure: forced_failure.map(Into::into), is_reentry, round: 0 }
        });
        if self.is_gate_shard {
            self.outgoing.push((cascade_shard(&job.lineage.cascade), Command::Adopt(job)));
            for input in inputs.iter() {
                self.send_released(gate, input);
            }
            // For this board, the run is over once it has been handed on.
            self.board.finish(Time::default(), key, false, &[], None);
        } else {
            self.index_journal(key, &job);
            self.queue_run(ShardRun { key, job, retry: None });
        }
    }

    /// Gives a run the next number, under which it waits to be launched.
    fn queue_run(&mut self, run: ShardRun) {
        self.last_run_number += 1;
        self.run_numbers.insert(run.key, self.last_run_number);
        self.runs.insert(self.last_run_number, run);
    }

    fn abort_run(&mut self, key: RunKey) {
        let number = self.run_numbers.get(&key).copied();
        self.aborted.extend(number);
        let run = number.and_then(|number| self.remove_run(number)).or_else(|| self.suspended.remove(key));
        if let Some(run) = run.filter(|_| self.has_journals) {
            self.forget_journal(&run.job);
            self.is_urgent = true;
            self.stopped.push(run.job);
        }
    }

    fn remove_run(&mut self, number: u64) -> Option<ShardRun> {
        let run = self.runs.remove(&number)?;
        self.run_numbers.remove(&run.key);
        if self.is_launched(number) {
            self.launched_count -= 1;
        }
        Some(run)
    }

    fn is_launched(&self, number: u64) -> bool {
        number <= self.last_launched
    }

    /// Marks the next run as launched, and returns its number and job. `None` if none waits or may be launched.
    pub fn launch_next(&mut self) -> Option<(u64, RunJob)> {
        if self.launched_count >= MAX_LAUNCHED {
            return None;
        }
        let (&number, run) = self.runs.range(self.last_launched + 1..).next()?;
        self.last_launched = number;
        self.launched_count += 1;
        Some((number, run.job.clone()))
    }

    /// The numbers of the runs that were aborted since the last call. Any activities of theirs must be cancelled.
    pub fn take_aborted(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.aborted)
    }

    /// The job of a run that has not ended.
    pub fn job(&self, number: u64) -> Option<RunJob> {
        self.runs.get(&number).map(|run| run.job.clone())
    }

    /// Ends a run, and passes its outputs to the board.
    pub fn finish_run(&mut self, number: u64, result: RunResult) {
        let RunResult { at, failed, arrivals, is_cancelled, mut cancelled, is_suspended, undecided } = result;
        let Some(run) = self.remove_run(number) else { return };
        self.is_dirty = true;
        if is_suspended {
            return self.suspend_run(at, run);
        }
        let ShardRun { key, job, retry } = run;
        self.forget_journal(&job);
        if let Some(count) = undecided {
            self.board.add_undecided(&job.lineage.cascade, count.get().into());
        }
        if is_cancelled && self.has_journals {
            self.stopped.push(job.clone());
        }
        // A result of format 1 names no cancelled cascade, and means all.
        if is_cancelled && cancelled.is_empty() {
            cancelled.extend(job.lineage.cascades().cloned());
        }
        for cascade in cancelled {
            self.apply(Command::Cancel(cascade));
        }
        self.advance_to(at);
        self.board.changed().extend(job.lineage.cascades().cloned());
        self.board.finish(at, key, failed, &Vec::from_iter(arrivals.into_iter().map(Into::into)), None);
        self.drain_effects(None);
        if let Some(job) = retry {
            self.retry(*job);
        }
    }

    /// The update to commit now, if any.
    ///
    /// Most changes can wait while runs go on, because the outbox messages still show the shard as active.
    pub fn take_update(&mut self) -> Option<ShardUpdate> {
        let has_runs = !self.runs.is_empty();
        let can_wait = has_runs && !self.is_urgent && self.outgoing.is_empty() && self.expired.is_empty();
        if !self.is_dirty || can_wait {
            return None;
        }
        self.is_dirty = false;
        self.is_urgent = false;
        self.update_count += 1;
        let views = std::mem::take(self.board.changed())
            .into_iter()
            .map(|cascade| (self.entry_kind(&cascade).map(str::to_owned), self.view_without_runs(cascade)))
            .collect();
        Some(ShardUpdate {
            number: (self.cursor, self.update_count),
            views,
            outgoing: std::mem::take(&mut self.outgoing),
            expired: std::mem::take(&mut self.expired),
            losses: std::mem::take(&mut self.losses),
            cancel_effects: std::mem::take(&mut self.cancel_effects),
            stopped: std::mem::take(&mut self.stopped),
            returned: std::mem::take(&mut self.returned),
            abandoned: std::mem::take(&mut self.abandoned),
            deadline: self.board.next_deadline(),
            batch_rank: self.board.batch_rank(),
            has_runs,
            is_empty: self.is_empty(),
        })
    }

    /// Whether nothing is left on the board, so that the workflow may end once it has committed.
    pub fn is_empty(&self) -> bool {
        self.board.unfinished().len() == 0
    }

    /// The kind of entry for a cascade's view, or `None` if nothing of the cascade is left here.
    fn entry_kind(&self, cascade: &CorrelationId) -> Option<&'static str> {
        if self.board.active_runs(cascade) > 0 {
            Some(kind::BUSY)
        } else if !self.board.is_settled(cascade) {
            Some(kind::TIMED)
        } else {
            self.board.is_unfinished(cascade).then_some(kind::WAITING)
        }
    }

    fn view_without_runs(&self, cascade: CorrelationId) -> CascadeView {
        let stalls = self.board.stalls(Some(&cascade)).map(|stall| stall.map(|input| Some(input.id)).into()).collect();
        let active_runs = self.board.active_runs(&cascade);
        let has_suspended_runs = self.board.has_suspended_runs(&cascade);
        CascadeView { active_runs, cascade, runs: Vec::new(), stalls, has_suspended_runs }
    }

    /// The views of `only` one cascade, or of all, with their runs.
    pub fn views(&self, only: Option<&CorrelationId>) -> Vec<CascadeView> {
        let mut cascades: Vec<_> =
            self.board.unfinished().filter(|cascade| only.is_none_or(|only| only == *cascade)).collect();
        cascades.sort_unstable();
        let view_with_runs = |cascade: &CorrelationId| {
            let mut view = self.view_without_runs(cascade.clone());
            for key in self.board.runs_of(cascade) {
                let Some(&number) = self.run_numbers.get(&key) else { continue };
                let job = &self.runs[&number].job;
                // Among the views of all cascades, a run that counts towards several is listed only under its own.
                if only.is_some() || job.lineage.cascade == *cascade {
                    view.runs.push(StoredActiveRun {
                        agent: self.board.agent_of(job.gate),
                        inputs: job.input_ids().cloned().collect(),
                        is_started: self.is_launched(number),
                    });
                }
            }
            view
        };
        cascades.into_iter().map(view_with_runs).collect()
    }
}
