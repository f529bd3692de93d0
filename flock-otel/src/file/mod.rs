//! The local trace file: its `format`, what goes into it (`write`), and what comes out.
//!
//! A caller's `reader` has a `view` of what it may see, in which it finds a `list` of traces, their `spans` and their
//! `usage`. An operator also has `sql` and the `export`.

mod export;
mod format;
mod list;
mod reader;
mod spans;
mod sql;
mod usage;
mod view;
mod write;

use std::path::{Path, PathBuf};

use flock_core::BoxError;
use flock_core::unstable::trace::{Span, SpanPayloads};
use parking_lot::{RwLock, RwLockReadGuard};

pub use self::export::{Export, export_json_lines};
pub use self::list::{TraceFilter, TraceOrder, TraceSummary};
pub use self::reader::{Period, Traces};
pub use self::spans::{Content, StoredSpan, StoredTrace, Timing};
pub use self::sql::{Table, query_file};
pub use self::usage::Tokens;
pub(crate) use self::write::Bounds;
use crate::queue::Queue;

/// What the file records from now on.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// Whether it holds inputs, outputs and the text of errors.
    pub capture_payloads: bool,
    /// Only these agents, unless it is empty.
    pub include: Vec<String>,
    /// Never these agents.
    pub exclude: Vec<String>,
}

pub(crate) struct TraceFile {
    pub(crate) queue: Queue,
    path: PathBuf,
    settings: RwLock<Settings>,
}

impl TraceFile {
    pub(crate) fn start(path: &Path, bounds: Bounds, capture_payloads: bool) -> Result<Self, BoxError> {
        let destination = format!("the trace file {}", path.display());
        let failed = |error: BoxError| format!("cannot write to {destination}: {error}");
        // The program may change its directory later.
        let path = std::path::absolute(path).map_err(|error| failed(error.into()))?;
        let mut connection = format::open_to_write(&path).map_err(failed)?;
        write::append(&mut connection, Vec::new(), bounds).map_err(failed)?;
        let queue = Queue::start(destination, move |spans| write::append(&mut connection, spans, bounds))?;
        Ok(Self { queue, path, settings: RwLock::new(Settings { capture_payloads, ..Settings::default() }) })
    }

    fn settings(&self) -> RwLockReadGuard<'_, Settings> {
        self.settings.read()
    }

    fn wants(&self, span: &Span) -> bool {
        let Settings { include, exclude, .. } = &*self.settings();
        span.agent.iter().all(|agent| (include.is_empty() || include.contains(agent)) && !exclude.contains(agent))
    }

    pub(crate) fn wants_payloads(&self, span: &Span) -> bool {
        self.wants(span) && self.settings().capture_payloads
    }

    /// As much of `span` as the settings let into the file.
    pub(crate) fn admit(&self, mut span: Span) -> Option<Span> {
        if !self.wants_payloads(&span) {
            span.payloads = SpanPayloads::default();
            // The text of an error may quote a payload.
            span.error.iter_mut().for_each(|error| error.message.clone_from(&error.kind));
        }
        self.wants(&span).then_some(span)
    }
}
