//! Makes a record of each row of CSV or TSV.

use std::io::{self, Read};

use serde_json::{Value, json};

use super::header::{Column, Header};
use super::number::Notation;
use super::rows::{Row, Rows};
use super::{Decimal, Note, Record, cell};
use crate::data::schema::Presence;

/// `input` begins at the top of the file, and not at the header. `take` gets each record with the cells of its row, and
/// gives false to stop the reading.
pub(crate) fn read(
    input: impl Read,
    header: &Header<'_>,
    decimal: Option<Decimal>,
    note: Note<'_>,
    mut take: impl FnMut(Record, &Row) -> bool,
) -> io::Result<()> {
    let notation = Notation { decimal, has_commas_between_cells: header.separator == b',' && header.names.len() > 1 };
    let mut rows = Rows::new(input, header.separator);
    while let Some(row) = rows.next()? {
        let is_empty = row.cells.iter().all(|cell| cell.trim_ascii().is_empty());
        if is_empty || is_header(&row, header) {
            continue;
        }
        if row.line < header.line {
            note(format!("Line {} is above the header, and is left out.", row.line));
        } else if !take(Record { line: row.line, size: row.size, json: record(&row, header, notation) }, &row) {
            break;
        }
    }
    Ok(())
}

/// Files that were joined repeat their header. In a single column, the same word may be a value.
fn is_header(row: &Row, header: &Header<'_>) -> bool {
    let cells = row.cells.iter().map(|cell| cell.strip_prefix("\u{feff}".as_bytes()).unwrap_or(cell).trim_ascii());
    row.line == header.line || (header.names.len() > 1 && cells.eq(header.names.iter().map(String::as_bytes)))
}

fn record(row: &Row, header: &Header<'_>, notation: Notation) -> Result<Value, String> {
    if !row.is_well_quoted {
        return Err(
            "a cell begins with a quote and does not end with it; close it, and double each quote inside".into()
        );
    }
    let width = header.names.len();
    if row.cells.iter().skip(width).any(|cell| !cell.trim_ascii().is_empty()) {
        let separator = char::from(header.separator);
        let count = row.cells.len();
        return Err(format!("it has {count} cells and the header has {width}; quote a cell that holds {separator:?}"));
    }

    let mut filled = Vec::new();
    let mut empty = Vec::new();
    for column in &header.columns {
        let Some(bytes) = row.cells.get(column.position) else {
            // Some programs leave out the empty cells at the end of a row.
            if column.path[0].presence == Presence::Required {
                return Err(in_column(header, column, "the row ends before it".to_owned()));
            }
            continue;
        };
        let text = text_of(bytes, header.is_spaced && column.position > 0);
        let text = text.map_err(|why| in_column(header, column, why.to_owned()))?;
        if text.trim().is_empty() { empty.push((column, text)) } else { filled.push((column, text)) }
    }

    let mut record = json!({});
    // The empty cells come last, when it is known which of the optional objects are there.
    for (column, text) in filled.into_iter().chain(empty) {
        if text.trim().is_empty() && !is_required(column, &record) {
            continue;
        }
        let Some(field) = column.path.last() else { continue };
        let value = cell::read(text, &field.shape, notation).map_err(|why| in_column(header, column, why))?;
        *column.path.iter().fold(&mut record, |object, field| &mut object[&field.name]) = value;
    }
    Ok(record)
}

fn text_of(cell: &[u8], is_after_space: bool) -> Result<&str, &'static str> {
    let text = str::from_utf8(cell).map_err(|_| "the text is not UTF-8; save the file as CSV UTF-8")?;
    match text.strip_prefix(' ').filter(|_| is_after_space) {
        Some(text) if text.starts_with('"') => Err("its quote follows a space; put it right after the separator"),
        unspaced => Ok(unspaced.unwrap_or(text)),
    }
}

/// Whether each field on the way to the column's is required, or is in `record` already.
fn is_required(column: &Column<'_>, mut record: &Value) -> bool {
    column.path.iter().all(|field| {
        record = &record[&field.name];
        field.presence == Presence::Required || !record.is_null()
    })
}

fn in_column(header: &Header<'_>, column: &Column<'_>, why: String) -> String {
    format!("column `{}`: {why}", header.names[column.position])
}
