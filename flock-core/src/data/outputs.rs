//! Turns the outputs of a call into the type that its caller has asked for.

use crate::data::types::TypeInfo;
use crate::{AnyArtifact, Error, FlockType, Result};

/// Says that `T` is in the `outputs(..)` of this workflow.
#[diagnostic::on_unimplemented(
    message = "`{T}` is not an output of the workflow `{Self}`",
    label = "not one of its outputs",
    note = "ask for one of the types in `outputs(..)` of `{Self}`, or add `{T}` to them"
)]
pub trait Yields<T> {}

/// What a call of the workflow `W` can give. Each `T` must be in its `outputs(..)`.
///
/// | Type | Takes |
/// |---|---|
/// | `T` | Exactly one `T` |
/// | `Option<T>` | One `T` or none |
/// | `Vec<T>` | Any number of `T`, in the order of their branches |
/// | A tuple of these | Each of its parts. `()` takes nothing |
///
/// Another number is an [`Error::OutputCount`]. Outputs of a type that is not asked for are left out.
#[diagnostic::on_unimplemented(
    message = "a call of the workflow `{W}` cannot give `{Self}`",
    label = "not made of its outputs",
    note = "ask for a type in `outputs(..)` of `{W}`, an `Option` or a `Vec` of one, or a tuple of those"
)]
pub trait FromOutputs<W>: Sized {
    /// Picks its values from all the outputs of one call, and keeps their order.
    #[doc(hidden)]
    fn from_outputs(outputs: &[AnyArtifact]) -> Result<Self>;

    /// Appends the Flock types that it is made of, in order.
    #[doc(hidden)]
    fn list_output_types(types: &mut Vec<&'static TypeInfo>);
}

#[diagnostic::do_not_recommend]
impl<W: Yields<T>, T: FlockType> FromOutputs<W> for T {
    fn from_outputs(outputs: &[AnyArtifact]) -> Result<Self> {
        at_most_one(outputs)?.ok_or(Error::OutputCount { type_name: T::NAME, found: 0 })
    }

    fn list_output_types(types: &mut Vec<&'static TypeInfo>) {
        types.push(T::INFO);
    }
}

#[diagnostic::do_not_recommend]
impl<W: Yields<T>, T: FlockType> FromOutputs<W> for Option<T> {
    fn from_outputs(outputs: &[AnyArtifact]) -> Result<Self> {
        at_most_one(outputs)
    }

    fn list_output_types(types: &mut Vec<&'static TypeInfo>) {
        types.push(T::INFO);
    }
}

#[diagnostic::do_not_recommend]
impl<W: Yields<T>, T: FlockType> FromOutputs<W> for Vec<T> {
    fn from_outputs(outputs: &[AnyArtifact]) -> Result<Self> {
        values_of(outputs)
    }

    fn list_output_types(types: &mut Vec<&'static TypeInfo>) {
        types.push(T::INFO);
    }
}

macro_rules! from_outputs_for_tuple {
    ($($element:ident)*) => {
        #[allow(unused_variables)]
        #[diagnostic::do_not_recommend]
        impl<W, $($element: FromOutputs<W>),*> FromOutputs<W> for ($($element,)*) {
            fn from_outputs(outputs: &[AnyArtifact]) -> Result<Self> {
                Ok(($($element::from_outputs(outputs)?,)*))
            }

            fn list_output_types(types: &mut Vec<&'static TypeInfo>) {
                $($element::list_output_types(types);)*
            }
        }
    };
}

for_each_arity!(from_outputs_for_tuple);

fn at_most_one<T: FlockType>(outputs: &[AnyArtifact]) -> Result<Option<T>> {
    let mut values = values_of(outputs)?;
    match values.len() {
        0 | 1 => Ok(values.pop()),
        found => Err(Error::OutputCount { type_name: T::NAME, found }),
    }
}

fn values_of<T: FlockType>(outputs: &[AnyArtifact]) -> Result<Vec<T>> {
    let of_type = outputs.iter().filter(|output| output.header().info.name_hash == T::INFO.name_hash);
    of_type.map(|output| Ok(AnyArtifact::from(output.parse::<T>()?).to_value().into_typed())).collect()
}
