//! Topic patterns. The functions are `const`, so the checks at compile time and matching at run time share one code.

use std::fmt;
use std::str::FromStr;

use crate::base::const_text::bytes_eq;
use crate::{Error, Result};

const MAX_SEGMENTS: u32 = 64;

/// What `watch(..)` takes, for use at run time.
///
/// `:` and `.` both separate segments. `*` stands for exactly one segment, and `**` for any number, none included. A
/// pattern has at most 64 segments, and matching reads the topic once.
///
/// ```
/// # use flock_core::TopicPattern;
/// let pattern = TopicPattern::new("observation:*")?;
/// assert!(pattern.matches("observation:slack"));
/// assert!(!pattern.matches("observation:slack.message"));
/// # flock_core::Result::<()>::Ok(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct TopicPattern(String);

impl TopicPattern {
    /// Checks a pattern.
    ///
    /// # Errors
    ///
    /// [`Error::InvalidArgument`], with the reason, if the text is no pattern, as when it has more than 64 segments.
    pub fn new(pattern: impl Into<String>) -> Result<Self> {
        let pattern = pattern.into();
        match syntax_error(&pattern) {
            Some(reason) => Err(Error::InvalidArgument(format!("{pattern:?} is not a topic pattern: {reason}"))),
            None => Ok(Self(pattern)),
        }
    }

    /// Whether `topic` fits. Letter case counts.
    pub fn matches(&self, topic: &str) -> bool {
        matches(&self.0, Some(topic))
    }
}

impl FromStr for TopicPattern {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self> {
        Self::new(pattern)
    }
}

impl fmt::Display for TopicPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A `const` iterator over the segments of a topic or a pattern. It holds the unread text, or `None` at the end.
struct Segments<'a>(Option<&'a [u8]>);

impl<'a> Segments<'a> {
    const fn of(text: &'a str) -> Self {
        Self(Some(text.as_bytes()))
    }

    const fn next(&mut self) -> Option<&'a [u8]> {
        let Some(text) = self.0.take() else { return None };
        let mut rest = text;
        while let [byte, tail @ ..] = rest {
            if matches!(byte, b':' | b'.') {
                self.0 = Some(tail);
                break;
            }
            rest = tail;
        }
        Some(text.split_at(text.len() - rest.len()).0)
    }
}

const fn syntax_error(pattern: &str) -> Option<&'static str> {
    let mut segments = Segments::of(pattern);
    let mut count = 0;
    while let Some(segment) = segments.next() {
        count += 1;
        match segment {
            _ if count > MAX_SEGMENTS => return Some("a pattern has at most 64 segments"),
            [] => return Some("a segment is empty; write `*` for any one segment, or `**` for any number"),
            b"*" | b"**" => {}
            _ => each!(byte in segment => {
                match byte {
                    b'*' => return Some("`*` and `**` stand for whole segments; set them off with `.` or `:`"),
                    b'?' | b'[' | b']' | b'{' | b'}' => {
                        return Some("the only wildcards are `*` and `**`; for alternatives, list several patterns");
                    }
                    _ => {}
                }
            }),
        }
    }
    None
}

/// Fails the build at the literal of a `watch(..)`.
#[track_caller]
#[allow(clippy::missing_panics_doc, reason = "this panic is a compile error")]
pub const fn check_pattern(pattern: &str) {
    if let Some(reason) = syntax_error(pattern) {
        panic!("{}", reason);
    }
}

/// Whether a gate that watches `patterns` takes `topic`. An invalid pattern counts as a match, since [`check_pattern`]
/// has reported it and it should cause no second error.
pub(crate) const fn may_watch(patterns: &[&str], topic: Option<&str>) -> bool {
    each!(pattern in patterns => {
        if syntax_error(pattern).is_some() || matches(pattern, topic) {
            return true;
        }
    });
    patterns.is_empty()
}

/// Whether `topic` fits `pattern`. A missing topic has no segments.
///
/// This simulates an NFA, so it never backtracks. Bit `n` of `reached` says that the topic's segments read so far fit
/// the first `n` segments of the pattern.
pub(crate) const fn matches(pattern: &str, topic: Option<&str>) -> bool {
    let mut topic = if let Some(topic) = topic { Segments::of(topic) } else { Segments(None) };
    let mut reached = 1_u128;
    while reached != 0 {
        let segment = topic.next();
        let mut pattern_segments = Segments::of(pattern);
        let mut bit = 1;
        let mut next_reached = 0;
        while let Some(wanted) = pattern_segments.next() {
            match (wanted, segment) {
                _ if reached & bit == 0 => {}
                (b"**", _) => {
                    // `**` either ends before this segment, or consumes it and stays open.
                    reached |= bit << 1;
                    next_reached |= bit;
                }
                (b"*", _) => next_reached |= bit << 1,
                (_, Some(segment)) if bytes_eq(wanted, segment) => next_reached |= bit << 1,
                _ => {}
            }
            bit <<= 1;
        }
        if segment.is_none() {
            // The topic has ended, and `bit` now stands for the whole pattern.
            return reached & bit != 0;
        }
        reached = next_reached;
    }
    false
}

#[cfg(test)]
mod tests {
    use super::*;

    fn by_backtracking(pattern: &[&str], topic: &[&str]) -> bool {
        match (pattern, topic) {
            (["**", rest @ ..], _) => (0..=topic.len()).any(|skipped| by_backtracking(rest, &topic[skipped..])),
            ([wanted, rest @ ..], [first, tail @ ..]) => {
                (*wanted == "*" || wanted == first) && by_backtracking(rest, tail)
            }
            _ => pattern.is_empty() && topic.is_empty(),
        }
    }

    #[test]
    fn matching_agrees_with_backtracking() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..5_000 {
            let mut draw = |from: &[&'static str]| -> Vec<_> {
                (0..random.usize(1..6)).map(|_| from[random.usize(..from.len())]).collect()
            };
            let pattern = draw(&["a", "ab", "*", "**"]);
            let topic = draw(&["a", "ab", "é", ""]);
            let found = TopicPattern::new(pattern.join(":")).unwrap().matches(&topic.join("."));
            assert_eq!(found, by_backtracking(&pattern, &topic), "{pattern:?} on {topic:?}");
        }
    }

    #[test]
    fn the_longest_pattern_ends_on_a_topic_that_backtracking_never_would() {
        let pattern = TopicPattern::new(["**.a"; 32].join(".")).unwrap();
        assert!(!pattern.matches(&("a.".repeat(2_000) + "b")));
        assert!(pattern.matches(&("a.".repeat(2_000) + "a")));
    }

    #[test]
    fn a_bad_pattern_is_refused_with_its_reason() {
        let long = ["a"; 65].join(".");
        for (pattern, reason) in [("", "empty"), ("a..b", "empty"), ("a*", "whole"), ("{a,b}", "only"), (&long, "64")] {
            assert!(pattern.parse::<TopicPattern>().unwrap_err().to_string().contains(reason), "{pattern}");
        }
    }
}
