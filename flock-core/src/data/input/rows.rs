//! The rows of CSV or TSV, each with the line on which it begins.
//!
//! The `csv` crate splits them. It counts only line feeds, and takes any quoting, so this keeps the bytes of each row
//! to count its lines and to notice a quote that has swallowed something.

use std::collections::VecDeque;
use std::io::{self, Read};

use csv::ByteRecord;

use super::{MAX_RECORD_BYTES, too_long};

pub(crate) struct Row {
    pub(super) line: usize,
    pub(super) size: usize,
    pub(crate) cells: ByteRecord,
    /// Whether the cells, quoted again, give the row as it was written.
    pub(super) is_well_quoted: bool,
}

pub(super) struct Rows<R> {
    reader: csv::Reader<Recording<R>>,
    line: usize,
    /// The last byte was a carriage return, so a line feed ends no further line.
    is_after_return: bool,
}

/// Keeps what was read until it is known to which row it belongs.
struct Recording<R> {
    input: R,
    bytes: VecDeque<u8>,
}

impl<R: Read> Read for Recording<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.bytes.len() > MAX_RECORD_BYTES {
            return Err(io::Error::other(format!("{}; is a quote not closed?", too_long())));
        }
        let size = self.input.read(buffer)?;
        self.bytes.extend(&buffer[..size]);
        Ok(size)
    }
}

impl<R: Read> Rows<R> {
    pub(super) fn new(input: R, separator: u8) -> Self {
        let input = Recording { input, bytes: VecDeque::new() };
        let reader =
            csv::ReaderBuilder::new().delimiter(separator).has_headers(false).flexible(true).from_reader(input);
        Self { reader, line: 1, is_after_return: false }
    }

    pub(super) fn next(&mut self) -> io::Result<Option<Row>> {
        let start = self.reader.position().byte();
        let mut cells = ByteRecord::new();
        let outcome = self.reader.read_byte_record(&mut cells);
        if !outcome.map_err(|error| io::Error::other(format!("from line {}: {error}", self.line)))? {
            return Ok(None);
        }
        let size = (self.reader.position().byte() - start) as usize;
        let bytes = Vec::from_iter(self.reader.get_mut().bytes.drain(..size));
        let (empty_lines, written) = bytes.split_at(bytes.iter().take_while(|byte| b"\r\n".contains(byte)).count());
        self.count_lines(empty_lines);
        let line = self.line;
        self.count_lines(written);
        Ok(Some(Row { line, size, is_well_quoted: is_well_quoted(written, &cells), cells }))
    }

    fn count_lines(&mut self, bytes: &[u8]) {
        for &byte in bytes {
            self.line += usize::from(byte == b'\r' || (byte == b'\n' && !self.is_after_return));
            self.is_after_return = byte == b'\r';
        }
    }
}

fn is_well_quoted(written: &[u8], cells: &ByteRecord) -> bool {
    let mut rest = written;
    for cell in cells {
        let mut length = cell.len();
        if rest.starts_with(b"\"") {
            let doubled = cell.split(|byte| *byte == b'"').collect::<Vec<_>>().join(&b"\"\""[..]);
            if !rest[1..].strip_prefix(&doubled[..]).is_some_and(|end| end.starts_with(b"\"")) {
                return false;
            }
            length = doubled.len() + 2;
        }
        rest = rest.get(length + 1..).unwrap_or_default();
    }
    true
}
