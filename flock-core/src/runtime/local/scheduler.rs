//! Decides when a run that the board has started gets a worker.

use std::collections::VecDeque;
use std::sync::Arc;

use slotmap::SecondaryMap;

use crate::agent::run::Run;
use crate::board::{AgentId, RunKey};

/// How many runs in a row may go ahead of an older one.
const MAX_OVERTAKES: usize = 256;

/// First come, first served, within the flock's limit and each agent's.
///
/// While the flock is below its limit, every ready run is about to start. Then the runs that follow other runs go
/// first, so that a cascade ends while its data is in the processor's cache.
pub(super) struct Scheduler {
    runs: SecondaryMap<RunKey, Entry>,
    ready: Queue,
    following: Queue,
    overtakes: usize,
    lanes: Vec<Lane>,
    limit: usize,
    executing: usize,
    queued: usize,
}

/// It may hold runs that were aborted, whose keys find nothing. Taking a run reads none of it under the lock.
type Queue = VecDeque<(RunKey, Arc<Run>)>;

struct Entry {
    run: Arc<Run>,
    agent: AgentId,
    stage: Stage,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Its agent is at its own limit.
    Backlog,
    Ready,
    Following,
    Started,
}

struct Lane {
    /// How many more of the agent's runs may be ready or executing.
    room: usize,
    /// How many of its runs are in `ready`, which its later ones must not overtake.
    ready: usize,
    backlog: Queue,
}

impl Scheduler {
    pub(super) fn new(limit: usize, agent_limits: impl Iterator<Item = Option<usize>>) -> Self {
        let lane = |limit: Option<usize>| Lane { room: limit.unwrap_or(usize::MAX), ready: 0, backlog: Queue::new() };
        let (runs, ready, following) = Default::default();
        Self {
            runs,
            ready,
            following,
            overtakes: 0,
            lanes: agent_limits.map(lane).collect(),
            limit,
            executing: 0,
            queued: 0,
        }
    }

    pub(super) fn queued(&self) -> usize {
        self.queued
    }

    /// How many runs could start now.
    pub(super) fn startable(&self) -> usize {
        (self.limit - self.executing).min(self.ready.len() + self.following.len())
    }

    pub(super) fn is_idle(&self) -> bool {
        self.executing + self.queued == 0
    }

    pub(super) fn get(&self, key: RunKey) -> Option<&Arc<Run>> {
        self.runs.get(key).map(|entry| &entry.run)
    }

    /// Each with whether it has started.
    pub(super) fn runs(&self) -> impl Iterator<Item = (&Arc<Run>, bool)> {
        self.runs.values().map(|entry| (&entry.run, entry.stage == Stage::Started))
    }

    pub(super) fn keys(&self) -> Vec<RunKey> {
        self.runs.keys().collect()
    }

    pub(super) fn enqueue(&mut self, run: Arc<Run>) {
        let (key, agent) = (run.key, run.agent_id);
        let lane = &mut self.lanes[agent];
        let follows = lane.ready == 0 && run.inputs.iter().any(|input| input.header().origin.is_some());
        let (stage, queue) = if lane.room == 0 {
            (Stage::Backlog, &mut lane.backlog)
        } else if follows && self.executing + self.following.len() + 1 < self.limit {
            (Stage::Following, &mut self.following)
        } else {
            (Stage::Ready, &mut self.ready)
        };
        queue.push_back((key, run.clone()));
        lane.room -= usize::from(stage != Stage::Backlog);
        lane.ready += usize::from(stage == Stage::Ready);
        self.runs.insert(key, Entry { run, agent, stage });
        self.queued += 1;
    }

    /// A run to execute now. Its worker must call `vacate`.
    pub(super) fn next(&mut self) -> Option<Arc<Run>> {
        while self.executing < self.limit {
            let overtakes = !self.following.is_empty() && (self.ready.is_empty() || self.overtakes < MAX_OVERTAKES);
            self.overtakes = if overtakes { self.overtakes + 1 } else { 0 };
            let (key, run) = if overtakes { &mut self.following } else { &mut self.ready }.pop_front()?;
            if let Some(Entry { agent, stage, .. }) = self.runs.get_mut(key) {
                self.lanes[*agent].ready -= usize::from(*stage == Stage::Ready);
                *stage = Stage::Started;
                self.queued -= 1;
                self.executing += 1;
                return Some(run);
            }
        }
        None
    }

    pub(super) fn vacate(&mut self, agent: AgentId) {
        self.executing -= 1;
        self.make_room(agent);
    }

    /// Forgets a run that has ended or was aborted, and gives it back if it had started.
    pub(super) fn remove(&mut self, key: RunKey) -> Option<Arc<Run>> {
        let Entry { run, agent, stage } = self.runs.remove(key)?;
        self.queued -= usize::from(stage != Stage::Started);
        self.lanes[agent].ready -= usize::from(stage == Stage::Ready);
        if matches!(stage, Stage::Ready | Stage::Following) {
            self.make_room(agent);
        }
        (stage == Stage::Started).then_some(run)
    }

    fn make_room(&mut self, agent: AgentId) {
        let lane = &mut self.lanes[agent];
        while let Some((key, run)) = lane.backlog.pop_front() {
            if let Some(entry) = self.runs.get_mut(key) {
                entry.stage = Stage::Ready;
                lane.ready += 1;
                return self.ready.push_back((key, run));
            }
        }
        lane.room += 1;
    }
}
