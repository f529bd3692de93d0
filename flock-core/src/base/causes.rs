//! Turns errors and panics into text.

use std::any::Any;

/// Any error that an agent or an engine may return.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// An error's message, followed by those of its causes that it does not already repeat.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut message = error.to_string();
    for cause in std::iter::successors(error.source(), |cause| cause.source()) {
        let cause = cause.to_string();
        if !message.contains(&cause) {
            message = format!("{message}: {cause}");
        }
    }
    message
}

/// The text of a panic payload, as `catch_unwind` returns it.
pub(crate) fn panic_message(panic: &(dyn Any + Send)) -> &str {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    text.unwrap_or("the panic has no message")
}
