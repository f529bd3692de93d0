//! What the builder decides about the runtime.

use std::sync::Arc;
use std::time::Duration;

use super::FlockHook;
use super::outbox::Subscription;
use crate::Retention;
use crate::agent::Agent;
use crate::board::Limits;
use crate::spec::WorkflowSpec;

pub(crate) struct Settings {
    /// `None` for a flock that was composed at run time.
    pub(crate) workflow: Option<&'static WorkflowSpec>,
    /// How long a durable store may go on failing.
    pub(crate) store_timeout: Duration,
    /// `None` if the flock has no components.
    pub(crate) flock_hook: Option<FlockHook>,
    /// Those of the components, with distinct names.
    pub(crate) subscriptions: Vec<Subscription>,
    pub(crate) max_concurrency: usize,
    pub(crate) max_pending: usize,
    pub(crate) max_agent_iterations: u32,
    /// Between the attempts of a run.
    pub(crate) backoff: Backoff,
    pub(crate) retention: Option<Retention>,
    pub(crate) starts_paused: bool,
    /// No gate and no read reaches across cascades.
    pub(crate) is_isolated: bool,
    /// The tree of the `Definition` that the flock was built from, if it was.
    pub(crate) definition: Option<Arc<serde_json::Value>>,
    /// `None` until the builder has assembled its agents.
    pub(crate) outsider_setup: Option<OutsiderSetup>,
}

/// Gives an agent that is not in the flock what the builder has for its type. Its inner agents follow it.
pub(crate) type OutsiderSetup = Arc<dyn Fn(Agent) -> Vec<Agent> + Send + Sync>;

impl Settings {
    pub(super) fn board_limits(&self) -> Limits {
        Limits {
            max_agent_iterations: self.max_agent_iterations,
            max_waiting: self.retention.map(|retention| retention.waiting),
            max_wait: self.retention.and_then(|retention| retention.waiting_for),
            is_isolated: self.is_isolated,
        }
    }
}

/// The pause before a retry: it doubles from `first` up to `longest`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Backoff {
    pub(crate) first: Duration,
    pub(crate) longest: Duration,
}

impl Backoff {
    /// Between tries at a store that fails.
    pub(crate) const STORE: Self = Self { first: Duration::from_millis(50), longest: Duration::from_secs(2) };

    /// Up to a quarter is taken off at random, so that runs that failed together do not return together.
    pub(crate) fn after(self, failures: u32) -> Duration {
        let full = self.first.saturating_mul(2_u32.saturating_pow(failures.saturating_sub(1))).min(self.longest);
        full - (full / 1024) * u32::from(crate::base::id::random() as u8)
    }
}
