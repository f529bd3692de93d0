//! Notes which Flock types a value holds while it is serialized.

use std::cell::RefCell;

use serde::Serialize;

use super::{StoredJson, Versions, edit_state, with_state};
use crate::data::types::{FlockType, Payload, TypeInfo, ValidationError};
use crate::{Error, Result};

thread_local! {
    static WRITING: RefCell<Option<Writing>> = const { RefCell::new(None) };
}

#[derive(Default)]
struct Writing {
    types: Vec<&'static TypeInfo>,
    /// Whether the next Flock value must be read back. It is false inside a value that has been.
    checks: bool,
    unreadable: Option<ValidationError>,
}

/// Lives for as long as a Flock value is being serialized.
#[derive(Debug)]
pub struct Serializing {
    was_checked: bool,
}

impl Serializing {
    /// Notes the value's type, if this thread is writing to a store.
    #[inline]
    pub fn begin<T: FlockType>(value: &T) -> Self {
        let was_checked = edit_state(&WRITING, |writing| writing.note(T::INFO)) == Some(true);
        if was_checked {
            check(T::INFO, value);
        }
        Self { was_checked }
    }
}

impl Drop for Serializing {
    #[inline]
    fn drop(&mut self) {
        if self.was_checked {
            edit_state(&WRITING, |writing| writing.checks = writing.unreadable.is_none());
        }
    }
}

impl Writing {
    /// Gives whether the value must be read back.
    fn note(&mut self, info: &'static TypeInfo) -> bool {
        if !self.types.iter().any(|noted| noted.is(info)) {
            self.types.push(info);
        }
        std::mem::take(&mut self.checks)
    }
}

fn check(info: &'static TypeInfo, payload: &Payload) {
    let (checked, _) = with_state(&WRITING, None, || info.check_reads_back(payload));
    edit_state(&WRITING, |writing| writing.unreadable = checked.err());
}

impl TypeInfo {
    /// The payload's JSON, with the versions of the other types in it.
    pub(crate) fn write_stored(&self, payload: &Payload) -> serde_json::Result<StoredJson> {
        let write = || {
            let json = (self.methods.to_text)(payload)?;
            // A declared value is text already. Checking it again serializes the Rust values in it.
            if self.shape.is_some_and(|shape| shape.holds_rust_types()) {
                self.read_text(&json).map_err(serde::ser::Error::custom)?;
            }
            Ok(json)
        };
        let (json, writing) = with_state(&WRITING, Some(Writing::default()), write);
        let mut types = writing.unwrap_or_default().types;
        types.retain(|info| !info.is(self));
        json.map(|json| StoredJson { json, versions: Versions::of(&types) })
    }
}

/// Writes a value whose own type may have no `Deserialize`, and fails if a Flock value in it cannot be read back.
pub(crate) fn write_checked<T: Serialize + ?Sized>(value: &T) -> Result<StoredJson> {
    let writing = Writing { checks: true, ..Writing::default() };
    let (json, writing) = with_state(&WRITING, Some(writing), || serde_json::to_string(value));
    let Writing { types, unreadable, .. } = writing.unwrap_or_default();
    if let Some(unreadable) = unreadable {
        return Err(unreadable.into());
    }
    Ok(StoredJson { json: json.map_err(|error| Error::Other(error.into()))?, versions: Versions::of(&types) })
}
