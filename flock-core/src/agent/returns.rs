//! How the return value of an agent's fn becomes the outputs of a run.
//!
//! The macro takes apart the `Result` and the tuple that it can see, so that an error points at the part that is
//! wrong. The impls for `Result` here serve return types behind an alias.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use super::behavior::Returned;
use crate::BoxError;

/// The error of an agent's fn.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be the error of an agent",
    label = "this does not convert into `Box<dyn Error + Send + Sync>`",
    note = "use `flock::Result<T>`, `flock::BoxError`, `String`, or any `std::error::Error` that is `Send` and `Sync`"
)]
pub trait AgentError {
    /// Erases the error.
    fn boxed(self) -> BoxError;
}

#[diagnostic::do_not_recommend]
impl<E: Into<BoxError>> AgentError for E {
    fn boxed(self) -> BoxError {
        self.into()
    }
}

/// What a fn returns for a type that it publishes without `fan_out`.
#[diagnostic::on_unimplemented(
    message = "this returns `{Self}`, but the agent publishes one `{T}` here",
    label = "expected `{T}`, or `Option<{T}>` if the agent may decline",
    note = "to return a `Vec<{T}>`, say how many: `publishes({T}, fan_out = 0..)`"
)]
pub trait GivesOne<T> {
    /// `T` or `Option<T>`.
    type Output;

    /// Adds the value as the agent's `output`-th published type.
    fn put(self, output: usize, returned: &mut Returned) -> Result<(), BoxError>;
}

/// What a fn returns for a type that it publishes with `fan_out`.
#[diagnostic::on_unimplemented(
    message = "this returns `{Self}`, but the agent publishes `{T}` with `fan_out` here",
    label = "expected `Vec<{T}>`",
    note = "to return a single `{T}`, remove `fan_out`"
)]
pub trait GivesList<T> {
    /// `Vec<T>`.
    type Output;

    /// Adds the values as the agent's `output`-th published type.
    fn put(self, output: usize, returned: &mut Returned) -> Result<(), BoxError>;
}

/// Implements `$trait` for `$shape` and for a `Result` of it. `$values` turns a `$shape` into an iterator.
macro_rules! gives {
    ($trait:ident for $shape:ty, $values:expr) => {
        #[diagnostic::do_not_recommend]
        impl<T: Send + Sync + 'static> $trait<T> for $shape {
            type Output = Self;

            fn put(self, output: usize, returned: &mut Returned) -> Result<(), BoxError> {
                for value in $values(self) {
                    returned.push::<T>(output, value);
                }
                Ok(())
            }
        }

        #[diagnostic::do_not_recommend]
        impl<T: Send + Sync + 'static, E: AgentError> $trait<T> for Result<$shape, E> {
            type Output = $shape;

            fn put(self, output: usize, returned: &mut Returned) -> Result<(), BoxError> {
                <$shape as $trait<T>>::put(self.map_err(E::boxed)?, output, returned)
            }
        }
    };
}

gives!(GivesOne for T, std::iter::once);
gives!(GivesOne for Option<T>, Option::into_iter);
gives!(GivesList for Vec<T>, Vec::into_iter);

/// What a fn returns if it publishes nothing.
#[diagnostic::on_unimplemented(
    message = "this returns `{Self}`, but the agent publishes nothing",
    label = "expected `()` or `Result<(), _>`",
    note = "to publish what it returns, add `publishes(..)` to the attribute"
)]
pub trait GivesNothing {
    /// Returns the fn's error, if it failed.
    fn finish(self) -> Result<(), BoxError>;
}

#[diagnostic::do_not_recommend]
impl GivesNothing for () {
    fn finish(self) -> Result<(), BoxError> {
        Ok(())
    }
}

#[diagnostic::do_not_recommend]
impl<E: AgentError> GivesNothing for Result<(), E> {
    fn finish(self) -> Result<(), BoxError> {
        self.map_err(E::boxed)
    }
}

/// What a fn returns if it publishes `N` types.
#[diagnostic::on_unimplemented(
    message = "this returns `{Self}`, but the agent publishes {N} types",
    label = "expected a tuple of {N}, in the order of `publishes(..)`",
    note = "to publish only some of them in a run, make those members of the tuple an `Option`"
)]
pub trait GivesTuple<const N: usize> {
    /// The tuple.
    type Output;

    /// Takes the tuple out of its `Result`.
    fn into_tuple(self) -> Result<Self::Output, BoxError>;
}

macro_rules! gives_tuple {
    ($($element:ident)*) => {
        gives_tuple!({ <[&str]>::len(&[$(stringify!($element)),*]) } $($element)*);
    };
    ($count:block $($element:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<$($element),*> GivesTuple<$count> for ($($element,)*) {
            type Output = Self;

            fn into_tuple(self) -> Result<Self, BoxError> {
                Ok(self)
            }
        }

        #[diagnostic::do_not_recommend]
        impl<E: AgentError, $($element),*> GivesTuple<$count> for Result<($($element,)*), E> {
            type Output = ($($element,)*);

            fn into_tuple(self) -> Result<Self::Output, BoxError> {
                self.map_err(E::boxed)
            }
        }
    };
}

for_each_arity!(gives_tuple);
