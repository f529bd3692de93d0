//! Turns a trace file into JSON Lines.

use std::io::Write;
use std::path::Path;

use flock_core::BoxError;
use rusqlite::Connection;
use serde_json::Map;

use super::format::open_to_read;
use super::sql::to_json;

/// Writes every span of a trace file as one line of JSON, in the order in which they were recorded, and gives their
/// number. A flock may be writing to the file meanwhile. It blocks.
///
/// The keys are the file's columns. Those that hold JSON stay text, so that every line has the same shape.
///
/// # Errors
///
/// [`Error::Other`](flock_core::Error::Other) if the file cannot be read or is no trace file, or if `output` cannot be
/// written.
pub fn export_json_lines(trace_file: impl AsRef<Path>, mut output: impl Write) -> flock_core::Result<u64> {
    let mut spans = 0;
    for lines in Export::new(open_to_read(trace_file.as_ref())?)? {
        let lines = lines?;
        output.write_all(&lines)?;
        spans += lines.iter().filter(|byte| **byte == b'\n').count() as u64;
    }
    output.flush()?;
    Ok(spans)
}

/// Gives some lines at a time, and holds no lock between them, so that a slow reader does not make the file grow.
pub struct Export {
    connection: Connection,
    after: i64,
    last: i64,
}

impl Export {
    pub(super) fn new(connection: Connection) -> Result<Self, BoxError> {
        let last = connection.query_row("SELECT coalesce(max(seq), 0) FROM spans", [], |row| row.get(0))?;
        Ok(Self { connection, after: 0, last })
    }

    fn page(&mut self) -> Result<Vec<u8>, BoxError> {
        let sql = "SELECT * FROM spans WHERE seq > ? AND seq <= ? ORDER BY seq LIMIT 100";
        let mut statement = self.connection.prepare_cached(sql)?;
        let columns: Vec<_> = statement.column_names().map(str::to_owned).collect();
        let (mut rows, mut lines) = (statement.query([self.after, self.last])?, Vec::new());
        while let Some(row) = rows.next()? {
            let fields = columns.iter().enumerate().map(|(at, name)| Ok((name.clone(), to_json(row.get_ref(at)?))));
            serde_json::to_writer(&mut lines, &fields.collect::<rusqlite::Result<Map<_, _>>>()?)?;
            lines.push(b'\n');
            self.after = row.get("seq")?;
        }
        Ok(lines)
    }
}

impl Iterator for Export {
    type Item = Result<Vec<u8>, BoxError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.page().map(|lines| Some(lines).filter(|lines| !lines.is_empty())).transpose()
    }
}
