//! A type's JSON Schema, as a model can follow it.
//!
//! Core's `read` turns a schema into a [`Shape`]. `write` spells that in a provider's [`Dialect`], and core's `restore`
//! turns a value of that shape back into the JSON of the Rust type. `parameters` does the three for a tool.

mod dialect;
mod parameters;
mod rules;
#[cfg(test)]
mod tests;
mod write;

pub(crate) use flock_core::unstable::schema::{
    Decode, Definition, Field, Kind, Presence, Reading, Shape, field_names, join, legal_name, read, restore, type_of,
    union, unknown_key,
};

pub(crate) use self::dialect::Dialect;
pub(crate) use self::parameters::Parameters;
pub(crate) use self::rules::restate;
pub(crate) use self::write::write;
