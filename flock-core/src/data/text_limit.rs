//! The limit on ids, names, tags and keys, which every store must be able to index.

/// The longest id, tag or topic.
pub(crate) const MAX_TEXT_BYTES: usize = 512;

/// Checks that `text` can be indexed. The error is a sentence whose subject is `what`, such as "a tag".
pub(crate) fn check_text(what: &str, text: &str) -> Result<(), String> {
    // Databases cannot index text that holds a NUL.
    if text.contains('\0') {
        return Err(format!("{what} must not hold the character NUL"));
    }
    let bytes = text.len();
    if (1..=MAX_TEXT_BYTES).contains(&bytes) {
        return Ok(());
    }
    Err(format!("{what} must have 1 to {MAX_TEXT_BYTES} bytes, and this has {bytes}"))
}
