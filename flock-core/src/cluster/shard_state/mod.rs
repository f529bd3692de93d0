//! The state of one shard. Like the board that it drives, it is pure: the same messages always give the same answers.

mod carried;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use foldhash::HashMap;

use super::kind;
use super::messages::{
    ArtifactStub, CascadeView, Command, CommandPage, Expiry, RunJob, RunResult, ShardUpdate, StoredUnderway,
};
use super::routing::{is_of_gate, shard_of};
use super::wiring::WiringLayout;
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::board::stored::StoredCancelEffects;
use crate::board::{Arrival, ArtifactRef, Board, Effect, GateId, RunKey, Start};

/// Temporal allows a workflow 2,000 pending activities.
const MAX_LAUNCHED: usize = 1000;

/// A shard, which its workflow [packs](Self::pack) to carry it from one history into the next.
pub struct ShardState {
    only_pairs: bool,
    board: Board<ArtifactStub>,
    now: Time,
    cursor: i64,
    commits: u64,
    /// By number, which is the order of their start.
    jobs: BTreeMap<u64, Started>,
    numbers: HashMap<RunKey, u64>,
    last_number: u64,
    /// Those up to this number have an activity. A new history has none.
    last_launched: u64,
    launched: usize,
    aborted: Vec<u64>,
    outgoing: Vec<(String, Command)>,
    expired: Vec<Expiry>,
    cancel_effects: Vec<StoredCancelEffects>,
    /// Its last page is from a history of format 1.
    replays_format_1: bool,
    has_news: bool,
    /// Somebody may be waiting for the news, although runs go on.
    is_urgent: bool,
}

struct Started {
    key: RunKey,
    job: RunJob,
    /// It was retried after it had landed, and before this shard had heard of that.
    retry: Option<Box<RunJob>>,
}

impl ShardState {
    /// A shard that has had no outbox message yet.
    pub fn new(layout: &WiringLayout, shard: &str) -> Self {
        Self {
            only_pairs: is_of_gate(shard),
            board: Board::tracking_changes(layout.plan.clone()),
            now: Time::default(),
            cursor: 0,
            commits: 0,
            jobs: BTreeMap::new(),
            numbers: HashMap::default(),
            last_number: 0,
            last_launched: 0,
            launched: 0,
            aborted: Vec::new(),
            outgoing: Vec::new(),
            expired: Vec::new(),
            cancel_effects: Vec::new(),
            replays_format_1: false,
            has_news: false,
            is_urgent: false,
        }
    }

    /// The position of the last outbox message that it has had.
    pub fn cursor(&self) -> i64 {
        self.cursor
    }

    /// True if there are more outbox messages.
    pub fn take_in(&mut self, CommandPage { commands, cursor, cancelled, has_more, has_members }: CommandPage) -> bool {
        self.replays_format_1 = !has_members;
        self.cursor = self.cursor.max(cursor);
        self.has_news |= !commands.is_empty();
        self.is_urgent |= has_more;
        commands.into_iter().chain(cancelled.into_iter().map(Command::Cancel)).for_each(|command| self.apply(command));
        has_more
    }

    fn apply(&mut self, command: Command) {
        match command {
            Command::Arrive { at, arrivals, then } => {
                self.pass(at);
                for arrival in arrivals.into_iter().map(Arrival::from) {
                    self.tell_held(&arrival);
                    self.board.publish(at, arrival);
                }
                self.take_effects(None);
                self.outgoing.extend(then);
            }
            Command::Adopt(job) => {
                self.board.adopt(self.now, self.start_of(&job));
                self.take_effects(Some(job));
            }
            Command::Held(stub, gate_match) => {
                self.board.hold_elsewhere(self.now, stub, gate_match.into());
                self.take_effects(None);
            }
            Command::Released(stub, gate) => {
                self.board.release_elsewhere(self.now, gate, &stub);
                self.take_effects(None);
            }
            Command::Retry(job) => {
                match self.jobs.values_mut().find(|it| it.job.gate == job.gate && it.job.ids().eq(job.ids())) {
                    Some(failed) => failed.retry = Some(Box::new(job)),
                    None => {
                        self.board.retry(self.now, self.start_of(&job));
                        self.take_effects(Some(job));
                    }
                }
            }
            Command::Cancel(cascade) => {
                self.is_urgent = true;
                self.board.cancel(self.now, &cascade);
                self.take_effects(None);
            }
            Command::Flush => {
                self.board.flush(self.now);
                self.take_effects(None);
            }
        }
    }

    fn is_awaited(&self, gate: GateId, stub: &ArtifactStub) -> bool {
        self.only_pairs && self.board.plan().is_awaited(gate, stub)
    }

    fn tell_held(&mut self, Arrival { artifact, plain, matches, .. }: &Arrival<ArtifactStub>) {
        for gate_match in matches {
            if *plain && self.is_awaited(gate_match.gate, artifact) {
                self.outgoing
                    .push((shard_of(&artifact.lineage().cascade), Command::Held(artifact.clone(), gate_match.into())));
            }
        }
    }

    fn tell_released(&mut self, gate: GateId, stub: &ArtifactStub) {
        if self.is_awaited(gate, stub) {
            self.outgoing.push((shard_of(&stub.lineage().cascade), Command::Released(stub.clone(), gate)));
        }
    }

    /// The board passes the inputs of such a run through unseen, so it gets none.
    fn start_of(&self, job: &RunJob) -> Start<ArtifactStub> {
        Start { gate: job.gate, ..Start::new(self.board.agent_of(job.gate), Default::default(), job.lineage.clone()) }
    }

    /// Fires the timers that are due.
    pub fn tick(&mut self, now: SystemTime) {
        self.pass(now.into());
    }

    fn pass(&mut self, now: Time) {
        self.now = self.now.max(now);
        if self.board.next_deadline().is_some_and(|deadline| deadline <= now) {
            (self.has_news, self.is_urgent) = (true, true);
            self.board.tick(now);
            self.take_effects(None);
        }
    }

    /// When to [`tick`](Self::tick) next.
    pub fn deadline(&self) -> Option<SystemTime> {
        // Timers count whole milliseconds, and must not fire early.
        self.board.next_deadline().map(|deadline| deadline.after(Duration::from_millis(1)).into())
    }

    fn take_effects(&mut self, mut given: Option<RunJob>) {
        while let Some(effect) = self.board.next_effect() {
            match effect {
                Effect::Start(start) => self.start(start, &mut given),
                Effect::Abort(key) => {
                    if let Some(&number) = self.numbers.get(&key) {
                        self.remove(number);
                        self.aborted.push(number);
                    }
                }
                Effect::Expired { gate, artifact, reason, candidates } => {
                    let candidates = candidates.into_iter().map(|candidate| candidate.id).collect();
                    self.tell_released(gate, &artifact);
                    self.expired.push(Expiry(gate, artifact.id, reason, self.now, candidates));
                }
                Effect::Dropped(gate, artifact) => self.tell_released(gate, &artifact),
                Effect::Settled(_) | Effect::StandInSettled(_) => self.is_urgent = true,
                Effect::CancelEffects(cancel_effects) => self.cancel_effects.push((*cancel_effects).into()),
            }
        }
    }

    fn start(&mut self, start: Start<ArtifactStub>, given: &mut Option<RunJob>) {
        let Start { key, gate, inputs, lineage, forced_failure, is_reentry, .. } = start;
        self.board.changed().extend(lineage.cascades().cloned());
        let job = given.take_if(|_| inputs.is_empty()).unwrap_or_else(|| {
            let inputs = inputs.iter().map(|stub| (stub.id.clone(), stub.span)).collect();
            let lineage =
                if self.replays_format_1 && self.only_pairs { Arc::new(lineage.in_format_1()) } else { lineage };
            RunJob { gate, inputs, lineage, forced_failure: forced_failure.map(Into::into), is_reentry, round: 0 }
        });
        if self.only_pairs {
            self.outgoing.push((shard_of(&job.lineage.cascade), Command::Adopt(job)));
            inputs.iter().for_each(|stub| self.tell_released(gate, stub));
            self.board.finish(Time::default(), key, false, []);
        } else {
            self.last_number += 1;
            self.numbers.insert(key, self.last_number);
            self.jobs.insert(self.last_number, Started { key, job, retry: None });
        }
    }

    fn remove(&mut self, number: u64) -> Option<Started> {
        let started = self.jobs.remove(&number)?;
        self.numbers.remove(&started.key);
        self.launched -= usize::from(number <= self.last_launched);
        Some(started)
    }

    /// The next run that needs an activity and may have one, by its number.
    pub fn launch(&mut self) -> Option<(u64, RunJob)> {
        let (&number, started) =
            self.jobs.range(self.last_launched + 1..).next().filter(|_| self.launched < MAX_LAUNCHED)?;
        (self.last_launched, self.launched) = (number, self.launched + 1);
        Some((number, started.job.clone()))
    }

    /// The runs whose activities must be cancelled, if they have any.
    pub fn take_aborted(&mut self) -> Vec<u64> {
        std::mem::take(&mut self.aborted)
    }

    /// The job of a run that has not ended.
    pub fn job(&self, number: u64) -> Option<RunJob> {
        self.jobs.get(&number).map(|started| started.job.clone())
    }

    /// Ends a run.
    pub fn finish(&mut self, number: u64, RunResult { at, failed, arrivals, is_cancelled, mut cancelled }: RunResult) {
        let Some(Started { key, job, retry }) = self.remove(number) else { return };
        self.has_news = true;
        if is_cancelled && cancelled.is_empty() {
            cancelled.extend(job.lineage.cascades().cloned());
        }
        cancelled.into_iter().for_each(|cascade| self.apply(Command::Cancel(cascade)));
        self.pass(at);
        self.board.changed().extend(job.lineage.cascades().cloned());
        self.board.finish(at, key, failed, arrivals.into_iter().map(Into::into));
        self.take_effects(None);
        retry.into_iter().for_each(|job| self.apply(Command::Retry(*job)));
    }

    /// What the store must learn now. As long as runs go on, its outbox messages already say that the shard is busy.
    pub fn commit(&mut self) -> Option<ShardUpdate> {
        let has_runs = !self.jobs.is_empty();
        let can_wait = has_runs && !self.is_urgent && self.outgoing.is_empty() && self.expired.is_empty();
        if !self.has_news || can_wait {
            return None;
        }
        (self.has_news, self.is_urgent, self.commits) = (false, false, self.commits + 1);
        let changed = std::mem::take(self.board.changed());
        Some(ShardUpdate {
            number: (self.cursor, self.commits),
            views: changed.into_iter().map(|id| (self.kind_of(&id).map(str::to_owned), self.view(id))).collect(),
            outgoing: std::mem::take(&mut self.outgoing),
            expired: std::mem::take(&mut self.expired),
            cancel_effects: std::mem::take(&mut self.cancel_effects),
            deadline: self.board.next_deadline(),
            batch_rank: self.board.batch_rank(),
            has_runs,
            is_empty: self.is_empty(),
        })
    }

    /// Whether the workflow may end, once it has committed.
    pub fn is_empty(&self) -> bool {
        self.board.unfinished().len() == 0
    }

    fn kind_of(&self, cascade: &CorrelationId) -> Option<&'static str> {
        match self.board.active_runs(cascade) {
            1.. => Some(kind::BUSY),
            _ if !self.board.is_settled(cascade) => Some(kind::TIMED),
            _ => self.board.is_unfinished(cascade).then_some(kind::WAITING),
        }
    }

    fn view(&self, cascade: CorrelationId) -> CascadeView {
        let stalls = self.board.stalls(Some(&cascade)).map(|stall| stall.map(|stub| Some(stub.id)).into()).collect();
        CascadeView { active_runs: self.board.active_runs(&cascade), cascade, runs: Vec::new(), stalls }
    }

    /// Of one cascade or of all, with their runs.
    pub fn views(&self, of: Option<&CorrelationId>) -> Vec<CascadeView> {
        let mut cascades: Vec<_> = self.board.unfinished().filter(|id| of.is_none_or(|of| of == *id)).collect();
        cascades.sort_unstable();
        let with_runs = |cascade: &CorrelationId| {
            let numbers = self.board.runs_of(cascade).into_iter().filter_map(|key| self.numbers.get(&key));
            let jobs = numbers.map(|number| (number, &self.jobs[number].job));
            let runs = jobs.filter(|(_, job)| of.is_some() || job.lineage.cascade == *cascade).map(|(number, job)| {
                let (agent, inputs) = (self.board.agent_of(job.gate), job.ids().cloned().collect());
                StoredUnderway { agent, inputs, is_started: *number <= self.last_launched }
            });
            CascadeView { runs: runs.collect(), ..self.view(cascade.clone()) }
        };
        cascades.into_iter().map(with_runs).collect()
    }
}
