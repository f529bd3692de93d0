//! The options with which a program puts its flock on Temporal, and their checks.

use std::collections::BTreeMap;
use std::time::Duration;

use flock_core::unstable::Access;
use flock_core::unstable::spec::When;
use flock_core::{AgentName, DriverSetup, Error, Flock, Result};
use futures::future::BoxFuture;

const MAX_NAME_BYTES: usize = 100;
/// Temporal ends a history at 51,200 events, and allows it 10,000 signals.
const MAX_HISTORY_RANGE: std::ops::RangeInclusive<u32> = 50..=20_000;

/// Puts a flock on Temporal, through [`FlockBuilder::temporal`](flock_core::FlockBuilder::temporal).
///
/// All processes that have the same task queue, store and agents are one flock. The server, its namespace, TLS and
/// the API key come from `TEMPORAL_ADDRESS` and Temporal's other variables, or from its `temporal.toml`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Temporal {
    pub(crate) queue: String,
    pub(crate) address: Option<String>,
    pub(crate) namespace: Option<String>,
    /// The queue that `queue_for` has given each agent, by the agent's name.
    pub(crate) agent_queues: BTreeMap<String, String>,
    /// The queues that this process works on.
    pub(crate) polled_queues: Vec<String>,
    pub(crate) heartbeat_timeout: Duration,
    pub(crate) max_history: u32,
}

impl Temporal {
    /// Takes the name of the flock's task queue, of 1 to 100 bytes. This process works on it.
    pub fn new(task_queue: impl Into<String>) -> Self {
        let queue = task_queue.into();
        Self {
            polled_queues: vec![queue.clone()],
            queue,
            address: None,
            namespace: None,
            agent_queues: BTreeMap::new(),
            heartbeat_timeout: Duration::from_secs(15),
            max_history: 10_000,
        }
    }

    /// Sets the server's `host:port`, in place of the environment.
    pub fn address(self, address: impl Into<String>) -> Self {
        Self { address: Some(address.into()), ..self }
    }

    /// Sets the namespace, in place of the environment.
    pub fn namespace(self, namespace: impl Into<String>) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Has an agent run only in the processes that [work on](Self::work_on) this queue. Say it in every process.
    ///
    /// The agents of its inner workflows run there too. A name such as `"parent/inner"` gives one of those its own queue.
    pub fn queue_for<Kind>(mut self, agent: impl AgentName<Kind>, queue: impl Into<String>) -> Self {
        self.agent_queues.insert(agent.agent_name().to_string(), queue.into());
        self
    }

    /// Sets the queues that this process works on: the flock's own, and those of [`queue_for`](Self::queue_for).
    pub fn work_on(self, queues: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { polled_queues: queues.into_iter().map(Into::into).collect(), ..self }
    }

    /// Has this process work on no queue. It publishes, waits and reads, and needs no engine or state.
    pub fn client_only(self) -> Self {
        Self { polled_queues: Vec::new(), ..self }
    }

    /// Sets how long a worker may be silent before its runs go to another, 15 s by default and at least 1 s.
    pub fn heartbeat_timeout(self, heartbeat_timeout: Duration) -> Self {
        Self { heartbeat_timeout, ..self }
    }

    /// Sets after how many events, from 50 to 20,000, a workflow continues as new. It is 10,000 by default.
    pub fn max_history(self, events: u32) -> Self {
        Self { max_history: events, ..self }
    }

    pub(crate) fn queue_of(&self, agent: &str) -> &String {
        // An inner agent follows the nearest of its callers that has a queue.
        let mut path = std::iter::successors(Some(agent), |name| Some(name.rsplit_once('/')?.0));
        path.find_map(|name| self.agent_queues.get(name)).unwrap_or(&self.queue)
    }

    /// Whether this process works on the flock's own queue, and so runs workflows.
    pub(crate) fn polls_main_queue(&self) -> bool {
        self.polled_queues.contains(&self.queue)
    }

    fn problems(&self, flock: &Flock) -> Vec<String> {
        let access = Access::unrestricted(flock.clone());
        let mut problems = Vec::new();
        for name in self.agent_queues.values().chain([&self.queue]) {
            if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains('/') || name.contains(char::is_control) {
                problems.push(format!("the task queue {name:?} must have 1 to {MAX_NAME_BYTES} bytes, and no `/`"));
            }
        }
        for name in self.agent_queues.keys().filter(|name| access.agents().all(|agent| agent.name != *name)) {
            let suffix = format!("/{name}");
            problems.push(match access.agents().find(|agent| agent.name.ends_with(&suffix)) {
                Some(inner) => format!("`queue_for` names `{name}`, an inner agent: give its path, \"{}\"", inner.name),
                None => format!("`queue_for` names `{name}`, which is not in this flock"),
            });
        }
        let is_known = |name: &String| *name == self.queue || self.agent_queues.values().any(|queue| queue == name);
        for name in self.polled_queues.iter().filter(|name| !is_known(name)) {
            problems
                .push(format!("`work_on` names `{name}`, which is neither the flock's queue nor one of `queue_for`"));
        }
        for agent in access.agents() {
            if let Some(When::Every(period)) = agent.schedule.map(|schedule| schedule.when)
                && period.subsec_nanos() > 0
            {
                problems
                    .push(format!("Temporal's schedules count whole seconds, and that of `{}` does not", agent.name));
            }
        }
        if self.heartbeat_timeout < Duration::from_secs(1) {
            problems.push("`heartbeat_timeout` must be at least 1 s".to_owned());
        }
        if !MAX_HISTORY_RANGE.contains(&self.max_history) {
            problems.push(format!("`max_history` must be from 50 to 20,000, and is {}", self.max_history));
        }
        problems
    }
}

impl DriverSetup for Temporal {
    fn is_distributed(&self) -> bool {
        true
    }

    fn serves(&self, agent: &str) -> bool {
        self.polled_queues.contains(self.queue_of(agent))
    }

    fn start(mut self: Box<Self>, flock: Flock) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let problems = self.problems(&flock);
            if !problems.is_empty() {
                return Err(Error::Build(problems));
            }
            // A flock that accepts no work, such as a read-only one, polls no queue.
            if Access::unrestricted(flock.clone()).check_open().is_err() {
                self.polled_queues.clear();
            }
            crate::workers::start(*self, flock).await
        })
    }
}
