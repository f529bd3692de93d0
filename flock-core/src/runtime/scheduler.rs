//! Decides when a run that the board has started gets a task.

use std::collections::VecDeque;
use std::sync::Arc;

use slotmap::SecondaryMap;

use super::Run;
use crate::board::{AgentId, RunKey};

/// First come, first served, within the flock's limit and each agent's.
pub(super) struct Scheduler {
    runs: SecondaryMap<RunKey, (Arc<Run>, Stage)>,
    /// The queues may name runs that were aborted; a stale key finds nothing.
    ready: VecDeque<RunKey>,
    lanes: Vec<Lane>,
    limit: usize,
    executing: usize,
    queued: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Its agent is at its own limit.
    Backlog,
    Ready,
    Started,
}

struct Lane {
    /// How many more of the agent's runs may be ready or executing.
    room: usize,
    backlog: VecDeque<RunKey>,
}

impl Scheduler {
    pub(super) fn new(limit: usize, agent_limits: impl Iterator<Item = Option<usize>>) -> Self {
        let lanes = agent_limits.map(|limit| Lane { room: limit.unwrap_or(usize::MAX), backlog: VecDeque::new() });
        Self {
            runs: SecondaryMap::new(),
            ready: VecDeque::new(),
            lanes: lanes.collect(),
            limit,
            executing: 0,
            queued: 0,
        }
    }

    pub(super) fn queued(&self) -> usize {
        self.queued
    }

    pub(super) fn is_idle(&self) -> bool {
        self.executing + self.queued == 0
    }

    pub(super) fn get(&self, key: RunKey) -> Option<&Arc<Run>> {
        self.runs.get(key).map(|(run, _)| run)
    }

    pub(super) fn keys(&self) -> Vec<RunKey> {
        self.runs.keys().collect()
    }

    pub(super) fn enqueue(&mut self, run: Arc<Run>) {
        let (key, lane) = (run.key, &mut self.lanes[run.agent]);
        let stage = if lane.room == 0 {
            lane.backlog.push_back(key);
            Stage::Backlog
        } else {
            lane.room -= 1;
            self.ready.push_back(key);
            Stage::Ready
        };
        self.runs.insert(key, (run, stage));
        self.queued += 1;
    }

    /// A run to execute now. Its task must call `vacate`.
    pub(super) fn next(&mut self) -> Option<Arc<Run>> {
        while self.executing < self.limit {
            if let Some((run, stage)) = self.runs.get_mut(self.ready.pop_front()?) {
                *stage = Stage::Started;
                self.queued -= 1;
                self.executing += 1;
                return Some(run.clone());
            }
        }
        None
    }

    pub(super) fn vacate(&mut self, agent: AgentId) {
        self.executing -= 1;
        self.make_room(agent);
    }

    /// Forgets a run that has ended or was aborted, and gives it back if it had a task.
    pub(super) fn remove(&mut self, key: RunKey) -> Option<Arc<Run>> {
        let (run, stage) = self.runs.remove(key)?;
        self.queued -= usize::from(stage != Stage::Started);
        if stage == Stage::Ready {
            self.make_room(run.agent);
        }
        (stage == Stage::Started).then_some(run)
    }

    fn make_room(&mut self, agent: AgentId) {
        let lane = &mut self.lanes[agent];
        while let Some(key) = lane.backlog.pop_front() {
            if let Some((_, stage)) = self.runs.get_mut(key) {
                *stage = Stage::Ready;
                return self.ready.push_back(key);
            }
        }
        lane.room += 1;
    }
}
