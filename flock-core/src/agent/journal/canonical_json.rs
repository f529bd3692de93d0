//! Writes a value as text that is the same in every process, although a `HashMap` or a `HashSet` in it is not.

use serde_json::Value as Json;

use crate::data::key::KeySchema;
use crate::data::types::Value;
use crate::{Error, Result};

pub(crate) fn of_value(value: &Value) -> Result<String> {
    let json = value.info.methods.write_json(&*value.payload).map_err(|error| Error::Other(error.into()))?;
    Ok(with_schema(json, value.info.schema()))
}

pub(crate) fn of_values(values: &[Value]) -> Result<Vec<String>> {
    values.iter().map(of_value).collect()
}

pub(super) fn with_schema(mut json: Json, schema: Json) -> String {
    json.sort_all_objects();
    String::from_utf8_lossy(&KeySchema::of_type(schema).encode(json).0).into_owned()
}
