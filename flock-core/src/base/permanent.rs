//! Marks an error as one that a retry cannot mend.

use std::cell::Cell;
use std::error::Error;
use std::fmt;

use super::causes::BoxError;

/// Marks an error as one that another attempt cannot mend, so that the run's `retries` are skipped.
///
/// The mark holds inside any error that has this one as its source, or that forwards to it. The text and the causes
/// stay those of `error`.
///
/// ```
/// # use flock_core as flock;
/// let error = flock::permanent("no such article");
/// assert_eq!(error.to_string(), "no such article");
/// ```
pub fn permanent(error: impl Into<BoxError>) -> BoxError {
    Box::new(Permanent(without_mark(error.into())))
}

struct Permanent(BoxError);

thread_local! {
    /// Whether a permanent error has been asked for its source.
    ///
    /// A downcast would not find every mark: a transparent wrapper, such as anyhow's, takes the place of the error in
    /// the chain of sources. But it does forward `source()` to it.
    static MARK_SEEN: Cell<bool> = const { Cell::new(false) };
}

/// Whether `error` or one of its causes is [`permanent`].
pub(crate) fn is_permanent(error: &(dyn Error + 'static)) -> bool {
    MARK_SEEN.set(false);
    std::iter::successors(Some(error), |error| (*error).source()).for_each(drop);
    MARK_SEEN.get()
}

/// What the `source()` of a permanent error calls.
pub(crate) fn show_mark() {
    MARK_SEEN.set(true);
}

/// The error that was given to [`permanent`], so that it can be downcast. Any other error stays as it is.
pub(crate) fn without_mark(error: BoxError) -> BoxError {
    error.downcast::<Permanent>().map_or_else(|other| other, |marked| marked.0)
}

impl Error for Permanent {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        show_mark();
        self.0.source()
    }
}

impl fmt::Display for Permanent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(&self.0, f)
    }
}

impl fmt::Debug for Permanent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(&self.0, f)
    }
}
