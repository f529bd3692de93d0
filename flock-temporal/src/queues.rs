//! Where each agent's activities go, and on which terms.

use std::collections::BTreeMap;
use std::time::Duration;

use flock_core::Flock;
use flock_core::unstable::Access;
use flock_core::unstable::cluster::WiringLayout;

use crate::Temporal;

/// How many workers may die under one run, beside its `retries`.
pub(crate) const LOST_ATTEMPTS: u32 = 5;
pub(crate) const LONGEST_RUN: Duration = Duration::from_secs(365 * 24 * 3600);
/// For reading the inputs and landing the outputs.
const AROUND_A_RUN: Duration = Duration::from_secs(300);

/// All that a workflow knows beside its history.
pub(crate) struct Terms {
    pub(crate) layout: WiringLayout,
    /// In the flock's order.
    pub(crate) agents: Vec<AgentTerms>,
    pub(crate) heartbeat_timeout: Duration,
}

pub(crate) struct AgentTerms {
    pub(crate) name: String,
    pub(crate) task_queue: String,
    pub(crate) attempts: u32,
    /// The agent's `timeout` is kept in its process. This one catches an agent that never yields.
    pub(crate) timeout: Duration,
    slots: Option<usize>,
}

impl Terms {
    pub(crate) fn new(options: &Temporal, flock: &Flock) -> Self {
        let access = Access::unrestricted(flock.clone());
        let agents = access.agents().map(|agent| {
            let group = options.queues.get(agent.name).filter(|queue| **queue != options.queue);
            let shared = format!("{}/{}", options.queue, group.map_or("agents", String::as_str));
            AgentTerms {
                name: agent.name.to_owned(),
                // A worker has one number of slots for each queue.
                task_queue: if agent.max_concurrency.is_some() { format!("{shared}/{}", agent.name) } else { shared },
                attempts: agent.retries.saturating_add(1 + LOST_ATTEMPTS).min(i32::MAX as u32),
                timeout: agent.timeout.map_or(LONGEST_RUN, |it| it.min(LONGEST_RUN) * 2 + AROUND_A_RUN),
                slots: agent.max_concurrency,
            }
        });
        Self { layout: WiringLayout::of(flock), agents: agents.collect(), heartbeat_timeout: options.heartbeat_timeout }
    }

    /// The queues of the agents that this process runs, each with its slots.
    pub(crate) fn worked(&self, options: &Temporal, max_concurrency: usize) -> BTreeMap<&str, usize> {
        let served = self.agents.iter().filter(|agent| options.worked.contains(options.queue_of(&agent.name)));
        served.map(|agent| (&*agent.task_queue, agent.slots.unwrap_or(usize::MAX).min(max_concurrency))).collect()
    }
}
