//! What a program says about Temporal, and what is checked about it.

use std::collections::BTreeMap;
use std::time::Duration;

use flock_core::unstable::Access;
use flock_core::unstable::spec::When;
use flock_core::{DriverSetup, Error, Flock, IntoAgent, Result};
use futures::future::BoxFuture;

const MAX_NAME_BYTES: usize = 100;
/// A history ends at 51,200 events, and takes 10,000 signals.
const HISTORY_EVENTS: std::ops::RangeInclusive<u32> = 50..=20_000;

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
    /// By agent.
    pub(crate) queues: BTreeMap<String, String>,
    pub(crate) worked: Vec<String>,
    pub(crate) heartbeat_timeout: Duration,
    pub(crate) history_events: u32,
}

impl Temporal {
    /// Takes the name of the flock's task queue, of 1 to 100 bytes. This process works on it.
    pub fn new(task_queue: impl Into<String>) -> Self {
        let queue = task_queue.into();
        Self {
            worked: vec![queue.clone()],
            queue,
            address: None,
            namespace: None,
            queues: BTreeMap::new(),
            heartbeat_timeout: Duration::from_secs(15),
            history_events: 10_000,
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
    pub fn queue_for<Kind>(mut self, agent: impl IntoAgent<Kind>, queue: impl Into<String>) -> Self {
        self.queues.insert(agent.into_name().to_string(), queue.into());
        self
    }

    /// Sets the queues that this process works on: the flock's own, and those of [`queue_for`](Self::queue_for).
    pub fn work_on(self, queues: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { worked: queues.into_iter().map(Into::into).collect(), ..self }
    }

    /// Has this process work on no queue. It publishes, waits and reads, and needs no engine or state.
    pub fn client_only(self) -> Self {
        Self { worked: Vec::new(), ..self }
    }

    /// Sets how long a worker may be silent before its runs go to another, 15 s by default and at least 1 s.
    pub fn heartbeat_timeout(self, heartbeat_timeout: Duration) -> Self {
        Self { heartbeat_timeout, ..self }
    }

    /// Sets after how many events, from 50 to 20,000, a workflow continues as new. It is 10,000 by default.
    pub fn max_history(self, events: u32) -> Self {
        Self { history_events: events, ..self }
    }

    pub(crate) fn queue_of(&self, agent: &str) -> &String {
        self.queues.get(agent).unwrap_or(&self.queue)
    }

    fn problems(&self, flock: &Flock) -> Vec<String> {
        let (access, mut problems) = (Access::unrestricted(flock.clone()), Vec::new());
        for name in self.queues.values().chain([&self.queue]) {
            if !(1..=MAX_NAME_BYTES).contains(&name.len()) || name.contains(|it: char| it == '/' || it.is_control()) {
                problems.push(format!("the task queue {name:?} must have 1 to {MAX_NAME_BYTES} bytes, and no `/`"));
            }
        }
        for name in self.queues.keys().filter(|name| access.agents().all(|agent| agent.name != *name)) {
            problems.push(format!("`queue_for` names `{name}`, which is not in this flock"));
        }
        for name in
            self.worked.iter().filter(|it| **it != self.queue && !self.queues.values().any(|queue| queue == *it))
        {
            problems
                .push(format!("`work_on` names `{name}`, which is neither the flock's queue nor one of `queue_for`"));
        }
        for agent in access.agents() {
            if matches!(agent.schedule.map(|it| it.when), Some(When::Every(period)) if period.subsec_nanos() > 0) {
                problems
                    .push(format!("Temporal's schedules count whole seconds, and that of `{}` does not", agent.name));
            }
        }
        if self.heartbeat_timeout < Duration::from_secs(1) {
            problems.push("`heartbeat_timeout` must be at least 1 s".to_owned());
        }
        if !HISTORY_EVENTS.contains(&self.history_events) {
            problems.push(format!("`max_history` must be from 50 to 20,000, and is {}", self.history_events));
        }
        problems
    }
}

impl DriverSetup for Temporal {
    fn is_distributed(&self) -> bool {
        true
    }

    fn serves(&self, agent: &str) -> bool {
        self.worked.contains(self.queue_of(agent))
    }

    fn start(mut self: Box<Self>, flock: Flock) -> BoxFuture<'static, Result<()>> {
        Box::pin(async move {
            let problems = self.problems(&flock);
            if !problems.is_empty() {
                return Err(Error::Build(problems));
            }
            if Access::unrestricted(flock.clone()).check_open().is_err() {
                self.worked.clear();
            }
            crate::workers::start(*self, flock).await
        })
    }
}
