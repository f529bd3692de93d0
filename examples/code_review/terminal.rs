//! Prints reviews and errors.

use std::io::{self, Write};

use crate::workflow::{BugAnalysis, Finding, Review, SecurityAnalysis, Verdict};

pub(crate) fn review(
    out: &mut impl Write,
    file: &str,
    review: &Review,
    bugs: &BugAnalysis,
    security: &SecurityAnalysis,
) -> io::Result<()> {
    let verdict = match review.verdict {
        Verdict::Approve => "approved",
        Verdict::RequestChanges => "changes requested",
    };
    writeln!(out, "{}: {verdict}\n  {}", plain(file), plain(&review.summary))?;
    for (kind, findings) in [("bug", &bugs.bugs), ("security", &security.vulnerabilities)] {
        for Finding { function, problem } in findings {
            writeln!(out, "  - {kind} in {}: {}", plain(function), plain(problem))?;
        }
    }
    Ok(())
}

pub(crate) fn error(errors: &mut impl Write, file: &str, reason: &str) -> io::Result<()> {
    writeln!(errors, "error: {}: {}", plain(file), plain(reason))
}

/// A model's words and a file's name must not move the cursor, start a line or reverse the text.
pub(crate) fn plain(text: &str) -> String {
    text.replace(|c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}'), " ")
}
