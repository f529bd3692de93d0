//! How the inputs of a run become the arguments of an agent's fn, or of a check.
//!
//! There is a trait for each shape of input, so that each can say in its error what to write. None has a
//! `FlockType` bound, so a type that lacks `#[flock_type]` causes one error only, in the agent's spec.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use std::any::type_name;

use crate::data::types::typed;
use crate::{AnyArtifact, Artifact, BoxError, Ctx, State};

/// A parameter for one `T`.
#[diagnostic::on_unimplemented(
    message = "this parameter is `{Self}`, but the agent consumes one `{T}` here",
    label = "expected `&{T}`, `{T}` or `Artifact<{T}>`",
    note = "the parameters follow the order of the types in `consumes(..)`"
)]
pub trait TakesOne<'a, T: 'static>: Sized {
    /// Converts an artifact that is a `T`.
    fn convert(artifact: &'a AnyArtifact) -> Self;

    /// Makes the argument.
    fn take(inputs: &'a [AnyArtifact]) -> Result<Self, BoxError> {
        of_type::<T, Self>(inputs).next().ok_or_else(|| wrong_count::<T>(1))
    }
}

const FILTERED: &str = "the inputs were filtered by type";

#[diagnostic::do_not_recommend]
impl<'a, T: 'static> TakesOne<'a, T> for &'a T {
    fn convert(artifact: &'a AnyArtifact) -> Self {
        typed(artifact.payload())
    }
}

#[diagnostic::do_not_recommend]
impl<T: 'static> TakesOne<'_, T> for T {
    fn convert(artifact: &AnyArtifact) -> Self {
        *artifact.to_value().payload.downcast().expect(FILTERED)
    }
}

#[diagnostic::do_not_recommend]
impl<T: 'static> TakesOne<'_, T> for Artifact<T> {
    fn convert(artifact: &AnyArtifact) -> Self {
        artifact.clone().typed().expect(FILTERED)
    }
}

/// A parameter for a type that a gate repeats.
#[diagnostic::on_unimplemented(
    message = "this parameter is `{Self}`, but the agent consumes {N} of `{T}` here",
    label = "expected `[{T}; {N}]` or `[Artifact<{T}>; {N}]`"
)]
pub trait TakesArray<'a, T, const N: usize>: Sized {
    /// Makes the argument.
    fn take(inputs: &'a [AnyArtifact]) -> Result<Self, BoxError>;
}

#[diagnostic::do_not_recommend]
impl<'a, T: 'static, P: TakesOne<'a, T>, const N: usize> TakesArray<'a, T, N> for [P; N] {
    fn take(inputs: &'a [AnyArtifact]) -> Result<Self, BoxError> {
        of_type::<T, P>(inputs).collect::<Vec<_>>().try_into().map_err(|_| wrong_count::<T>(N))
    }
}

/// A parameter for a batch, for `all(T)`, or for a type of which the gates give different numbers.
#[diagnostic::on_unimplemented(
    message = "this parameter is `{Self}`, but the agent consumes a list of `{T}` here",
    label = "expected `Vec<{T}>` or `Vec<Artifact<{T}>>`",
    note = "`batch(..)`, `all(..)` and gates that take different numbers of a type all give a list"
)]
pub trait TakesList<'a, T>: Sized {
    /// Makes the argument.
    fn take(inputs: &'a [AnyArtifact]) -> Result<Self, BoxError>;
}

#[diagnostic::do_not_recommend]
impl<'a, T: 'static, P: TakesOne<'a, T>> TakesList<'a, T> for Vec<P> {
    fn take(inputs: &'a [AnyArtifact]) -> Result<Self, BoxError> {
        Ok(of_type::<T, P>(inputs).collect())
    }
}

/// Defines the `Option` form of the trait `$present`, for a type that a run may lack.
macro_rules! optional {
    ($name:ident, $present:ident $(<$count:ident>)?, $label:tt) => {
        /// A parameter for a `maybe(T)`, or for a type that only some of the agent's gates consume.
        #[diagnostic::on_unimplemented(
            message = "this parameter is `{Self}`, but the agent consumes `{T}` here, and may fire without it",
            label = $label,
            note = "a type is optional in a `maybe(..)`, or if some `consumes(..)` lacks it, since each fires alone"
        )]
        pub trait $name<'a, T $(, const $count: usize)?>: Sized {
            /// Makes the argument.
            fn take(inputs: &'a [AnyArtifact]) -> Result<Self, BoxError>;
        }

        #[diagnostic::do_not_recommend]
        impl<'a, T: 'static, P $(, const $count: usize)?> $name<'a, T $(, $count)?> for Option<P>
        where
            P: $present<'a, T $(, $count)?>,
        {
            fn take(inputs: &'a [AnyArtifact]) -> Result<Self, BoxError> {
                let is_present = of_type::<T, &T>(inputs).next().is_some();
                is_present.then(|| P::take(inputs)).transpose()
            }
        }
    };
}

optional!(MayTakeOne, TakesOne, "expected `Option<&{T}>`, `Option<{T}>` or `Option<Artifact<{T}>>`");
optional!(MayTakeArray, TakesArray<N>, "expected `Option<[{T}; {N}]>` or `Option<[Artifact<{T}>; {N}]>`");
optional!(MayTakeList, TakesList, "expected `Option<Vec<{T}>>` or `Option<Vec<Artifact<{T}>>>`");

/// Makes the argument for a `State<T>` parameter.
pub fn take_state<T: Send + Sync + 'static>(ctx: &Ctx) -> Result<State<T>, BoxError> {
    Ok(ctx.state()?)
}

/// The inputs of type `T`, each converted to the parameter type `P`.
fn of_type<'a, T: 'static, P: TakesOne<'a, T>>(inputs: &'a [AnyArtifact]) -> impl Iterator<Item = P> {
    inputs.iter().filter(|input| input.payload().is::<T>()).map(P::convert)
}

#[cold]
fn wrong_count<T>(expected: usize) -> BoxError {
    format!("the agent needs {expected} of `{}` among its inputs", type_name::<T>()).into()
}
