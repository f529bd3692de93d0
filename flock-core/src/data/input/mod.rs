//! Splits a user's file into records, each with its line, and holds only one at a time. `flock run` and datasets use
//! it.
//!
//! `json` reads JSON and JSON Lines. A `table` is CSV or TSV: its `rows` follow a `header`, whose `columns` say which
//! field each `cell` fills, and so whether it is a `number` or one of some `words`. `records` chooses between the two.
//! Tables need the feature `datasets`.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

#[cfg(feature = "datasets")]
mod cell;
pub(crate) mod columns;
#[cfg(feature = "datasets")]
pub(crate) mod header;
pub(crate) mod json;
#[cfg(feature = "datasets")]
mod number;
#[cfg(feature = "datasets")]
pub(crate) mod records;
#[cfg(feature = "datasets")]
mod rows;
#[cfg(feature = "datasets")]
pub(crate) mod table;
pub(crate) mod words;

use std::path::Path;

use serde_json::Value;

const MAX_RECORD_BYTES: usize = 16 << 20;

/// One value of the input.
pub struct Record {
    /// Where it begins.
    pub line: usize,
    /// How many bytes of the input it took.
    pub size: usize,
    /// The value, or why it cannot be read.
    pub json: Result<Value, String>,
}

/// Gets each record, and gives false to stop the reading.
type Take<'a> = &'a mut dyn FnMut(Record) -> bool;

/// Gets a sentence about each part of the input that is left out.
#[cfg(feature = "datasets")]
type Note<'a> = &'a mut dyn FnMut(String);

/// The kinds of file that hold records.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Format {
    Json,
    Jsonl,
    Csv,
    Tsv,
}

/// The decimal mark of a table's numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum Decimal {
    Point,
    Comma,
}

impl Format {
    /// What the name of a file says.
    pub fn of_file(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_string_lossy().to_lowercase() {
            "json" => Some(Self::Json),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            _ => None,
        }
    }
}

fn too_long() -> String {
    format!("a record may have {MAX_RECORD_BYTES} bytes")
}
