//! Reads the records of one type, from a table or from JSON.

use std::io::{BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use super::columns::{Columns, list};
use super::header::Header;
use super::{Decimal, Format, Note, Take, json, table};
use crate::BoxError;
use crate::data::schema::{Kind, OutsideSchema};
use crate::data::types::TypeInfo;

/// What is known of an input before it is read.
pub struct Layout {
    /// With `None`, the start of the input decides.
    pub format: Option<Format>,
    /// With `None`, a number that has two meanings is refused.
    pub decimal: Option<Decimal>,
    /// The type of every record. `None` for envelopes.
    pub info: Option<&'static TypeInfo>,
}

/// `input` as UTF-8, whatever its byte order mark says.
pub(crate) fn decoded(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input)
}

/// Gives each record to `take`, until that gives false. `note` is told what is left out.
pub fn read(input: impl Read, layout: Layout, note: Note<'_>, take: Take<'_>) -> Result<(), BoxError> {
    let Layout { format, decimal, info } = layout;
    let mut input = BufReader::new(decoded(input));
    let schema = info.and_then(|info| OutsideSchema::read(info.name(), &info.schema()).ok());
    let columns = match schema.map(|schema| schema.shape.kind) {
        Some(Kind::Object(fields)) => Columns { fields, aliases: Vec::new() },
        _ => Columns::default(),
    };
    let is_table = matches!(format, Some(Format::Csv | Format::Tsv));
    if is_table && columns.fields.is_empty() {
        return Err(match info {
            Some(info) => format!("a table needs a type with named fields, and `{}` has none", info.name()).into(),
            None => "the rows of a table are all of one type: name it with `--type`".into(),
        });
    }

    let mut start = Vec::new();
    if is_table || (format.is_none() && !columns.fields.is_empty()) {
        match Header::find(&mut input, &mut start, &columns, format)? {
            Some(header) => {
                let unused = Vec::from_iter(header.unused().into_iter().map(|(_, name)| name));
                if !unused.is_empty() {
                    note(format!("These columns name no field, and are left out: {}", list(&unused)));
                }
                return Ok(table::read(start.chain(input), &header, decimal, note, |record, _| take(record))?);
            }
            None if is_table => return Ok(()),
            None => {}
        }
    }
    let records_are_arrays = info.is_some_and(|info| info.schema()["type"] == "array");
    Ok(json::read(start.chain(input), format, records_are_arrays, take)?)
}
