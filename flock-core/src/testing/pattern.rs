//! Invents a string that a regular expression matches.

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};

/// How many times a repetition may repeat beyond its minimum.
const MAX_EXTRA_REPEATS: u32 = 8;

/// `None` if the pattern does not parse. Anchors and word boundaries are ignored.
pub(super) fn matching_string(pattern: &str, rng: &mut Rng) -> Option<String> {
    let mut text = String::new();
    push_match(&regex_syntax::parse(pattern).ok()?, rng, &mut text);
    Some(text)
}

fn push_match(part: &Hir, rng: &mut Rng, text: &mut String) {
    match part.kind() {
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let is_in_class = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            let printable_ascii: Vec<_> = ('!'..='~').filter(is_in_class).collect();
            text.extend(rng.choice(printable_ascii).or(class.iter().next().map(|range| range.start())));
        }
        HirKind::Class(Class::Bytes(class)) => text.extend(class.iter().next().map(|range| char::from(range.start()))),
        HirKind::Repetition(repeated) => {
            let max = repeated.max.unwrap_or(u32::MAX).min(repeated.min.saturating_add(MAX_EXTRA_REPEATS));
            for _ in 0..rng.u32(repeated.min..=max) {
                push_match(&repeated.sub, rng, text);
            }
        }
        HirKind::Capture(group) => push_match(&group.sub, rng, text),
        HirKind::Concat(parts) => {
            for part in parts {
                push_match(part, rng, text);
            }
        }
        HirKind::Alternation(options) => push_match(&options[rng.usize(..options.len())], rng, text),
        HirKind::Empty | HirKind::Look(_) => {}
    }
}
