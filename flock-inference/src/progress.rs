//! Progress on stderr. indicatif draws nothing when that is not a terminal.

use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// Shared, so that two models at work do not overwrite each other's line.
static LINES: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub(crate) fn bytes(message: String, total: u64) -> ProgressBar {
    line(message, total, "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")
}

pub(crate) fn steps(message: String, total: usize) -> ProgressBar {
    line(message, total as u64, "{msg} {wide_bar} {pos}/{len}")
}

pub(crate) fn tokens(message: String) -> ProgressBar {
    line(message, u64::MAX, "{spinner} {msg}, {pos} tokens")
}

fn line(message: String, total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let line = LINES.add(ProgressBar::new(total)).with_style(style).with_finish(ProgressFinish::AndClear);
    line.set_message(message);
    line
}
