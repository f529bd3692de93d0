//! Reads an agent's `consumes`.

use serde_json::Value;

use super::conditions::{self, FieldPath, WhereClause};
use super::cursor::Cursor;
use super::types::Types;
use crate::TopicPattern;
use crate::agent::behavior::{Behavior, KeyExtractor, SlotFilter};
use crate::spec::{BatchSpec, GateSpec, Pairing, SlotSpec, Take, Window};

/// Reads the gates, and adds their filters and join keys to `behavior`.
///
/// A name or a list of names is one gate, and so is each table.
pub(super) fn read(consumes: &Cursor<'_>, types: &Types, behavior: &mut Behavior) -> Vec<GateSpec> {
    let has_tables = consumes.items().iter().any(|item| item.json.is_object());
    let gates = if has_tables {
        consumes.items()
    } else if consumes.is_set() {
        vec![consumes.clone()]
    } else {
        Vec::new()
    };
    for gate in gates.iter().filter(|gate| has_tables && !gate.json.is_object()) {
        gate.report("beside a table, a name would be a gate of its own: put it in the `types` of a table");
    }
    gates.iter().enumerate().filter_map(|(gate, cursor)| read_gate(gate, cursor, types, behavior)).collect()
}

/// `gate` is the position among the agent's gates.
fn read_gate(gate: usize, cursor: &Cursor<'_>, types: &Types, behavior: &mut Behavior) -> Option<GateSpec> {
    if !cursor.json.is_object() {
        return Some(GateSpec { slots: read_slots(cursor, Vec::new(), types)?.leak(), ..GateSpec::DEFAULT });
    }
    let [paired, all, partial, maybe, deadline, first, from, tags, watch, filter, join, batch, scope] =
        cursor.fields([
            "types", "all", "partial", "maybe", "deadline", "first", "from", "tags", "watch", "where", "join", "batch",
            "scope",
        ]);
    partial.report_if(partial.is_set() && !all.is_set(), "`partial` is about `all`: add that, or remove it");
    let is_partial = partial.flag().unwrap_or(false);
    let others = [(&all, Take::All { partial: is_partial }), (&maybe, Take::Maybe), (&first, Take::First)];
    let others = others.iter().flat_map(|(names, take)| names.items().into_iter().map(|name| (name, *take)));
    let slots = read_slots(&paired, others.collect(), types);
    deadline.report_if(
        deadline.is_set() && maybe.items().is_empty(),
        "`deadline` is about `maybe`: add that, or remove it",
    );
    first.report_if(first.items().len() > 1, "a gate has one `first`: pair the winners in the next agent");
    for option in [&all, &maybe, &join, &batch, &scope].into_iter().filter(|option| option.is_set()) {
        option.report_if(first.is_set(), "`first` stands only beside `types` and filters: remove one");
    }
    for option in [&batch, &scope].into_iter().filter(|option| option.is_set()) {
        option.report_if(maybe.is_set(), "this mixes requests, and `maybe` waits for what belongs to one: remove one");
    }
    let is_open_ended = join.is_set() && maybe.is_set() && !deadline.is_set();
    maybe.report_if(is_open_ended, "at a `join` one could come at any time: add `deadline = \"2d\"`");
    for pattern in watch.items() {
        if let Some(text) = pattern.json.as_str()
            && let Err(error) = TopicPattern::new(text)
        {
            pattern.report(error);
        }
    }
    for option in [&join, &batch, &scope].into_iter().filter(|option| option.is_set()) {
        option.report_if(all.is_set(), "this reaches across cascades, and `all` collects inside one: remove one");
    }
    for option in [&join, &scope].into_iter().filter(|option| option.is_set()) {
        option.report_if(
            paired.items().len() + maybe.items().len() + first.items().len() < 2,
            "this pairs artifacts, and the gate takes only one",
        );
    }
    scope.report_if(scope.is_set() && join.is_set(), "`join` already pairs across cascades: remove `scope`");
    let [size, timeout] = batch.fields(["size", "timeout"]);
    batch.report_if(batch.is_set() && !size.is_set() && !timeout.is_set(), "it needs a `size`, a `timeout` or both");
    let batch = batch.is_set().then(|| BatchSpec { size: size.count(), timeout: timeout.duration() });
    let from = from.names();
    let tags = tags.names();
    let watch = watch.names();
    let deadline = deadline.duration();
    let scope = scope.choice(&[("global", Pairing::Global)]);

    // Give up on unknown types only here, so that the problems of the options above are reported too.
    let mut slots = slots?;
    let slot_types: Vec<_> = slots.iter().map(|slot| slot.info).collect();
    for WhereClause { type_index: slot, source, passes } in conditions::read(&filter, &slot_types) {
        slots[slot].filtered = true;
        behavior.filters.push(SlotFilter { gate, slot, source, passes });
    }
    let pairing =
        if join.is_set() { read_join(gate, &join, &slots, behavior) } else { scope.unwrap_or(Pairing::Cascade) };
    Some(GateSpec { slots: slots.leak(), from, tags, watch, pairing, batch, deadline, ..GateSpec::DEFAULT })
}

/// One slot for each distinct type in `paired` and `others`. Returns `None` if `paired` is empty or a type is unknown.
fn read_slots<'a>(paired: &Cursor<'a>, others: Vec<(Cursor<'a>, Take)>, types: &Types) -> Option<Vec<SlotSpec>> {
    paired.report_if(paired.items().is_empty(), "a gate needs a type, also beside `all`, `maybe` or `first`");
    let mut slots = Vec::<SlotSpec>::new();
    let mut is_valid = !paired.items().is_empty();
    for (cursor, take) in paired.items().into_iter().map(|cursor| (cursor, Take::Count(1))).chain(others) {
        let Some(info) = cursor.look_up("type", types) else {
            is_valid = false;
            continue;
        };
        match (slots.iter_mut().find(|slot| slot.info.is(info)), take) {
            (None, _) => slots.push(SlotSpec { info, take, filtered: false }),
            (Some(SlotSpec { take: Take::Count(count), .. }), Take::Count(_)) => *count += 1,
            (_, Take::Maybe | Take::First) => cursor.report("the gate names this type already: keep one"),
            _ => cursor.report("`all` takes every one of these, so the gate cannot name the type again"),
        }
    }
    (is_valid && !slots.is_empty()).then_some(slots)
}

fn read_join(gate: usize, join: &Cursor<'_>, slots: &[SlotSpec], behavior: &mut Behavior) -> Pairing {
    let [by, within] = join.fields(["by", "within"]);
    let mut kinds = Vec::new();
    let mut first_schema = None;
    for (slot, SlotSpec { info, .. }) in slots.iter().enumerate() {
        let by = if by.json.is_object() { by.get(info.name) } else { by.clone() };
        join.report_if(!by.is_set(), format_args!("`{}` has no key: add `by = \"order_id\"`", info.name));
        if let Some(path) = by.text()
            && let Some(field) = by.ok_or_report(FieldPath::find(info, path))
        {
            kinds.extend(field.kind.clone());
            // All slots use the first slot's schema, so that equal JSON gives equal keys whatever its type.
            let schema = first_schema.get_or_insert_with(|| field.schema.clone()).clone();
            behavior.keys.push(KeyExtractor {
                gate,
                slot,
                extract: Box::new(move |payload| Ok(schema.encode(field.value_in(payload)?))),
            });
        }
    }
    let has_extra_types = by.json.as_object().is_some_and(|by_type| by_type.len() > slots.len());
    by.report_if(has_extra_types, "it names a type that the gate lacks");
    kinds.dedup();
    by.report_if(kinds.len() > 1, format_args!("the keys would never be equal: they are {}", kinds.join(" and ")));
    let counts_inputs = within.json.is_number() && slots.iter().any(|slot| slot.take == Take::Maybe);
    within.report_if(counts_inputs, "beside `maybe` this is a time, such as \"24h\"");
    let window = match within.json {
        Value::Number(_) => within.count().map(|count| Window::Count(count as u64)),
        _ => within.duration().map(Window::Time),
    };
    Pairing::Join(window.unwrap_or(Window::Unbounded))
}
