//! The inputs or outputs of a run, while a component may change them.

use crate::data::types::Value;
use crate::{Error, FlockType, Result};

/// The inputs or outputs of a run, in declared order. A component may change each value, but not their number.
#[derive(Debug)]
pub struct Payloads(pub(crate) Vec<Value>);

impl Payloads {
    /// The values of type `T`.
    pub fn of<T: FlockType>(&mut self) -> impl Iterator<Item = &mut T> {
        self.0.iter_mut().filter_map(|value| value.payload.downcast_mut())
    }

    /// Calls `edit` with the type name and JSON of each value, and keeps the changes. It is for components that serve
    /// any agent.
    ///
    /// # Errors
    ///
    /// [`Error::Invalid`] if a changed value no longer fits its type, and [`Error::Other`] if a value cannot be written
    /// as JSON. The changes to the values before it stay.
    pub fn edit_json(&mut self, mut edit: impl FnMut(&str, &mut serde_json::Value)) -> Result<()> {
        for Value { info, payload } in &mut self.0 {
            let before = info.methods.write_json(&**payload).map_err(|error| Error::Other(error.into()))?;
            let mut json = before.clone();
            edit(info.name, &mut json);
            if json != before {
                *payload = info.read_json(&json)?;
            }
        }
        Ok(())
    }
}
