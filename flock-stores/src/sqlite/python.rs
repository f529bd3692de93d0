//! Copies the SQLite file of Python Flock into a flock.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use flock_core::unstable::{ImportedArtifact, import};
use flock_core::{BoxError, Error, Flock, Result, Visibility};
use jiff::{Span, SpanRelativeTo, Timestamp};
use rusqlite::{Connection, Row};
use serde::Deserialize;

use super::blocking;

const SCHEMA_VERSION: i64 = 4;
const AT_ONCE: usize = 1000;

/// Copies the artifacts and consumptions of a Python Flock file into a flock's store. They trigger nothing, and the
/// file is left as it is.
#[derive(Clone, Debug)]
#[must_use]
pub struct PythonImport {
    path: PathBuf,
    names: HashMap<String, String>,
}

/// What a [`PythonImport`] did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Imported {
    /// The artifacts that were copied.
    pub new: usize,
    /// Those whose id the store had already, as from an earlier import.
    pub known: usize,
    /// One sentence for each row that was left out.
    pub skipped: Vec<String>,
}

#[derive(Deserialize)]
#[serde(tag = "kind")]
enum PythonVisibility {
    Public,
    Private { agents: Vec<String> },
    Labelled { required_labels: Vec<String> },
    Tenant { tenant_id: String },
    After { ttl: String, then: Option<Box<PythonVisibility>> },
}

impl PythonImport {
    /// Names the file. Stop the Python program first.
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self { path: path.into(), names: HashMap::new() }
    }

    /// Stores the type that Python calls `from`, such as `__main__.Note`, as `to`. Other types keep their names.
    pub fn rename(mut self, from: impl Into<String>, to: impl Into<String>) -> Self {
        self.names.insert(from.into(), to.into());
        self
    }

    /// Copies, oldest first. Doing it again adds only what is missing.
    ///
    /// # Errors
    ///
    /// An artifact that cannot be read is no error: it is listed as skipped in the result.
    ///
    /// - [`Error::File`] if the file cannot be read, is no blackboard of Python Flock, or lacks a type that is to be
    ///   renamed.
    /// - [`Error::Store`] if the flock's store fails.
    /// - [`Error::ShutDown`], [`Error::Halted`] or [`Error::ReadOnly`] if the flock takes no more work.
    pub async fn run<W>(self, flock: &Flock<W>) -> Result<Imported> {
        let path = self.path.clone();
        let (sender, mut chunks) = tokio::sync::mpsc::channel(1);
        let reading = tokio::spawn(blocking(move || self.read(|chunk| Ok(sender.blocking_send(chunk)?))));
        let mut imported = Imported::default();
        while let Some(chunk) = chunks.recv().await {
            let count = Vec::len(&chunk);
            let new = import(flock, chunk).await?;
            (imported.new, imported.known) = (imported.new + new, imported.known + count - new);
        }
        let skipped = reading.await.unwrap_or_else(|error| Err(error.into()));
        Ok(Imported { skipped: skipped.map_err(|source| Error::File { action: "import", path, source })?, ..imported })
    }

    fn read(&self, send: impl Fn(Vec<ImportedArtifact>) -> Result<(), BoxError>) -> Result<Vec<String>, BoxError> {
        let folder = tempfile::tempdir()?;
        let source = Connection::open(copy(&self.path, folder.path())?)?;
        match source.query_one("SELECT version FROM schema_meta", [], |row| row.get(0)) {
            Ok(SCHEMA_VERSION) => {}
            Ok(other) => {
                return Err(format!("its schema has version {other}, and only {SCHEMA_VERSION} is known").into());
            }
            Err(error) => return Err(format!("it is not a blackboard of Python Flock ({error})").into()),
        }
        let has_type = |name| source.prepare("SELECT 1 FROM artifacts WHERE canonical_type = ?")?.exists([name]);
        if let Some(absent) = self.names.keys().find(|name| has_type(*name) == Ok(false)) {
            return Err(format!("it has no type `{absent}` to rename").into());
        }
        let mut statement = source.prepare(
            "SELECT artifact_id, canonical_type, produced_by, payload, visibility, tags, correlation_id, partition_key, \
             created_at, (SELECT json_group_array(json_array(consumer, consumed_at)) FROM artifact_consumptions c \
             WHERE c.artifact_id = a.artifact_id) FROM artifacts a ORDER BY created_at, rowid",
        )?;
        let (mut rows, mut chunk, mut skipped) = (statement.query([])?, Vec::new(), Vec::new());
        while let Some(row) = rows.next()? {
            match self.artifact(row) {
                Ok(artifact) => chunk.push(artifact),
                Err(error) => {
                    skipped.push(format!("the artifact {:?}: {error}", row.get::<_, String>(0).unwrap_or_default()))
                }
            }
            if chunk.len() == AT_ONCE {
                send(std::mem::take(&mut chunk))?;
            }
        }
        send(chunk).map(|()| skipped)
    }

    fn artifact(&self, row: &Row<'_>) -> Result<ImportedArtifact, BoxError> {
        let text = |column| row.get::<_, String>(column);
        let time =
            |text: &str| text.parse::<Timestamp>().map(|it| SystemTime::UNIX_EPOCH + it.as_duration().unsigned_abs());
        let mut tags: Vec<String> = serde_json::from_str(&text(5)?)?;
        tags.extend(row.get::<_, Option<String>>(7)?.map(|key| format!("partition:{key}")));
        let consumptions = serde_json::from_str::<Vec<(String, String)>>(&text(9)?)?.into_iter();
        let artifact = ImportedArtifact {
            id: text(0)?,
            type_name: self.names.get(&text(1)?).cloned().unwrap_or(text(1)?),
            produced_by: text(2)?,
            json: text(3)?,
            visibility: serde_json::from_str::<PythonVisibility>(&text(4)?)?.convert()?,
            tags,
            correlation_id: row.get::<_, Option<String>>(6)?.unwrap_or(text(0)?),
            created_at: time(&text(8)?)?,
            consumptions: consumptions.map(|(agent, at)| time(&at).map(|at| (agent, at))).collect::<Result<_, _>>()?,
        };
        artifact.check()?;
        Ok(artifact)
    }
}

/// Even to read a file in WAL mode, SQLite would write beside it.
fn copy(source: &Path, folder: &Path) -> std::io::Result<PathBuf> {
    let mut log = source.as_os_str().to_owned();
    log.push("-wal");
    for (from, name) in [(source, "copy"), (Path::new(&log), "copy-wal")] {
        if name == "copy" || from.exists() {
            std::io::copy(&mut std::fs::File::open(from)?, &mut std::fs::File::create(folder.join(name))?)?;
        }
    }
    Ok(folder.join("copy"))
}

impl PythonVisibility {
    fn convert(self) -> Result<Visibility, BoxError> {
        Ok(match self {
            Self::Public => Visibility::Public,
            Self::Private { agents } => Visibility::Private(agents),
            Self::Labelled { required_labels } => Visibility::Labelled(required_labels),
            Self::Tenant { tenant_id } => Visibility::Tenant(tenant_id),
            Self::After { ttl, then } => {
                // pydantic writes 365 days as a year.
                let span = ttl.parse::<Span>()?;
                let span = span.years(0).try_days(span.get_days() + i32::from(span.get_years()) * 365)?;
                let delay = Duration::try_from(span.to_duration(SpanRelativeTo::days_are_24_hours())?)?;
                Visibility::after(delay, then.map_or(Ok(Visibility::Public), |then| then.convert())?)
            }
        })
    }
}
