//! What a workflow needs to know to start each agent's activities: the task queue, the attempts and the timeout.

use std::collections::BTreeMap;
use std::time::Duration;

use flock_core::Flock;
use flock_core::unstable::Access;
use flock_core::unstable::cluster::WiringLayout;
use flock_core::unstable::spec::AgentSpec;

use crate::Temporal;

/// How many attempts of one run may be lost with their workers, on top of its `retries`.
pub(crate) const MAX_LOST_ATTEMPTS: u32 = 5;
/// The cap on an agent's `timeout` and on a timer, and the timeout of an agent that has none.
pub(crate) const MAX_TIMEOUT: Duration = Duration::from_secs(365 * 24 * 3600);
/// The time that an activity gets for reading a run's inputs and committing its outputs.
const STORE_ALLOWANCE: Duration = Duration::from_secs(300);

/// All that a workflow knows beside its history.
pub(crate) struct WorkflowSettings {
    pub(crate) layout: WiringLayout,
    /// In the order of the flock's agents.
    pub(crate) agents: Vec<AgentSettings>,
    pub(crate) heartbeat_timeout: Duration,
}

pub(crate) struct AgentSettings {
    pub(crate) name: String,
    pub(crate) task_queue: String,
    pub(crate) max_attempts: u32,
    /// The worker enforces the agent's own `timeout`. This longer one catches an agent that never yields.
    pub(crate) activity_timeout: Duration,
    max_concurrency: Option<usize>,
}

impl WorkflowSettings {
    pub(crate) fn new(options: &Temporal, flock: &Flock) -> Self {
        let access = Access::unrestricted(flock.clone());
        let agents = access.agents().map(|agent| {
            let group = Some(options.queue_of(agent.name)).filter(|queue| **queue != options.queue);
            let mut task_queue = format!("{}/{}", options.queue, group.map_or("agents", String::as_str));
            // Temporal limits concurrency for each task queue, so an agent with a limit needs a queue of its own.
            if agent.max_concurrency.is_some() {
                task_queue = format!("{task_queue}/{}", agent.name);
            }
            let activity_timeout = longest_work(&agent).map_or(MAX_TIMEOUT, |work| work + STORE_ALLOWANCE);
            AgentSettings {
                name: agent.name.to_owned(),
                task_queue,
                max_attempts: agent.retries.saturating_add(1 + MAX_LOST_ATTEMPTS).min(i32::MAX as u32),
                activity_timeout,
                max_concurrency: agent.max_concurrency,
            }
        });
        Self { layout: WiringLayout::of(flock), agents: agents.collect(), heartbeat_timeout: options.heartbeat_timeout }
    }

    /// The task queues of the agents that this process runs, each with how many activities it may execute at once.
    pub(crate) fn served_queues(&self, options: &Temporal, max_concurrency: usize) -> BTreeMap<&str, usize> {
        self.agents
            .iter()
            .filter(|agent| options.polled_queues.contains(options.queue_of(&agent.name)))
            .map(|agent| (&*agent.task_queue, agent.max_concurrency.unwrap_or(usize::MAX).min(max_concurrency)))
            .collect()
    }
}

/// How long the agent's code may take in one activity, if that has a limit. The hooks before an attempt have the same
/// `timeout` as the attempt. The last attempt is followed by all those of a fallback, with the pauses between them.
fn longest_work(agent: &AgentSpec<'_>) -> Option<Duration> {
    let own = agent.timeout?.min(MAX_TIMEOUT) * 2;
    match agent.fallback {
        None => Some(own),
        Some(backup) if backup.retries == 0 => Some(own + longest_work(backup)?),
        Some(_) => None,
    }
}
