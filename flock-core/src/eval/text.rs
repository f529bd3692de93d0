//! Words and tables for reports. Whatever a user or a model has written goes through [`printable`].

use std::fmt;
use std::time::Duration;

use crate::data::types::Value;

const MAX_CHARS: usize = 200;

/// The start of `text` as one line, without anything that would control a terminal or turn the text around.
pub(super) fn printable(text: &str) -> String {
    let is_control = |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let mut characters = text.chars().map(|c| if is_control(c) { ' ' } else { c });
    let shown: String = characters.by_ref().take(MAX_CHARS).collect();
    if characters.next().is_some() { shown + "…" } else { shown }
}

/// The start of a value's JSON, or a decision such as `tech (0.93)`.
pub(super) fn describe_value(value: &Value) -> String {
    match value.info.question {
        Some(question) => (question.answer_in)(&*value.payload).describe(question),
        None => printable(&(value.info.methods.to_text)(&*value.payload).unwrap_or_else(|error| error.to_string())),
    }
}

pub(super) fn describe_values(values: &[Value]) -> String {
    match values {
        [] => "nothing".to_owned(),
        [only] => describe_value(only),
        // The last output of a workflow is its result, so a long one must not be cut for the sake of earlier ones.
        _ => {
            let skipped = values.len().saturating_sub(3);
            let shown = values[skipped..].iter().map(|value| format!("{} {}", value.info.name, describe_value(value)));
            let earlier = (skipped > 0).then(|| format!("{skipped} earlier"));
            earlier.into_iter().chain(shown).collect::<Vec<_>>().join(", ")
        }
    }
}

pub(super) fn duration(duration: Duration) -> String {
    format!("{duration:.1?}")
}

/// Such as "1 case" or "2 cases".
pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Writes each row on a new line. The first column is aligned to the left, and the others to the right.
pub(super) fn write_table(f: &mut fmt::Formatter<'_>, rows: &[Vec<String>]) -> fmt::Result {
    let width = |column: usize| rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max();
    let widths: Vec<_> = (0..).map_while(width).collect();
    for row in rows {
        let cells = row.iter().zip(&widths).enumerate().map(|(column, (cell, width))| match column {
            0 => format!("{cell:<width$}"),
            _ => format!("  {cell:>width$}"),
        });
        write!(f, "\n{}", cells.collect::<String>().trim_end())?;
    }
    Ok(())
}
