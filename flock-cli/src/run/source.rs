//! Reads records on a thread of its own, and keeps them in a temporary file if they are needed twice.

use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::thread::JoinHandle;

use flock_core::BoxError;
use flock_core::unstable::input::{self, Layout, Record};
use serde_json::Value;
use tokio::runtime::Handle;

use super::channel::{Receiver, channel};
use crate::terminal::tell;

/// How many records go into one commit.
const CHUNK: usize = 256;

pub(super) struct Source {
    records: Receiver<Record>,
    reader: JoinHandle<Result<(), BoxError>>,
}

impl Source {
    pub(super) fn open(input: Box<dyn Read + Send>, layout: Layout) -> Self {
        Self::spawn(move |take| input::read(input, layout, &mut tell, take))
    }

    /// Not a blocking task, since the runtime would wait for one that waits for a keyboard.
    fn spawn(read: impl FnOnce(&mut dyn FnMut(Record) -> bool) -> Result<(), BoxError> + Send + 'static) -> Self {
        let (sender, records) = channel();
        let tokio = Handle::current();
        let mut take = move |record: Record| {
            let size = record.size;
            tokio.block_on(sender.send(record, size))
        };
        Self { records, reader: std::thread::spawn(move || read(&mut take)) }
    }

    /// The next few records, or none at the end.
    pub(super) async fn next(&mut self) -> Vec<Record> {
        self.records.receive(CHUNK).await
    }

    /// Why the reading has stopped early, if it has.
    pub(super) fn end(self) -> Result<(), BoxError> {
        drop(self.records);
        self.reader.join().unwrap_or_else(|_| Err("the reader has panicked".into()))
    }
}

/// Each record takes two lines of JSON, so that its value is nested no deeper than it was.
pub(super) struct Spool(BufWriter<File>);

impl Spool {
    pub(super) fn new() -> io::Result<Self> {
        Ok(Self(BufWriter::new(tempfile::tempfile()?)))
    }

    pub(super) fn push(&mut self, Record { line, size, json }: &Record) -> io::Result<()> {
        let head = serde_json::to_string(&(line, size, json.as_ref().err()))?;
        writeln!(self.0, "{head}\n{}", json.as_ref().unwrap_or(&Value::Null))
    }

    /// Gives the records again, and then the `end` that their source had.
    pub(super) fn replay(self, end: Result<(), BoxError>) -> io::Result<Source> {
        let mut file = self.0.into_inner()?;
        file.rewind()?;
        Ok(Source::spawn(move |take| {
            let mut lines = BufReader::new(file).lines();
            while let (Some(head), Some(value)) = (lines.next(), lines.next()) {
                let (line, size, fault): (_, _, Option<String>) = serde_json::from_str(&head?)?;
                let value = value?.parse()?;
                if !take(Record { line, size, json: fault.map_or(Ok(value), Err) }) {
                    break;
                }
            }
            end
        }))
    }
}
