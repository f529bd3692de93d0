//! Prints a line for each span.

use std::io::Write;

use flock_core::unstable::trace::Span;

use crate::queue::Queue;

pub(crate) fn start() -> std::io::Result<Queue> {
    Queue::start("stderr".to_owned(), |spans| {
        Ok(std::io::stderr().write_all(spans.iter().map(line).collect::<String>().as_bytes())?)
    })
}

fn line(span: &Span) -> String {
    let outcome = span.error.as_ref().map(|error| format!(" failed: {}", error.kind)).unwrap_or_default();
    format!("trace {:032x} {} {:.1?}{outcome}\n", span.trace_id, span.name.escape_debug(), span.duration)
}
