//! Writes a dataset as JSON Lines, or as the YAML or JSON of pydantic-evals.

use std::path::Path;

use serde::Serialize;
use serde_json::{Value, json};

use super::formats::FileKind;
use super::{Case, Dataset, default_name};
use crate::data::input::Format;
use crate::data::types::validate::validate;
use crate::eval::file::replace;
use crate::{BoxError, Error, Result};

impl<In: Serialize, Expected: Serialize> Dataset<In, Expected> {
    /// Writes JSON Lines to a `.jsonl` file, or a dataset of pydantic-evals to a `.json` or `.yaml` file. Names,
    /// metadata and evaluators are kept. A file that exists is replaced once the new one is whole.
    ///
    /// # Errors
    ///
    /// [`Error::File`] if the file cannot be written, a case breaks a field rule, or the format cannot hold the
    /// dataset. YAML also gives it without the feature `datasets`.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        let path = path.as_ref();
        let saved = FileKind::of(path).and_then(|kind| Ok(replace(path, &self.to_text(kind)?)?));
        saved.map_err(|source| Error::File { action: "write", path: path.to_owned(), source })
    }

    fn to_text(&self, kind: FileKind) -> Result<String, BoxError> {
        match kind {
            FileKind::Records(Format::Jsonl) if !self.description.report_evaluators.is_empty() => {
                Err("JSON Lines have no place for its `report_evaluators`: save it as .yaml or .json".into())
            }
            // JSON Lines have no head, so each case gets the evaluators that are for all.
            FileKind::Records(Format::Jsonl) => {
                Ok(self.records(&self.description.evaluators)?.iter().map(|record| format!("{record}\n")).collect())
            }
            FileKind::Records(Format::Json) => Ok(format!("{:#}\n", self.document()?)),
            FileKind::Records(Format::Csv | Format::Tsv) => Err("a dataset is saved as .jsonl, .json or .yaml".into()),
            #[cfg(feature = "datasets")]
            FileKind::Yaml => Ok(serde_saphyr::to_string(&self.document()?)?),
            #[cfg(not(feature = "datasets"))]
            FileKind::Yaml => Err(super::formats::NEEDS_FEATURE.into()),
        }
    }

    /// pydantic-evals refuses any key of which it does not know, here and in a case.
    fn document(&self) -> Result<Value, BoxError> {
        let mut document = json!({});
        if let Some(name) = self.name() {
            document["name"] = name.into();
        }
        document["cases"] = self.records(&[])?.into();
        add_list(&mut document, "evaluators", &self.description.evaluators);
        add_list(&mut document, "report_evaluators", &self.description.report_evaluators);
        Ok(document)
    }

    fn records(&self, more_evaluators: &[Value]) -> Result<Vec<Value>, String> {
        let record = |(position, case): (usize, &Case<In, Expected>)| {
            case.record(position, more_evaluators).map_err(|why| format!("`{}`: {why}", case.name))
        };
        self.iter().enumerate().map(record).collect()
    }
}

impl<In: Serialize, Expected: Serialize> Case<In, Expected> {
    fn record(&self, position: usize, more_evaluators: &[Value]) -> Result<Value, BoxError> {
        let mut record = json!({});
        if self.name != default_name(position) {
            record["name"] = self.name.as_str().into();
        }
        record["inputs"] = to_json("input", &self.input)?;
        record["expected_output"] = to_json("expected value", &self.expected)?;
        if !self.metadata.is_null() {
            record["metadata"] = self.metadata.clone();
        }
        add_list(&mut record, "evaluators", &[&self.evaluators, more_evaluators].concat());
        Ok(record)
    }
}

fn add_list(object: &mut Value, key: &str, items: &[Value]) {
    if !items.is_empty() {
        object[key] = items.into();
    }
}

/// It goes through text, because `to_value` would write `0.9_f32` as 0.8999999761581421.
fn to_json(what: &'static str, value: &impl Serialize) -> Result<Value, BoxError> {
    validate(what, value)?;
    Ok(serde_json::from_str(&serde_json::to_string(value)?)?)
}
