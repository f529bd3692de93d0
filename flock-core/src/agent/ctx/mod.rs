//! `Ctx` and `State`, the parameters that an agent's fn may take in addition to its inputs.
//!
//! The submodules add methods to `Ctx`: `reading` queries the blackboard, `writes` holds cascade state until it is
//! committed, `decisions` serves `when(..)`, and `trigger` serves `schedule(..)`. `generate` calls the agent's engine,
//! `ask` asks a person, and `call` runs an inner workflow. `observer` lets a recording follow all of that.

mod ask;
mod call;
mod decisions;
mod generate;
mod missing;
pub(crate) mod observer;
mod reading;
mod trigger;
mod writes;

use std::any::{TypeId, type_name};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub use self::ask::{Ask, AskedOutsideAnAgent, Asks, ask};
pub use self::call::IntoInputs;
pub use self::generate::EngineInput;
pub use self::missing::Missing;
use self::observer::Observation;
pub use self::reading::note_quoted_reply;
pub use self::trigger::Trigger;
pub(crate) use self::writes::PendingWrites;
use self::writes::SharedWrites;
use crate::agent::journal::Scope;
use crate::agent::registered::RegisteredAgent;
use crate::agent::run::Run;
use crate::agent::services::Services;
use crate::data::visibility::Viewer;
use crate::{AnyArtifact, CorrelationId, Error, Result, RunId};

/// An agent's handle to its current run. Take it as a parameter, in any position.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
/// use flock::prelude::*;
///
/// #[flock_type]
/// struct Url(String);
///
/// #[flock_type]
/// struct Page(String);
///
/// #[agent(consumes(Url), publishes(Page), retries = 1)]
/// async fn fetch(url: &Url, ctx: Ctx) -> Result<Page, &'static str> {
///     match ctx.attempt() {
///         1 => Err("the site is busy"),
///         attempt => Ok(Page(format!("{}, at attempt {attempt}", url.0))),
///     }
/// }
///
/// #[tokio::main]
/// async fn main() -> flock::Result<()> {
///     let flock = Flock::builder().agent(fetch).build().await?;
///     let page: Page = flock.call(Url("example.com".into())).await?;
///     assert_eq!(page.0, "example.com, at attempt 2");
///     Ok(())
/// }
/// ```
///
/// | To | Use |
/// |---|---|
/// | Have an effect that a retry or a restart does not repeat | [`step`](Self::step), [`run_id`](Self::run_id) |
/// | Ask a person, a model or another workflow | [`ask`](Self::ask), [`generate`](Self::generate), [`call`](Self::call) |
/// | Read the blackboard | [`ancestor`](Self::ancestor), [`query`](Self::query), [`history`](Self::history) |
/// | Keep a value for later runs of the cascade | [`set`](Self::set), [`get`](Self::get) |
/// | Know where the run stands | [`attempt`](Self::attempt), [`round`](Self::round), [`tenant`](Self::tenant) |
#[derive(Clone)]
pub struct Ctx {
    pub(crate) services: Arc<Services>,
    pub(crate) run: Arc<Run>,
    pub(crate) attempt: u32,
    /// Whether this is the handle of the agent's fallback, whose attempts count from 1 again.
    pub(crate) is_backup: bool,
    /// `None` outside an attempt.
    pub(crate) writes: Option<SharedWrites>,
    pub(crate) scope: Scope,
    /// Set by a test's recording engine.
    pub(crate) observation: Option<Arc<Observation>>,
}

impl Ctx {
    pub(crate) fn new(services: Arc<Services>, run: Arc<Run>) -> Self {
        Self { services, run, attempt: 1, is_backup: false, writes: None, scope: Scope::default(), observation: None }
    }

    /// The agent that does the work, with its own code, engine, tools and right to read: the run's, or its fallback.
    #[inline]
    pub(crate) fn acting(&self) -> &RegisteredAgent {
        match &self.run.agent.backup {
            Some(backup) if self.is_backup => backup,
            _ => &self.run.agent,
        }
    }

    pub(crate) fn span(&self) -> tracing::Span {
        tracing::info_span!("run", agent = self.agent(), correlation_id = %self.correlation_id(), run_id = %self.run_id())
    }

    /// The inputs in the gate's declared order, with those of one type adjacent.
    pub fn inputs(&self) -> &[AnyArtifact] {
        self.run.changed_inputs(self.is_backup).unwrap_or(&self.run.inputs)
    }

    pub(crate) fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        let states = &self.services.resources.states;
        let state = states.get(&TypeId::of::<T>()).and_then(|state| state.clone().downcast().ok());
        state.map(State).ok_or_else(|| Error::Build(vec![format!("the builder was given no `{}`", type_name::<T>())]))
    }

    /// The name of the agent. In a `fallback` it is that of the fallback.
    pub fn agent(&self) -> &str {
        self.acting().name()
    }

    /// The cascade of the first input, which the outputs join.
    pub fn correlation_id(&self) -> &CorrelationId {
        &self.run.lineage.cascade
    }

    /// The id of the run. It is the same in every attempt, so it serves as an idempotency key.
    #[doc(alias = "idempotency")]
    pub fn run_id(&self) -> RunId {
        self.run.id()
    }

    /// Which attempt this is, from 1. A `fallback` counts its own.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// Which round of its loop the run is in, from 1. A round ends when its work comes back to an agent that has run in
    /// it. Outside a loop this is 1.
    pub fn round(&self) -> u32 {
        let round = self.run.round().map_or(1, |round| round.number);
        self.tell_observer(observer::Action::ReadRound(round));
        round
    }

    /// The tenant that this run serves: the agent's own, or for a `per_tenant` agent that of its inputs.
    #[doc(alias = "multi-tenancy")]
    pub fn tenant(&self) -> Option<&str> {
        self.viewer().tenant
    }

    /// Whose request this run serves, in an [`Application`](crate::application::Application).
    pub fn principal(&self) -> Option<&str> {
        self.run.lineage.extras.principal.as_deref().map(String::as_str)
    }

    fn viewer(&self) -> Viewer<'_> {
        let first = self.run.agent.viewer(self.run.tenant.as_deref());
        // A `per_tenant` fallback serves the tenant that the first agent does.
        if self.is_backup { self.acting().viewer(first.tenant) } else { first }
    }
}

impl fmt::Debug for Ctx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Ctx");
        fields.field("agent", &self.agent()).field("correlation_id", self.correlation_id()).finish_non_exhaustive()
    }
}

/// A value that the builder was given with [`state`](crate::FlockBuilder::state). Take it as a parameter, in any
/// position.
#[derive(Debug)]
pub struct State<T>(Arc<T>);

impl<T> State<T> {
    /// Wraps a value, to call an agent's fn directly.
    pub fn new(value: T) -> Self {
        Self(Arc::new(value))
    }
}

impl<T> Clone for State<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<T> Deref for State<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}
