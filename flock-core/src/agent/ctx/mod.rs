//! What an agent may take beside its inputs.

mod decisions;
mod reading;
mod trigger;
mod writes;

use std::any::{TypeId, type_name};
use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

pub use self::reading::note_quoted_reply;
pub use self::trigger::Trigger;
pub(crate) use self::writes::PendingWrites;
use self::writes::SharedWrites;
use crate::agent::engine::DynEngine;
use crate::agent::run::Run;
use crate::agent::services::Services;
use crate::data::artifact::unpublished;
use crate::data::types::{Value, Values};
use crate::data::visibility::Viewer;
use crate::{AnyArtifact, Artifact, Contract, CorrelationId, EngineRequest, Error, FlockType, Result, RunId};

/// The run in which an agent finds itself. Take it as a parameter, in any position.
#[derive(Clone)]
pub struct Ctx {
    pub(crate) services: Arc<Services>,
    pub(crate) run: Arc<Run>,
    pub(crate) attempt: u32,
    pub(crate) writes: Option<SharedWrites>,
}

impl Ctx {
    pub(crate) fn new(services: Arc<Services>, run: Arc<Run>) -> Self {
        Self { services, run, attempt: 1, writes: None }
    }

    pub(crate) fn span(&self) -> tracing::Span {
        tracing::info_span!("run", agent = self.agent(), correlation_id = %self.correlation_id(), run_id = %self.run_id())
    }

    /// The inputs in the gate's declared order, those of one type side by side.
    pub fn inputs(&self) -> &[AnyArtifact] {
        self.run.changed_inputs().unwrap_or(&self.run.inputs)
    }

    pub(crate) fn state<T: Send + Sync + 'static>(&self) -> Result<State<T>> {
        let state =
            self.services.resources.states.get(&TypeId::of::<T>()).and_then(|state| state.clone().downcast().ok());
        state.map(State).ok_or_else(|| Error::Build(vec![format!("the builder was given no `{}`", type_name::<T>())]))
    }

    /// The name of the agent.
    pub fn agent(&self) -> &str {
        self.run.agent.name()
    }

    /// The cascade of the first input, which the outputs join.
    pub fn correlation_id(&self) -> &CorrelationId {
        &self.run.lineage.cascade
    }

    /// The id of the run. Every attempt has the same, so it serves as an idempotency key.
    pub fn run_id(&self) -> RunId {
        self.run.origin().run_id()
    }

    /// Which attempt this is, from 1.
    pub fn attempt(&self) -> u32 {
        self.attempt
    }

    /// The tenant that this run serves: the agent's own, or for a `per_tenant` agent that of its inputs.
    pub fn tenant(&self) -> Option<&str> {
        self.viewer().tenant
    }

    /// Whose request this run serves, in an [`Application`](crate::application::Application).
    pub fn principal(&self) -> Option<&str> {
        self.run.lineage.principal.as_deref().map(String::as_str)
    }

    fn viewer(&self) -> Viewer<'_> {
        self.run.agent.spec().viewer(self.run.tenant.as_deref())
    }

    /// Asks the agent's engine for one valid `T`, made from `input`. Nothing is published.
    pub async fn generate<T: FlockType>(&self, input: &impl EngineInput) -> Result<T> {
        let agent = &self.run.agent;
        let engine = agent.engine.as_ref().ok_or_else(|| Error::Other(agent.lacks_engine().into()))?;
        self.ask(&**engine, agent.contract.asking_for::<T>(), input.values().0).await
    }

    pub(crate) async fn ask<T: FlockType>(
        &self,
        engine: &dyn DynEngine,
        contract: Contract,
        inputs: Vec<Value>,
    ) -> Result<T> {
        let now = self.services.clock.now();
        let visibility = self.run.visibility(now);
        let inputs = inputs.into_iter().map(|value| unpublished(value, &self.run.lineage, now, visibility.clone()));
        let inputs = inputs.collect::<Result<_>>()?;
        let values = engine.run(EngineRequest::new(self, contract, inputs)).await?.values;
        values.iter().try_for_each(Value::validate)?;
        let problem = format!("the engine was asked for one {}, and made {values:?}", T::NAME);
        let mut values = values.into();
        T::take(&mut values).filter(|_| values.is_empty()).ok_or_else(|| Error::Other(problem.into()))
    }
}

impl fmt::Debug for Ctx {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("Ctx");
        fields.field("agent", &self.agent()).field("correlation_id", self.correlation_id()).finish_non_exhaustive()
    }
}

/// What [`Ctx::generate`] takes: a Flock type, an `Artifact`, a `Vec` of these, or a tuple of references to them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a Flock type",
    note = "put `#[flock_type]` on its definition"
)]
pub trait EngineInput: Sync {
    #[doc(hidden)]
    fn values(&self) -> Copies;
}

/// The values of an [`EngineInput`]. Nothing outside can make one, which seals the trait.
pub struct Copies(Vec<Value>);

impl<T: FlockType> EngineInput for T {
    fn values(&self) -> Copies {
        Copies(vec![Value { info: T::INFO, payload: (T::INFO.methods.clone)(self) }])
    }
}

impl<T: FlockType> EngineInput for Artifact<T> {
    fn values(&self) -> Copies {
        T::values(self)
    }
}

impl<I: EngineInput> EngineInput for Vec<I> {
    fn values(&self) -> Copies {
        Copies(self.iter().flat_map(|input| input.values().0).collect())
    }
}

macro_rules! engine_input_for_tuple {
    ($($member:ident)*) => {
        #[allow(non_snake_case)]
        impl<$($member: EngineInput),*> EngineInput for ($(&$member,)*) {
            fn values(&self) -> Copies {
                let ($($member,)*) = self;
                Copies(std::iter::empty()$(.chain($member::values($member).0))*.collect())
            }
        }
    };
}

for_each_arity!(engine_input_for_tuple);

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
