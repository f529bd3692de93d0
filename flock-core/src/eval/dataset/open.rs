//! Reads a dataset of Rust types.

use std::path::Path;

use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Dataset;
use super::reader::{Layout, Reader};
use super::side::{EXPECTED_KEYS, INPUT_KEYS, Side};
use crate::data::types::validate::validate;
use crate::{Error, Result};

/// What a file can give as an input or an expected value: a flock type, the enum of a `#[decision]`, a `bool`, a
/// `String`, a number, `serde_json::Value`, or an `Option`, a `Vec` or a tuple of these.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be read from a dataset",
    note = "put `#[flock_type]` on its definition"
)]
pub trait CaseValue: Serialize + DeserializeOwned + JsonSchema {}

#[diagnostic::do_not_recommend]
impl<T: Serialize + DeserializeOwned + JsonSchema> CaseValue for T {}

impl<In: CaseValue, Expected: CaseValue> Dataset<In, Expected> {
    /// Reads a file of up to 256 MiB, in the format that its name says.
    ///
    /// | Name | Holds |
    /// |---|---|
    /// | `.jsonl`, `.ndjson` | A case on each line, as in [`from_json_lines`](Self::from_json_lines) |
    /// | `.json`, `.yaml`, `.yml` | A dataset of pydantic-evals, or a list of cases |
    /// | `.csv`, `.tsv`, `.tab` | A header, and a row for each case |
    ///
    /// # Errors
    ///
    /// - [`Error::File`] if the file cannot be read, or if a case does not fit the types or breaks a field rule. It
    ///   names the line and the field. YAML, CSV and TSV also give it without the feature `datasets`.
    /// - [`Error::Unsupported`] if no file could describe `In` or `Expected`.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let layout = Self::layout()?;
        Reader::new(&layout, &|input, expected| Self::convert(&layout, input, expected)).open(path.as_ref(), None)
    }

    /// Reads a case from each line, such as `{"inputs": {"text": "Paid twice"}, "expected_output": "billing"}`.
    ///
    /// # Errors
    ///
    /// - [`Error::InvalidArgument`] if a line is not JSON, or if its case does not fit the types or breaks a field
    ///   rule. It names the line and the field.
    /// - [`Error::Unsupported`] if no file could describe `In` or `Expected`.
    pub fn from_json_lines(text: &str) -> Result<Self> {
        let layout = Self::layout()?;
        let convert = |input, expected| Self::convert(&layout, input, expected);
        let mut reader = Reader::new(&layout, &convert);
        reader.read_json_lines(text.as_bytes())?;
        reader.finish().map_err(|why| Error::InvalidArgument(format!("cannot read the cases: {why}")))
    }

    fn layout() -> Result<Layout> {
        let input = Side::of(INPUT_KEYS, schemars::schema_for!(In).as_value());
        let expected = Side::of(EXPECTED_KEYS, schemars::schema_for!(Expected).as_value());
        Ok(Layout::new(input.map_err(Error::Unsupported)?, expected.map_err(Error::Unsupported)?))
    }

    fn convert(layout: &Layout, input: Value, expected: Value) -> Result<(In, Expected), String> {
        Ok((deserialize(&layout.input, input)?, deserialize(&layout.expected, expected)?))
    }
}

fn deserialize<T: CaseValue>(side: &Side, mut json: Value) -> Result<T, String> {
    if side.is_tuple {
        json = side.members().iter().map(|member| json[&member.name].take()).collect();
    }
    let value: T = serde_path_to_error::deserialize(json).map_err(|error| {
        let path = if error.path().iter().len() == 0 { String::new() } else { error.path().to_string() };
        side.fault(&path, error.inner())
    })?;
    validate("case", &value).map_err(|error| side.fault(error.path(), error.rule()))?;
    Ok(value)
}
