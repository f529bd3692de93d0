//! Splits JSON and JSON Lines into records.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, Read};

use serde::de::{Deserialize, Deserializer, IgnoredAny, SeqAccess, Visitor};
use serde_json::Value;

use super::{Format, MAX_RECORD_BYTES, Record, Take, too_long};

/// Tells JSON from JSON Lines by the start. Unless `records_are_arrays`, a `[` there begins a list of records.
pub(crate) fn read(
    mut input: impl BufRead,
    format: Option<Format>,
    records_are_arrays: bool,
    take: Take<'_>,
) -> io::Result<()> {
    let mut line = 1;
    let is_list = skip_space(&mut input, &mut line)? == Some(b'[') && !records_are_arrays;
    if is_list || format == Some(Format::Json) {
        return document(input, line, is_list, take);
    }
    let mut start = Vec::new();
    input.by_ref().take(MAX_RECORD_BYTES as u64).read_until(b'\n', &mut start)?;
    let is_unclosed = serde_json::from_slice::<IgnoredAny>(&start).is_err_and(|error| error.is_eof());
    // Where the next line begins an object of its own, the first is a damaged record of JSON Lines.
    let goes_on = is_unclosed && input.fill_buf()?.first().is_some_and(|byte| !b"{\r\n".contains(byte));
    let is_indented = goes_on || matches!(start.trim_ascii(), b"{" | b"[");
    let input = start.chain(input);
    if is_indented { document(input, line, false, take) } else { lines(input, line, take) }
}

/// Gives the byte that follows.
fn skip_space(input: &mut impl BufRead, line: &mut usize) -> io::Result<Option<u8>> {
    loop {
        let next = input.fill_buf()?.first().copied();
        if !next.is_some_and(|byte| byte.is_ascii_whitespace()) {
            return Ok(next);
        }
        *line += usize::from(next == Some(b'\n'));
        input.consume(1);
    }
}

pub(crate) fn without_place(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ")
        .map_or(&*text, |(message, _)| message)
        .replace("invalid unicode code point", "the text is not UTF-8")
}

fn lines(mut input: impl BufRead, first: usize, take: Take<'_>) -> io::Result<()> {
    let mut bytes = Vec::new();
    for line in first.. {
        bytes.clear();
        let json = match input.by_ref().take(MAX_RECORD_BYTES as u64 + 1).read_until(b'\n', &mut bytes)? {
            0 => break,
            size if size > MAX_RECORD_BYTES && !bytes.ends_with(b"\n") => {
                input.skip_until(b'\n').map(|_| Err(too_long()))?
            }
            _ if bytes.trim_ascii().is_empty() => continue,
            _ => serde_json::from_slice(bytes.trim_ascii_end()).map_err(|error| {
                let has_bare_return = bytes.trim_ascii().contains(&b'\r');
                let hint = if has_bare_return { "; a carriage return alone does not end a line" } else { "" };
                format!("it is not JSON: {} at column {}{hint}", without_place(&error), error.column())
            }),
        };
        if !take(Record { line, size: bytes.len(), json }) {
            break;
        }
    }
    Ok(())
}

/// Values one after another, or lists of them. A fault in the syntax ends it, since the next cannot be found.
fn document(input: impl BufRead, line: usize, is_list: bool, take: Take<'_>) -> io::Result<()> {
    let place = Cell::new(Place { line, ..Place::default() });
    let (mut input, mut records) = (Counting { input, place: &place }, Records { place: &place, take });
    loop {
        let mut line = place.get().line;
        if skip_space(&mut input.input, &mut line)?.is_none() {
            return Ok(());
        }
        place.set(Place { line, is_in_list: !is_list, ..Place::default() });
        let mut json = serde_json::Deserializer::from_reader(&mut input);
        let read = if is_list {
            json.deserialize_seq(&mut records)
        } else {
            Value::deserialize(&mut json).and_then(|it| records.give(it))
        };
        if let Err(error) = read {
            let json = Err(format!("it is not JSON: {}; nothing after that was read", without_place(&error)));
            (records.take)(Record { line: place.get().line, size: 0, json });
            return Ok(());
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Place {
    line: usize,
    is_in_list: bool,
    /// The line on which the current record began, and its size so far.
    record: Option<(usize, usize)>,
}

/// serde_json reads a byte at a time, so this knows where it is.
struct Counting<'a, R> {
    input: R,
    place: &'a Cell<Place>,
}

impl<R: Read> Read for Counting<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (size, mut place) = (self.input.read(buffer)?, self.place.get());
        for byte in &buffer[..size] {
            let begins = place.is_in_list && !byte.is_ascii_whitespace() && *byte != b',';
            place.record = place.record.map(|(line, size)| (line, size + 1)).or(begins.then_some((place.line, 1)));
            (place.line, place.is_in_list) = (place.line + usize::from(*byte == b'\n'), true);
        }
        self.place.set(place);
        if place.record.is_some_and(|(_, size)| size > MAX_RECORD_BYTES) {
            Err(io::Error::other(too_long()))
        } else {
            Ok(size)
        }
    }
}

struct Records<'a> {
    place: &'a Cell<Place>,
    take: Take<'a>,
}

impl Records<'_> {
    fn give<E: serde::de::Error>(&mut self, json: Value) -> Result<(), E> {
        let place = self.place.replace(Place { record: None, ..self.place.get() });
        let (line, size) = place.record.unwrap_or((place.line, 0));
        if (self.take)(Record { line, size, json: Ok(json) }) { Ok(()) } else { Err(E::custom("it was stopped")) }
    }
}

impl<'de> Visitor<'de> for &mut Records<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of records")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<(), A::Error> {
        while let Some(json) = list.next_element()? {
            self.give(json)?;
        }
        Ok(())
    }
}
