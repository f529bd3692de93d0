//! Words the compile error for a field whose type lacks `#[flock_type]`.
//!
//! For a field of type `Vec<Inner>`, the macro names `FieldType::<Vec<Inner>>::requires::<Inner>`. If the field's type
//! has a schema, that is the inherent fn, which asks nothing of `Inner`. So the check refuses nothing that the derive
//! of `JsonSchema` accepts. Otherwise it is the fn of [`MissingSchema`], whose bound gives the error.

use std::marker::PhantomData;

use schemars::JsonSchema;

/// A type that may be a field of a Flock type.
///
/// Only `JsonSchema` is required, as a proxy for all the derives: a bound for each would refuse fields that serde only
/// reads or only writes.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is nested in a Flock type or a tool's arguments, so it needs `#[flock_type]` too",
    label = "put `#[flock_type]` on the definition of this type",
    note = "that also mends the errors below about `{Self}`; a generic type needs it on its type arguments as well",
    note = "for a type of another crate, turn on its support for schemars, or mark the field `#[flock(opaque)]`"
)]
pub trait NestedType {}

#[diagnostic::do_not_recommend]
impl<T: JsonSchema + ?Sized> NestedType for T {}

/// The whole type of a field.
#[derive(Debug)]
pub struct FieldType<T: ?Sized>(PhantomData<T>);

impl<T: JsonSchema + ?Sized> FieldType<T> {
    /// Accepts any `Part`.
    pub fn requires<Part: ?Sized>() {}
}

/// What rustc falls back on when the type of a field has no schema.
pub trait MissingSchema {
    /// Refuses a `Part` of the field's type that has no schema either.
    fn requires<Part: NestedType + ?Sized>() {}
}

impl<T: ?Sized> MissingSchema for FieldType<T> {}
