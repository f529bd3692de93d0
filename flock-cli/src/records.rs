//! Splits the input into records, each with its line, and holds only one at a time.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{Deserialize, Deserializer, SeqAccess, Visitor};
use serde_json::Value;

const MAX_RECORD_BYTES: usize = 16 << 20;

pub(crate) struct Record {
    pub(crate) line: usize,
    pub(crate) json: Result<Value, String>,
}

pub(crate) struct Layout {
    /// By the name of the file. Otherwise its start says whether it is JSON or JSON Lines.
    pub(crate) is_json: bool,
    /// An array is then one record, and not a list of them.
    pub(crate) records_are_arrays: bool,
}

/// Stops when `take` gives false.
pub(crate) fn read(input: impl Read, layout: Layout, take: &mut dyn FnMut(Record) -> bool) -> io::Result<()> {
    let mut input = BufReader::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(input));
    let mut line = 1;
    let first = skip_space(&mut input, &mut line)?;
    let is_list = first == Some(b'[') && !layout.records_are_arrays;
    // The first byte may come alone, and the next tells an indented object from a line.
    let mut start = Vec::new();
    input.by_ref().take(2).read_until(b'\n', &mut start)?;
    let is_indented = matches!(start[..], [b'{' | b'[', b'\r' | b'\n']);
    let input = start.chain(input);
    if layout.is_json || is_list || is_indented {
        document(input, line, is_list, take)
    } else {
        lines(input, line, take)
    }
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

fn without_place(error: &serde_json::Error) -> String {
    let text = error.to_string();
    text.rsplit_once(" at line ")
        .map_or(&*text, |(message, _)| message)
        .replace("invalid unicode code point", "the text is not UTF-8")
}

fn too_long() -> String {
    format!("a record may have {MAX_RECORD_BYTES} bytes")
}

fn lines(mut input: impl BufRead, first: usize, take: &mut dyn FnMut(Record) -> bool) -> io::Result<()> {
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
        if !take(Record { line, json }) {
            break;
        }
    }
    Ok(())
}

/// Values one after another, or lists of them. A fault in the syntax ends it, since the next cannot be found.
fn document(input: impl BufRead, line: usize, is_list: bool, take: &mut dyn FnMut(Record) -> bool) -> io::Result<()> {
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
            (records.take)(Record { line: place.get().line, json });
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
    take: &'a mut dyn FnMut(Record) -> bool,
}

impl Records<'_> {
    fn give<E: serde::de::Error>(&mut self, json: Value) -> Result<(), E> {
        let place = self.place.replace(Place { record: None, ..self.place.get() });
        let line = place.record.map_or(place.line, |(line, _)| line);
        if (self.take)(Record { line, json: Ok(json) }) { Ok(()) } else { Err(E::custom("it was stopped")) }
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
