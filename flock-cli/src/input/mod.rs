//! Splits the input into records, each with its line, and holds only one at a time.
//!
//! `json` reads JSON and JSON Lines. A `table` is CSV or TSV: its `rows` follow a `header`, which says which field each
//! `cell` fills, and so whether it is a `number`.

mod cell;
mod header;
mod json;
mod number;
mod rows;
mod table;

use std::io::{BufRead, BufReader, Read};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flock_core::BoxError;
use flock_core::unstable::spec::TypeInfo;
use flock_engines::unstable::{Kind, OutsideSchema};
use serde_json::Value;

use self::header::Header;
use crate::arguments::{Decimal, InputFormat};

const MAX_RECORD_BYTES: usize = 16 << 20;

pub(crate) struct Record {
    pub(crate) line: usize,
    /// How many bytes of the input it took.
    pub(crate) size: usize,
    pub(crate) json: Result<Value, String>,
}

/// Gets each record, and gives false to stop the reading.
type Take<'a> = &'a mut dyn FnMut(Record) -> bool;

pub(crate) struct Layout {
    /// With `None`, the start of the input decides.
    pub(crate) format: Option<InputFormat>,
    pub(crate) decimal: Option<Decimal>,
    /// The type of every record. `None` for envelopes.
    pub(crate) info: Option<&'static TypeInfo>,
}

impl InputFormat {
    pub(crate) fn of_file(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_string_lossy().to_lowercase() {
            "json" => Some(Self::Json),
            "jsonl" | "ndjson" => Some(Self::Jsonl),
            "csv" => Some(Self::Csv),
            "tsv" | "tab" => Some(Self::Tsv),
            _ => None,
        }
    }
}

pub(crate) fn read(input: impl Read, Layout { format, decimal, info }: Layout, take: Take<'_>) -> Result<(), BoxError> {
    let mut input = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input));
    let schema = info.and_then(|info| OutsideSchema::read(info.name(), &info.schema()).ok());
    let fields = match schema.as_ref().map(|schema| &schema.shape().kind) {
        Some(Kind::Object(fields)) => &fields[..],
        _ => &[],
    };
    let is_table = matches!(format, Some(InputFormat::Csv | InputFormat::Tsv));
    if is_table && fields.is_empty() {
        return Err(match info {
            Some(info) => format!("a table needs a type with named fields, and `{}` has none", info.name()).into(),
            None => "the rows of a table are all of one type: name it with `--type`".into(),
        });
    }

    let mut start = Vec::new();
    if is_table || (format.is_none() && !fields.is_empty()) {
        match Header::find(&mut input, &mut start, fields, format)? {
            Some(header) => return Ok(table::read(start.chain(input), &header, decimal, take)?),
            None if is_table => return Ok(()),
            None => {}
        }
    }
    let records_are_arrays = info.is_some_and(|info| info.schema()["type"] == "array");
    read_json(start.chain(input), format, records_are_arrays, take)
}

fn read_json(
    mut input: impl BufRead,
    format: Option<InputFormat>,
    records_are_arrays: bool,
    take: Take<'_>,
) -> Result<(), BoxError> {
    let mut line = 1;
    let is_list = json::skip_space(&mut input, &mut line)? == Some(b'[') && !records_are_arrays;
    match format {
        Some(InputFormat::Json) => Ok(json::document(input, line, is_list, take)?),
        _ => Ok(json::read(input, line, is_list, take)?),
    }
}

fn too_long() -> String {
    format!("a record may have {MAX_RECORD_BYTES} bytes")
}
