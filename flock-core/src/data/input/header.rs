//! Finds the header of a table and its separator, and matches its columns to fields.

use std::cmp::Reverse;
use std::io::BufRead;

use super::Format;
use super::columns::{Columns, list};
use super::rows::{Row, Rows};
use crate::BoxError;
use crate::data::schema::{Field, Presence};

/// The header must end within this many lines and bytes.
const MAX_LINES: usize = 50;
const MAX_BYTES: usize = 1 << 20;

pub(crate) struct Header<'a> {
    pub(crate) separator: u8,
    pub(crate) line: usize,
    /// Whether a space follows each separator, which is then no part of a cell.
    pub(crate) is_spaced: bool,
    /// As they are written, without spaces around them.
    pub(crate) names: Vec<String>,
    pub(crate) columns: Vec<Column<'a>>,
    /// The required fields that no column fills.
    missing: Vec<&'a str>,
}

pub(crate) struct Column<'a> {
    pub(crate) position: usize,
    /// The field that it fills, after those that hold that one.
    pub(crate) path: Vec<&'a Field>,
}

impl<'a> Header<'a> {
    /// Reads into `start` until that has a row which names every required field. `None` if the input is empty, or if
    /// it has no `format` and looks like JSON.
    pub(crate) fn find(
        input: &mut impl BufRead,
        start: &mut Vec<u8>,
        known: &'a Columns,
        format: Option<Format>,
    ) -> Result<Option<Self>, BoxError> {
        let separators: &[u8] = if format == Some(Format::Tsv) { b"\t,;|" } else { b",;\t|" };
        let mut nearest = None;
        let mut lines = 0;
        while lines < MAX_LINES && start.len() < MAX_BYTES {
            let end_of_last = start.len();
            let has_more = read_line(input, start)?;
            let line = start[end_of_last..].trim_ascii();
            // A title may be in brackets, and a list of records holds objects.
            let in_list = line.strip_prefix(b"[").map(<[u8]>::trim_ascii);
            let is_json = matches!(in_list.unwrap_or(line).first(), Some(b'{')) || matches!(in_list, Some(b"" | b"]"));
            if format.is_none() && is_json {
                return Ok(None);
            }
            if line.contains(&0) {
                return Err("it is not text in UTF-8, or in UTF-16 with a byte order mark: save it as CSV UTF-8".into());
            }
            if !line.is_empty() {
                lines += 1;
                nearest = Self::best_in(start, separators, known);
            }
            if let Some(header) = nearest.take_if(|header| header.missing.is_empty()) {
                header.check_doubles()?;
                return Ok(Some(header));
            }
            if !has_more {
                break;
            }
        }
        if lines == 0 && start.len() < MAX_BYTES {
            return Ok(None);
        }
        let encoding = match str::from_utf8(start).is_err_and(|error| error.error_len().is_some()) {
            true => "; the text is not UTF-8, so save it as CSV UTF-8",
            false => "",
        };
        Err(match nearest {
            Some(Self { line, missing, names, .. }) => {
                format!("the header on line {line} has {}, and lacks {}{encoding}", list(&names), list(&missing))
            }
            None => {
                let what = if format.is_none() { "it is not JSON, and no" } else { "no" };
                let names = Vec::from_iter(known.fields.iter().map(|field| &field.name));
                format!("{what} row at its top is a header that names the fields {}{encoding}", list(&names))
            }
        }
        .into())
    }

    /// The row of `text` that is most like a header.
    fn best_in(text: &[u8], separators: &[u8], known: &'a Columns) -> Option<Self> {
        let mut candidates = Vec::new();
        for &separator in separators {
            let mut rows = Rows::new(text, separator);
            while let Ok(Some(row)) = rows.next() {
                candidates.extend(row.is_well_quoted.then(|| Self::of(&row, separator, known)));
            }
        }
        candidates.retain(|header| !header.columns.is_empty());
        candidates.into_iter().min_by_key(|it| (it.missing.len(), Reverse(it.columns.len()), Reverse(it.names.len())))
    }

    fn of(row: &Row, separator: u8, known: &'a Columns) -> Self {
        let names = Vec::from_iter(row.cells.iter().map(|cell| String::from_utf8_lossy(cell).trim().to_owned()));
        let column = |(position, name): (usize, &String)| Some(Column { position, path: known.path_to(name)? });
        let columns = Vec::from_iter(names.iter().enumerate().filter_map(column));
        let is_filled = |field: &Field| columns.iter().any(|column| column.path[0].name == field.name);
        let missing = known.fields.iter().filter(|field| field.presence == Presence::Required && !is_filled(field));
        let missing = missing.map(|field| &*field.name).collect();
        let is_spaced = row.cells.len() > 1 && row.cells.iter().skip(1).all(|cell| cell.starts_with(b" "));
        Self { separator, line: row.line, is_spaced, names, columns, missing }
    }

    fn check_doubles(&self) -> Result<(), String> {
        for (nth, column) in self.columns.iter().enumerate() {
            let overlaps = |other: &&Column<'_>| other.path.iter().zip(&column.path).all(|(a, b)| a.name == b.name);
            if let Some(other) = self.columns[..nth].iter().find(overlaps) {
                let [first, second] = [other, column].map(|column| &self.names[column.position]);
                let field = &column.path[0].name;
                return Err(format!("line {}: the columns `{first}` and `{second}` both fill `{field}`", self.line));
            }
        }
        Ok(())
    }

    /// The columns that have a name and fill no field, each with its position.
    pub(crate) fn unused(&self) -> Vec<(usize, &String)> {
        let is_used = |position| self.columns.iter().any(|column| column.position == position);
        self.names.iter().enumerate().filter(|(position, name)| !name.is_empty() && !is_used(*position)).collect()
    }
}

/// Adds a line to `start`, which may end with a carriage return alone. False at the end of the input.
fn read_line(input: &mut impl BufRead, start: &mut Vec<u8>) -> std::io::Result<bool> {
    while start.len() < MAX_BYTES {
        let buffered = input.fill_buf()?;
        let end = buffered.iter().position(|byte| b"\r\n".contains(byte));
        let size = end.map_or(buffered.len(), |end| end + 1);
        start.extend(&buffered[..size]);
        input.consume(size);
        if size == 0 || end.is_some() {
            return Ok(size > 0);
        }
    }
    Ok(true)
}
