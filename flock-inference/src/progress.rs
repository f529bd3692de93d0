//! Progress bars on stderr. indicatif draws nothing when stderr is not a terminal.

use std::sync::LazyLock;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};

/// One set of bars for the process, so that two models at work do not overwrite each other's line.
static BARS: LazyLock<MultiProgress> = LazyLock::new(MultiProgress::new);

pub(crate) fn bytes(message: String, total: u64) -> ProgressBar {
    add_bar(message, total, "{msg} {wide_bar} {bytes}/{total_bytes}, {eta} left")
}

pub(crate) fn steps(message: String, total: usize) -> ProgressBar {
    add_bar(message, total as u64, "{msg} {wide_bar} {pos}/{len}")
}

pub(crate) fn tokens(message: String) -> ProgressBar {
    add_bar(message, u64::MAX, "{spinner} {msg}, {pos} tokens")
}

fn add_bar(message: String, total: u64, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = BARS.add(ProgressBar::new(total)).with_style(style).with_finish(ProgressFinish::AndClear);
    bar.set_message(message);
    bar
}
