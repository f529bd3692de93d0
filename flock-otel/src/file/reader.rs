//! One caller's way into a flock's trace file.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use std::any::Any;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use flock_core::BoxError;
use flock_core::unstable::Access;
use rusqlite::Connection;

use super::format::{micros, open_to_read};
use super::{Export, Settings, Table, TraceFile};
use crate::recorder::Sinks;

const PATIENCE: Duration = Duration::from_secs(1);

/// The first moment, and the first after the end.
pub type Period = (Option<SystemTime>, Option<SystemTime>);

/// A flock's trace file, for one caller. Its reads block.
pub struct Traces {
    sinks: Arc<Sinks>,
    pub(super) caller: Access,
}

impl Traces {
    /// `None` if the flock has no trace file.
    pub fn of(caller: &Access) -> Option<Self> {
        let sinks = (caller.recorder()? as Arc<dyn Any + Send + Sync>).downcast::<Sinks>().ok()?;
        sinks.file.is_some().then(|| Self { sinks, caller: caller.clone() })
    }

    pub(super) fn file(&self) -> Result<&TraceFile, BoxError> {
        Ok(self.sinks.file.as_ref().ok_or("the flock has no trace file")?)
    }

    /// With all that has ended so far, unless the disk is far behind.
    pub(super) fn open(&self) -> Result<Connection, BoxError> {
        self.file()?.queue.catch_up(PATIENCE);
        open_to_read(&self.file()?.path)
    }

    /// Runs SQL on every span, whatever the caller may see. The inner error is the fault of the SQL.
    pub fn query_unfiltered(&self, sql: &str) -> Result<Result<Table, String>, BoxError> {
        Ok(super::sql::run(&mut self.open()?, sql, None))
    }

    /// Every span, whatever the caller may see.
    pub fn export_unfiltered(&self) -> Result<Export, BoxError> {
        Export::new(self.open()?)
    }

    /// Changes what is recorded, and gives the result.
    pub fn settings(&self, change: impl FnOnce(&mut Settings)) -> Result<Settings, BoxError> {
        let mut settings = self.file()?.settings.write();
        change(&mut settings);
        Ok(settings.clone())
    }
}

pub(super) fn range((since, until): Period) -> (i64, i64) {
    (since.map_or(0, micros), until.map_or(i64::MAX, micros))
}
