//! An agent's `consumes`.

use serde_json::Value;

use super::conditions::{self, Field};
use super::entry::Entry;
use super::types::Types;
use crate::TopicPattern;
use crate::agent::behavior::{Behavior, Filter, KeyExtractor};
use crate::spec::{BatchSpec, GateSpec, Pairing, SlotSpec, Take, Window};

/// A name or a list of names is one gate, and so is each table.
pub(super) fn read(consumes: &Entry<'_>, types: &Types, behavior: &mut Behavior) -> Vec<GateSpec> {
    let has_tables = consumes.items().iter().any(|item| item.json.is_object());
    let gates = if has_tables { consumes.items() } else { Vec::from_iter(consumes.is_set().then(|| consumes.clone())) };
    for gate in gates.iter().filter(|gate| has_tables && !gate.json.is_object()) {
        gate.fail::<()>("beside a table, a name would be a gate of its own: put it in the `types` of a table");
    }
    gates.iter().enumerate().filter_map(|(nth, entry)| gate(nth, entry, types, behavior)).collect()
}

fn gate(nth: usize, entry: &Entry<'_>, types: &Types, behavior: &mut Behavior) -> Option<GateSpec> {
    if !entry.json.is_object() {
        return Some(GateSpec { slots: slots(entry, &[], types)?.leak(), ..GateSpec::DEFAULT });
    }
    let [paired, all, partial, from, tags, watch, filter, join, batch, scope] =
        entry.keys(["types", "all", "partial", "from", "tags", "watch", "where", "join", "batch", "scope"]);
    partial.refuse_if(partial.is_set() && !all.is_set(), "`partial` is about `all`: add that, or remove it");
    let is_partial = partial.flag().unwrap_or(false);
    let slots = slots(&paired, &Vec::from_iter(all.items().into_iter().map(|it| (it, is_partial))), types);
    for pattern in watch.items() {
        pattern
            .json
            .as_str()
            .and_then(|text| TopicPattern::new(text).err())
            .and_then(|error| pattern.fail::<()>(error));
    }
    for across in [&join, &batch, &scope].into_iter().filter(|it| it.is_set()) {
        across.refuse_if(all.is_set(), "this reaches across cascades, and `all` collects inside one: remove one");
    }
    for pairing in [&join, &scope].into_iter().filter(|it| it.is_set()) {
        pairing.refuse_if(paired.items().len() < 2, "this pairs artifacts, and the gate takes only one");
    }
    scope.refuse_if(scope.is_set() && join.is_set(), "`join` already pairs across cascades: remove `scope`");
    let [size, timeout] = batch.keys(["size", "timeout"]);
    batch.refuse_if(batch.is_set() && !size.is_set() && !timeout.is_set(), "it needs a `size`, a `timeout` or both");
    let batch = batch.is_set().then(|| BatchSpec { size: size.count(), timeout: timeout.duration() });
    let (from, tags, watch, scope) =
        (from.names(), tags.names(), watch.names(), scope.choice(&[("global", Pairing::Global)]));

    let mut slots = slots?;
    for (slot, source, passes) in conditions::read(&filter, &Vec::from_iter(slots.iter().map(|slot| slot.info))) {
        slots[slot].filtered = true;
        behavior.filters.push(Filter { gate: nth, slot, source, passes });
    }
    let pairing = join.is_set().then(|| read_join(nth, &join, &slots, behavior)).or(scope).unwrap_or(Pairing::Cascade);
    Some(GateSpec { slots: slots.leak(), from, tags, watch, pairing, batch, ..GateSpec::DEFAULT })
}

fn slots(paired: &Entry<'_>, all: &[(Entry<'_>, bool)], types: &Types) -> Option<Vec<SlotSpec>> {
    paired.refuse_if(paired.items().is_empty(), "a gate needs a type, also beside `all`");
    let collected = all.iter().map(|(entry, partial)| (entry.clone(), Take::All { partial: *partial }));
    let (mut slots, mut is_whole) = (Vec::<SlotSpec>::new(), !paired.items().is_empty());
    for (entry, take) in paired.items().into_iter().map(|entry| (entry, Take::Count(1))).chain(collected) {
        let Some(info) = entry.find("type", types) else {
            is_whole = false;
            continue;
        };
        match (slots.iter_mut().find(|slot| slot.info.is(info)), take) {
            (None, _) => slots.push(SlotSpec { info, take, filtered: false }),
            (Some(SlotSpec { take: Take::Count(count), .. }), Take::Count(_)) => *count += 1,
            _ => _ = entry.fail::<()>("`all` takes every one of these, so the gate cannot name the type again"),
        }
    }
    (is_whole && !slots.is_empty()).then_some(slots)
}

fn read_join(gate: usize, join: &Entry<'_>, slots: &[SlotSpec], behavior: &mut Behavior) -> Pairing {
    let [by, within] = join.keys(["by", "within"]);
    let mut kinds = Vec::new();
    let mut first_schema = None;
    for (slot, SlotSpec { info, .. }) in slots.iter().enumerate() {
        let by = if by.json.is_object() { by.get(info.name) } else { by.clone() };
        join.refuse_if(!by.is_set(), format_args!("`{}` has no key: add `by = \"order_id\"`", info.name));
        if let Some(field) = by.text().and_then(|path| Field::find(info, path).map_or_else(|why| by.fail(why), Some)) {
            kinds.extend(field.kind.clone());
            // One schema for all, so that the same JSON is the same key whichever type it comes from.
            let schema = first_schema.get_or_insert_with(|| field.schema.clone()).clone();
            behavior.keys.push(KeyExtractor {
                gate,
                slot,
                of: Box::new(move |payload| Ok(schema.write(field.of(payload)?))),
            });
        }
    }
    by.refuse_if(by.json.as_object().is_some_and(|it| it.len() > slots.len()), "it names a type that the gate lacks");
    kinds.dedup();
    by.refuse_if(kinds.len() > 1, format_args!("the keys would never be equal: they are {}", kinds.join(" and ")));
    let window = match within.json {
        Value::Number(_) => within.count().map(|count| Window::Count(count as u64)),
        _ => within.duration().map(Window::Time),
    };
    Pairing::Join(window.unwrap_or(Window::Unbounded))
}
