//! Records a flock's spans: in a local SQLite file, at an OTLP collector, or on stderr.
//!
//! `environment` or the program fills in a `setup`, which starts a `recorder`. That puts each span on a `queue` for
//! `file`, `console`, or `otlp` and its `transport`.

mod console;
mod environment;
mod file;
mod otlp;
mod queue;
mod recorder;
mod setup;
mod transport;

pub use crate::file::export_json_lines;
pub use crate::setup::Tracing;

/// What the server calls. None of it is public API.
#[doc(hidden)]
pub mod unstable {
    pub use crate::file::{
        Content, Export, Period, Settings, StoredSpan, StoredTrace, Table, Timing, Tokens, TraceFilter, TraceOrder,
        TraceSummary, Traces, query_file,
    };
}
