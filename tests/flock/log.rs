//! Captures what Flock logs on this thread.

use std::io::{Read, Seek};
use std::sync::Arc;

use tracing::subscriber::{DefaultGuard, NoSubscriber};
use tracing::{Dispatch, Level};
use tracing_subscriber::fmt::format::FmtSpan;

pub(crate) struct Log {
    file: Arc<std::fs::File>,
    _guard: DefaultGuard,
    /// With a second subscriber alive, tracing asks each thread's own, and not only that of the test that came first.
    _second: Dispatch,
}

impl Log {
    /// It has a line for each event, and for the end of each span, of this level or a more severe one.
    pub(crate) fn at(level: Level) -> Self {
        let file = Arc::new(tempfile::tempfile().unwrap());
        let subscriber =
            tracing_subscriber::fmt().with_ansi(false).with_max_level(level).with_span_events(FmtSpan::CLOSE);
        let _guard = tracing::subscriber::set_default(subscriber.with_writer(file.clone()).finish());
        Self { file, _guard, _second: Dispatch::new(NoSubscriber::new()) }
    }

    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        (&*self.file).rewind().unwrap();
        (&*self.file).read_to_string(&mut text).unwrap();
        text
    }
}
