//! Lets an agent's fn ask its engine for a value, without publishing anything.

use super::Ctx;
use crate::agent::engine::DynEngine;
use crate::data::artifact::unpublished_artifact;
use crate::data::types::{Value, Values};
use crate::{Artifact, Contract, EngineReply, Error, FlockType, Result};

impl Ctx {
    /// Asks the agent's engine for one valid `T`, made from `input`. Nothing is published.
    ///
    /// If the agent publishes `T`, the engine gets the agent's examples, and the value must pass the `check` of `T`.
    ///
    /// The run's journal keeps the answer across waits and crashes. A retry asks anew, unless a later request has
    /// failed, or a step, a tool or a question has followed this one.
    ///
    /// # Errors
    ///
    /// - [`Error::Invalid`] if the input breaks a field rule, or the value that the engine made breaks one or fails the
    ///   `check`.
    /// - [`Error::Other`] with the engine's own error, or if the agent has no engine, or if that makes anything but one
    ///   `T`.
    #[doc(alias = "structured output")]
    pub async fn generate<T: FlockType>(&self, input: &impl EngineInput) -> Result<T> {
        let agent = self.acting();
        let engine = agent.engine.as_ref().ok_or_else(|| Error::Other(agent.missing_engine_message().into()))?;
        self.ask_engine(&**engine, agent.contract.asking_for::<T>(self), input.values().0).await
    }

    /// Runs `engine` on `inputs`, and fails unless it makes exactly one valid `T`.
    pub(crate) async fn ask_engine<T: FlockType>(
        &self,
        engine: &dyn DynEngine,
        contract: Contract,
        inputs: Vec<Value>,
    ) -> Result<T> {
        let now = self.services.clock.now();
        let visibility = self.run.visibility(now);
        let inputs =
            inputs.into_iter().map(|value| unpublished_artifact(value, &self.run.lineage, now, visibility.clone()));
        let inputs = inputs.collect::<Result<_>>()?;
        let checks = contract.outputs()[0].checks.clone();
        let take = |reply| {
            let value: T = only_value(reply)?;
            checks.iter().try_for_each(|checks| checks.apply(&value, 0))?;
            Ok(value)
        };
        self.request_value(engine, contract, inputs, take).await
    }
}

fn only_value<T: FlockType>(EngineReply { values }: EngineReply) -> Result<T> {
    values.iter().try_for_each(Value::validate)?;
    let problem = format!("the engine was asked for one {}, and made {values:?}", T::NAME);
    let mut values = values.into();
    T::take(&mut values).filter(|_| values.is_empty()).ok_or_else(|| Error::Other(problem.into()))
}

/// What [`Ctx::generate`] takes: a Flock type, an `Artifact`, a `Vec` of these, or a tuple of references to them.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a Flock type",
    note = "put `#[flock_type]` on its definition"
)]
pub trait EngineInput: Sync {
    #[doc(hidden)]
    fn values(&self) -> InputValues;
}

/// Copies of the values in an [`EngineInput`]. No other crate can construct this type, which seals the trait.
pub struct InputValues(Vec<Value>);

impl<T: FlockType> EngineInput for T {
    fn values(&self) -> InputValues {
        InputValues(vec![Value { info: T::INFO, payload: (T::INFO.methods.clone)(self) }])
    }
}

impl<T: FlockType> EngineInput for Artifact<T> {
    fn values(&self) -> InputValues {
        T::values(self)
    }
}

impl<I: EngineInput> EngineInput for Vec<I> {
    fn values(&self) -> InputValues {
        InputValues(self.iter().flat_map(|input| input.values().0).collect())
    }
}

macro_rules! engine_input_for_tuple {
    ($($element:ident)*) => {
        #[allow(non_snake_case)]
        impl<$($element: EngineInput),*> EngineInput for ($(&$element,)*) {
            fn values(&self) -> InputValues {
                let ($($element,)*) = self;
                InputValues(std::iter::empty()$(.chain($element::values($element).0))*.collect())
            }
        }
    };
}

for_each_arity!(engine_input_for_tuple);
