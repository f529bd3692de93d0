//! The time that a summary spans, in Python Flock's words.

use std::time::Duration;

/// Such as `5 minutes`. A summary of no artifacts has no span, and is `empty`.
pub(crate) fn window_span_label(span: Option<Duration>) -> String {
    match span.map(|span| span.as_secs_f64()) {
        None => "empty".to_owned(),
        Some(seconds @ 172_800.0..) => format!("{:.0} days", seconds / 86_400.0),
        Some(seconds @ 3600.0..) => format!("{:.1} hours", seconds / 3600.0),
        Some(seconds) => format!("{:.0} minutes", (seconds / 60.0).max(1.0)),
    }
}
