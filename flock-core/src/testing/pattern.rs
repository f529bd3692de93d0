//! Invents a string that a regular expression matches.

use fastrand::Rng;
use regex_syntax::hir::{Class, Hir, HirKind};

/// How far an open repetition goes beyond its least.
const MAX_EXTRA: u32 = 8;

pub(super) fn matching(pattern: &str, random: &mut Rng) -> Option<String> {
    let mut text = String::new();
    write(&regex_syntax::parse(pattern).ok()?, random, &mut text);
    Some(text)
}

fn write(part: &Hir, random: &mut Rng, text: &mut String) {
    match part.kind() {
        HirKind::Literal(literal) => text.push_str(&String::from_utf8_lossy(&literal.0)),
        HirKind::Class(Class::Unicode(class)) => {
            let has = |c: &char| class.iter().any(|range| (range.start()..=range.end()).contains(c));
            let readable: Vec<_> = ('!'..='~').filter(has).collect();
            text.extend(random.choice(readable).or(class.iter().next().map(|range| range.start())));
        }
        HirKind::Class(Class::Bytes(class)) => text.extend(class.iter().next().map(|range| char::from(range.start()))),
        HirKind::Repetition(repeated) => {
            let most = repeated.max.unwrap_or(u32::MAX).min(repeated.min.saturating_add(MAX_EXTRA));
            (0..random.u32(repeated.min..=most)).for_each(|_| write(&repeated.sub, random, text));
        }
        HirKind::Capture(group) => write(&group.sub, random, text),
        HirKind::Concat(parts) => parts.iter().for_each(|part| write(part, random, text)),
        HirKind::Alternation(branches) => write(&branches[random.usize(..branches.len())], random, text),
        HirKind::Empty | HirKind::Look(_) => {}
    }
}
