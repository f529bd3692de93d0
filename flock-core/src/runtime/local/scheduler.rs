//! Decides when a run that the board has started gets a worker.

use std::collections::VecDeque;
use std::sync::Arc;

use slotmap::SecondaryMap;

use crate::agent::run::Run;
use crate::board::{AgentId, RunKey};

/// How many follow-up runs in a row may go ahead of a ready one.
const MAX_OVERTAKES: usize = 256;

/// First come, first served, within the flock's concurrency limit and each agent's.
///
/// There is one exception. While the flock is below its limit, every ready run is about to start anyway. Then
/// *follow-up* runs, whose inputs another run has made, go first, so that a cascade ends while its data is in the
/// processor's cache.
pub(super) struct Scheduler {
    /// Every run from `enqueue` until `remove`, which comes only once its result is committed.
    runs: SecondaryMap<RunKey, ScheduledRun>,
    ready: RunQueue,
    follow_ups: RunQueue,
    /// How many runs in a row have been taken from `follow_ups`.
    overtakes: usize,
    /// By `AgentId`.
    agents: Vec<AgentQueue>,
    max_concurrency: usize,
    executing: usize,
    /// How many runs have not started, in whichever queue.
    queued: usize,
}

/// An aborted run stays in its queue, and is skipped because its key is no longer in `runs`. The key is beside the run
/// so that taking a run reads none of the run's memory under the lock.
type RunQueue = VecDeque<(RunKey, Arc<Run>)>;

struct ScheduledRun {
    run: Arc<Run>,
    agent: AgentId,
    stage: Stage,
}

/// The queue that a run is in, until it starts.
#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// In no queue, until it is released.
    Held,
    Backlog,
    Ready,
    FollowUp,
    Started,
}

/// Applies one agent's `max_concurrency`.
struct AgentQueue {
    /// How many more of the agent's runs may be in the flock's queues or executing.
    permits: usize,
    /// How many of the agent's runs are in `Scheduler::ready`. Its later runs must not overtake them.
    ready: usize,
    /// The runs that wait for a permit.
    backlog: RunQueue,
}

impl Scheduler {
    pub(super) fn new(max_concurrency: usize, agent_limits: impl Iterator<Item = Option<usize>>) -> Self {
        let agent_queue = |limit: Option<usize>| AgentQueue {
            permits: limit.unwrap_or(usize::MAX),
            ready: 0,
            backlog: RunQueue::new(),
        };
        Self {
            runs: SecondaryMap::new(),
            ready: RunQueue::new(),
            follow_ups: RunQueue::new(),
            overtakes: 0,
            agents: agent_limits.map(agent_queue).collect(),
            max_concurrency,
            executing: 0,
            queued: 0,
        }
    }

    pub(super) fn queued(&self) -> usize {
        self.queued
    }

    /// How many more runs the flock's limit lets execute.
    pub(super) fn free_slots(&self) -> usize {
        self.max_concurrency - self.executing
    }

    /// How many runs have their agent's permit, and have yet to start.
    pub(super) fn waiting_for_slot(&self) -> usize {
        self.ready.len() + self.follow_ups.len()
    }

    /// How many of those are in the ready queue, where they overtake none.
    pub(super) fn ready_runs(&self) -> usize {
        self.ready.len()
    }

    pub(super) fn executing(&self) -> usize {
        self.executing
    }

    pub(super) fn len(&self) -> usize {
        self.runs.len()
    }

    pub(super) fn get(&self, key: RunKey) -> Option<&Arc<Run>> {
        self.runs.get(key).map(|scheduled| &scheduled.run)
    }

    /// Every run, with whether it has started.
    pub(super) fn runs(&self) -> impl Iterator<Item = (&Arc<Run>, bool)> {
        self.runs.values().map(|scheduled| (&scheduled.run, scheduled.stage == Stage::Started))
    }

    pub(super) fn is_started(&self, key: RunKey) -> bool {
        self.runs.get(key).is_some_and(|scheduled| scheduled.stage == Stage::Started)
    }

    pub(super) fn keys(&self) -> Vec<RunKey> {
        self.runs.keys().collect()
    }

    /// Counts a run as queued, but lets it start only after [`release`](Self::release).
    pub(super) fn hold(&mut self, run: Arc<Run>) {
        self.runs.insert(run.key, ScheduledRun { agent: run.agent_id, run, stage: Stage::Held });
        self.queued += 1;
    }

    /// Queues a run that is held, unless it has been aborted.
    pub(super) fn release(&mut self, key: RunKey) {
        if let Some(held) = self.runs.remove(key) {
            self.queued -= 1;
            self.enqueue(held.run);
        }
    }

    pub(super) fn enqueue(&mut self, run: Arc<Run>) {
        let key = run.key;
        let agent = run.agent_id;
        let agent_queue = &mut self.agents[agent];
        let may_overtake = agent_queue.ready == 0 && run.inputs.iter().any(|input| input.header().origin.is_some());
        let (stage, queue) = if agent_queue.permits == 0 {
            (Stage::Backlog, &mut agent_queue.backlog)
        } else if may_overtake && self.executing + self.follow_ups.len() + 1 < self.max_concurrency {
            (Stage::FollowUp, &mut self.follow_ups)
        } else {
            (Stage::Ready, &mut self.ready)
        };
        queue.push_back((key, run.clone()));
        agent_queue.permits -= usize::from(stage != Stage::Backlog);
        agent_queue.ready += usize::from(stage == Stage::Ready);
        self.runs.insert(key, ScheduledRun { run, agent, stage });
        self.queued += 1;
    }

    /// Takes a run to execute now. Its worker must call [`end_execution`](Self::end_execution) afterwards.
    pub(super) fn start_next(&mut self) -> Option<Arc<Run>> {
        while self.executing < self.max_concurrency {
            let queue = if !self.follow_ups.is_empty() && (self.ready.is_empty() || self.overtakes < MAX_OVERTAKES) {
                self.overtakes += 1;
                &mut self.follow_ups
            } else {
                self.overtakes = 0;
                &mut self.ready
            };
            let (key, run) = queue.pop_front()?;
            if let Some(ScheduledRun { agent, stage, .. }) = self.runs.get_mut(key) {
                self.agents[*agent].ready -= usize::from(*stage == Stage::Ready);
                *stage = Stage::Started;
                self.queued -= 1;
                self.executing += 1;
                return Some(run);
            }
        }
        None
    }

    /// Frees what a run of this agent has taken of both concurrency limits.
    pub(super) fn end_execution(&mut self, agent: AgentId) {
        self.executing -= 1;
        self.release_permit(agent);
    }

    /// Forgets a run that has ended or was aborted, and gives it back if it had started.
    pub(super) fn remove(&mut self, key: RunKey) -> Option<Arc<Run>> {
        let ScheduledRun { run, agent, stage } = self.runs.remove(key)?;
        self.queued -= usize::from(stage != Stage::Started);
        self.agents[agent].ready -= usize::from(stage == Stage::Ready);
        if matches!(stage, Stage::Ready | Stage::FollowUp) {
            self.release_permit(agent);
        }
        (stage == Stage::Started).then_some(run)
    }

    /// Passes a permit on to the oldest run in the agent's backlog, if there is one.
    fn release_permit(&mut self, agent: AgentId) {
        let agent_queue = &mut self.agents[agent];
        while let Some((key, run)) = agent_queue.backlog.pop_front() {
            if let Some(scheduled) = self.runs.get_mut(key) {
                scheduled.stage = Stage::Ready;
                agent_queue.ready += 1;
                self.ready.push_back((key, run));
                return;
            }
        }
        agent_queue.permits += 1;
    }
}
