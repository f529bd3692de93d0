//! Makes JSON fit a size and keep its shape. What is too long loses its middle, and says so there.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

/// Room for the note on what is left out.
const NOTE_BYTES: usize = 128;
/// A list keeps about this many items, if they are all too long.
const ITEMS_KEPT: usize = 64;
const MIN_ITEM_BYTES: usize = 400;
const MIN_FIELD_BYTES: usize = 64;

/// What a list holds, so that a note in it can have the same form.
#[derive(Clone, Copy)]
pub(super) enum Items {
    Messages,
    Parts,
    Anything,
}

impl Items {
    fn note(self, left_out: usize) -> Value {
        let part = |noun| json!({ "type": "text", "content": note(left_out, noun) });
        match self {
            Self::Messages => json!({ "role": "gap", "parts": [part("messages")] }),
            Self::Parts => part("parts"),
            Self::Anything => note(left_out, "items").into(),
        }
    }

    fn inner(self) -> Self {
        if matches!(self, Self::Messages) { Self::Parts } else { Self::Anything }
    }
}

fn note(left_out: usize, noun: &str) -> String {
    format!("[… {left_out} {noun} left out …]")
}

fn size(json: &Value) -> usize {
    json.to_string().len()
}

/// `json` in at most `room` bytes, which must be 32 or more. Short values stay whole, and the long ones share the rest.
pub(super) fn fit(json: Value, room: usize, items: Items) -> Value {
    match json {
        json if size(&json) <= room => json,
        _ if room < NOTE_BYTES => "[…]".into(),
        Value::String(text) => fit_text(&text, room).into(),
        Value::Array(list) => fit_list(list, 0, room - NOTE_BYTES, items),
        Value::Object(fields) => fit_fields(fields, room - NOTE_BYTES, items),
        other => other,
    }
}

/// What [`fit`] gives for a list of `count` items, without making those that it leaves out.
pub(super) fn fit_made(count: usize, room: usize, mut make: impl FnMut(usize) -> Value) -> Value {
    let mut ends = BTreeMap::new();
    middle(count, room, |at| least_cost(ends.entry(at).or_insert(make(at)), room - NOTE_BYTES));
    let ends: Vec<_> = ends.into_values().collect();
    match count - ends.len() {
        0 => fit(ends.into(), room, Items::Anything),
        unmade => fit_list(ends, unmade, room - NOTE_BYTES, Items::Anything),
    }
}

fn fit_text(text: &str, room: usize) -> String {
    let half = (room - NOTE_BYTES / 2) / 2;
    let (start, end) = (bytes_within(half, text.chars()), bytes_within(half, text.chars().rev()));
    format!("{}\n{}\n{}", &text[..start], note(text.len() - start - end, "bytes"), &text[text.len() - end..])
}

/// The bytes of as many of `letters` as have `room` once they are escaped.
fn bytes_within(mut room: usize, letters: impl Iterator<Item = char>) -> usize {
    let fitting = letters.map_while(|letter| {
        room = room.checked_sub(match letter {
            '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
            '\0'..' ' => 6,
            _ => letter.len_utf8(),
        })?;
        Some(letter.len_utf8())
    });
    fitting.sum()
}

/// What an item takes of a list's `room`, if it is cut as far as it may be.
fn least_cost(item: &Value, room: usize) -> usize {
    size(item).min((room / ITEMS_KEPT).max(MIN_ITEM_BYTES).min(room / 2).max(MIN_FIELD_BYTES)) + 1
}

/// `unmade` items are missing from the middle of `list` already.
fn fit_list(mut list: Vec<Value>, unmade: usize, room: usize, items: Items) -> Value {
    let gap = middle(list.len(), room, |at| least_cost(&list[at], room));
    list.drain(gap.clone());
    let share = fair_share(list.iter().map(size).collect(), room - list.len());
    let mut list: Vec<_> = list.into_iter().map(|item| fit(item, share, items.inner())).collect();
    if !gap.is_empty() {
        list.insert(gap.start, items.note(gap.len() + unmade));
    }
    list.into()
}

fn fit_fields(fields: Map<String, Value>, room: usize, items: Items) -> Value {
    let mut fields: Vec<_> = fields.into_iter().collect();
    let label = |name: &str| size(&name.into()) + 2;
    let gap = middle(fields.len(), room, |at| label(&fields[at].0) + size(&fields[at].1).min(MIN_FIELD_BYTES));
    fields.drain(gap.clone());
    let labels: usize = fields.iter().map(|(name, _)| label(name)).sum();
    let share = fair_share(fields.iter().map(|(_, value)| size(value)).collect(), room - labels);
    let mut fields: Vec<_> = fields.into_iter().map(|(name, value)| (name, fit(value, share, items))).collect();
    if !gap.is_empty() {
        fields.insert(gap.start, ("…".to_owned(), note(gap.len(), "fields").into()));
    }
    fields.into_iter().collect()
}

/// The positions that are left out if `count` things are taken in turn from the end and the start, while there is room.
fn middle(count: usize, mut room: usize, mut cost: impl FnMut(usize) -> usize) -> std::ops::Range<usize> {
    let mut gap = 0..count;
    while !gap.is_empty() {
        let is_from_end = count - gap.end <= gap.start;
        let Some(rest) = room.checked_sub(cost(if is_from_end { gap.end - 1 } else { gap.start })) else { break };
        room = rest;
        gap = if is_from_end { gap.start..gap.end - 1 } else { gap.start + 1..gap.end };
    }
    gap
}

/// The greatest size to which the longer of `sizes` can be cut, so that all have `room`.
fn fair_share(mut sizes: Vec<usize>, mut room: usize) -> usize {
    sizes.sort_unstable();
    for (taken, size) in sizes.iter().enumerate() {
        let share = room / (sizes.len() - taken);
        if *size > share {
            return share;
        }
        room -= size;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn any_json(rng: &mut Rng, depth: u32) -> Value {
        let count = |rng: &mut Rng| if rng.u8(..8) == 0 { rng.usize(..150) } else { rng.usize(..4) };
        let text = |rng: &mut Rng| ["a", "é", "\"", "\u{1}", "🦉\n"][rng.usize(..5)].repeat(count(rng) * 9);
        match rng.u32(..if depth == 0 { 2 } else { 4 }) {
            0 => rng.f64().into(),
            1 => text(rng).into(),
            2 => (0..count(rng)).map(|_| any_json(rng, depth - 1)).collect(),
            _ => (0..count(rng)).map(|nth| (format!("{nth}{}", text(rng)), any_json(rng, depth - 1))).collect(),
        }
    }

    #[test]
    fn whatever_is_cut_fits() {
        for seed in 0..300 {
            let mut rng = Rng::with_seed(seed);
            let (json, room) = (any_json(&mut rng, 3), rng.usize(32..5000));
            let cut = fit(json.clone(), room, [Items::Messages, Items::Anything][rng.usize(..2)]);
            assert!(cut.to_string().len() <= room, "seed {seed}");
            assert_eq!(cut == json, json.to_string().len() <= room, "seed {seed}");
        }
    }

    #[test]
    fn a_list_that_is_made_as_needed_is_cut_as_a_whole_one_is() {
        for seed in 0..300 {
            let mut rng = Rng::with_seed(seed);
            let list: Vec<_> = (0..rng.usize(..100)).map(|_| any_json(&mut rng, 1)).collect();
            let room = rng.usize(NOTE_BYTES..20_000);
            let made = fit_made(list.len(), room, |at| list[at].clone());
            assert_eq!(made, fit(list.into(), room, Items::Anything), "seed {seed}");
        }
    }

    #[test]
    fn a_long_conversation_keeps_its_first_and_last_messages() {
        let message = |nth| json!({ "role": "user", "parts": [{ "type": "text", "content": format!("turn {nth}") }] });
        let cut = fit((0..1000).map(message).collect(), 4000, Items::Messages);
        let cut = cut.as_array().unwrap();
        assert_eq!([&cut[0], &cut[cut.len() - 1]], [&message(0), &message(999)]);
        let gap = cut.iter().find(|it| it["role"] == "gap").unwrap();
        assert_eq!(gap["parts"][0]["content"], format!("[… {} messages left out …]", 1001 - cut.len()));
    }
}
