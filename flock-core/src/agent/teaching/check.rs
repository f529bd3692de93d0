//! `publishes(T, check = ..)`: a rule about an output and the inputs that it was made from.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::agent::groups::BatchGroups;
use crate::data::types::{Payload, ValidationError};
use crate::spec::{Amount, OutputSpec};
use crate::{AnyArtifact, BoxError, Ctx};

type ErasedCheck = Arc<dyn Fn(&Payload, &[AnyArtifact]) -> Result<(), BoxError> + Send + Sync>;

/// One `check = ..`.
#[derive(Clone)]
pub(crate) struct Check {
    /// The position of its type in the agent's outputs.
    pub(crate) output: usize,
    /// As the user wrote it.
    pub(crate) source: &'static str,
    pub(crate) call: ErasedCheck,
}

/// The checks of one output type, with the inputs that they hold its values to.
pub(crate) struct BoundChecks {
    type_name: &'static str,
    checks: Vec<Check>,
    inputs: CheckedInputs,
    has_refused: AtomicBool,
}

enum CheckedInputs {
    Shared(Vec<AnyArtifact>),
    /// With `fan_out = each`, a value answers for its own group of the batch.
    ByGroup(Vec<Vec<AnyArtifact>>),
}

impl BoundChecks {
    /// The checks of the run's `position`-th output. A backup's outputs must also pass those of its first agent.
    pub(crate) fn of_run(ctx: &Ctx, position: usize) -> Option<Self> {
        let of_backup = if ctx.is_backup { &ctx.acting().behavior.checks[..] } else { &[] };
        let checks = of_backup.iter().chain(&ctx.run.agent.behavior.checks).filter(|check| check.output == position);
        Self::new(checks, &ctx.acting().declared.outputs[position], ctx.inputs(), || BatchGroups::of(ctx).ok())
    }

    /// `None` if there is no check.
    pub(super) fn new<'a, 'i>(
        checks: impl Iterator<Item = &'a Check>,
        output: &OutputSpec,
        inputs: &[AnyArtifact],
        groups: impl FnOnce() -> Option<BatchGroups<'i>>,
    ) -> Option<Self> {
        let checks: Vec<_> = checks.cloned().collect();
        if checks.is_empty() {
            return None;
        }
        let inputs = match output.amount {
            Amount::Each => CheckedInputs::ByGroup(groups().map(|groups| groups.to_lists()).unwrap_or_default()),
            _ => CheckedInputs::Shared(inputs.to_vec()),
        };
        Some(Self { type_name: output.info.name, checks, inputs, has_refused: AtomicBool::new(false) })
    }

    /// The inputs of the type's `item`-th value. `None` if there are more values than groups.
    pub(crate) fn inputs_of(&self, item: usize) -> Option<&[AnyArtifact]> {
        match &self.inputs {
            CheckedInputs::Shared(inputs) => Some(inputs),
            CheckedInputs::ByGroup(groups) => groups.get(item).map(Vec::as_slice),
        }
    }

    /// Whether a check has given an error, which may quote the value that it refused.
    pub(crate) fn has_refused(&self) -> bool {
        self.has_refused.load(Ordering::Relaxed)
    }

    /// Checks the type's `item`-th value. As in a field rule, a panic is a refusal, since a model's reply can cause it.
    pub(crate) fn apply(&self, value: &Payload, item: usize) -> Result<(), ValidationError> {
        let invalid = |rule| {
            self.has_refused.store(true, Ordering::Relaxed);
            ValidationError::new(self.type_name, String::new(), rule)
        };
        let inputs = self.inputs_of(item).ok_or_else(|| invalid("there are more of these than inputs".to_owned()))?;
        for check in &self.checks {
            match catch_unwind(AssertUnwindSafe(|| (check.call)(value, inputs))) {
                Ok(outcome) => outcome.map_err(|error| invalid(error.to_string()))?,
                Err(_) => return Err(invalid("its `check` panicked".to_owned())),
            }
        }
        Ok(())
    }
}

/// The fn of a `check`, whose parameters after the output are `Inputs`. `Kind` only keeps the implementations apart.
#[diagnostic::on_unimplemented(
    message = "this fn is no check of `{T}`",
    label = "expected a fn that takes `&{T}`, and then each consumed type in the order of `consumes(..)`",
    note = "write it as `fn check(output: &{T}, input: &Input) -> Result<(), String>`"
)]
pub trait CheckFn<'a, T, Inputs, Returned, Kind> {
    /// Calls the fn.
    fn call_check(self, output: &'a T, inputs: Inputs) -> Returned;
}

macro_rules! check_fn {
    ($($input:ident)*) => {
        #[allow(non_snake_case)]
        #[diagnostic::do_not_recommend]
        impl<'a, F, T: 'a, Returned, $($input),*> CheckFn<'a, T, ($($input,)*), Returned, ()> for F
        where
            F: FnOnce(&'a T, $($input),*) -> Returned,
        {
            fn call_check(self, output: &'a T, ($($input,)*): ($($input,)*)) -> Returned {
                self(output, $($input),*)
            }
        }
    };
}

for_each_arity!(check_fn);

/// Nothing implements this. With one impl of [`CheckFn`] to choose from, rustc would give its own message about that
/// impl's bounds.
pub trait NoCheck {}

#[diagnostic::do_not_recommend]
impl<'a, F: NoCheck, T, Inputs> CheckFn<'a, T, Inputs, (), F> for F {
    fn call_check(self, _: &'a T, _: Inputs) {}
}

/// What a check returns.
#[diagnostic::on_unimplemented(
    message = "a `check` must return `Result<(), E>` with an error that prints, and this returns `{Self}`",
    note = "it is not async; return `Ok(())`, or what the model must change, as in `Err(\"quote the ticket\")`"
)]
pub trait CheckResult {
    /// Keeps the text of the error.
    fn into_outcome(self) -> Result<(), BoxError>;
}

#[diagnostic::do_not_recommend]
impl<E: Display> CheckResult for Result<(), E> {
    fn into_outcome(self) -> Result<(), BoxError> {
        self.map_err(|error| error.to_string().into())
    }
}
