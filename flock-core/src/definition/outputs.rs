//! An agent's `publishes`.

use serde_json::Value;

use super::entry::Entry;
use super::types::Types;
use super::{conditions, visibility};
use crate::agent::behavior::Behavior;
use crate::spec::{Amount, OutputSpec, Topic, VisibilitySpec};

/// Each is the name of a type, or a table.
pub(super) fn read(
    publishes: &Entry<'_>,
    default: VisibilitySpec,
    takes_only_batches: bool,
    types: &Types,
    behavior: &mut Behavior,
) -> Vec<OutputSpec> {
    let mut outputs = Vec::<OutputSpec>::new();
    for entry in publishes.items() {
        const KEYS: [&str; 6] = ["type", "fan_out", "where", "visibility", "tags", "topic"];
        let is_table = entry.json.is_object();
        let [name, fan_out, filter, own, tags, topic] =
            if is_table { entry.keys(KEYS) } else { KEYS.map(|key| entry.get(key)) };
        entry.refuse_if(is_table && !name.is_set(), "it needs a `type`");
        let (amount, visibility) =
            (amount(&fan_out).unwrap_or(Amount::One), visibility::of_output(&own).unwrap_or(default));
        fan_out.refuse_if(
            amount == Amount::Each && !takes_only_batches,
            "`each` is one output for each input of a batch: give every gate of the agent a `batch`, or remove `fan_out`",
        );
        let (tags, topic) = (tags.names(), Topic::Fixed(topic.name()));
        let Some(info) = if is_table { &name } else { &entry }.find("type", types) else { continue };
        entry.refuse_if(
            outputs.iter().any(|it| it.info.is(info)),
            "this type is published twice: for several, use `fan_out`",
        );
        entry.refuse_if(info.question.is_some(), "only an agent that is written in Rust can decide");
        for (_, _, passes) in conditions::read(&filter, &[info]) {
            behavior.output_filters.push((outputs.len(), passes));
        }
        outputs.push(OutputSpec { info, amount, filtered: filter.is_set(), visibility, tags, topic, hand_off: &[] });
    }
    outputs
}

fn amount(entry: &Entry<'_>) -> Option<Amount> {
    let (min, max) = match entry.json {
        Value::Object(_) => {
            let [min, max] = entry.keys(["min", "max"]);
            (min.read::<u32>("a whole number from 0").unwrap_or(0) as usize, max.count().unwrap_or(usize::MAX))
        }
        Value::String(word) if word == "each" => return Some(Amount::Each),
        Value::String(_) => {
            return entry.fail("expected a number, \"each\", or a table such as `{ min = 5, max = 20 }`");
        }
        _ => entry.count().map(|count| (count, count))?,
    };
    if min > max { entry.fail("`min` is more than `max`") } else { Some(Amount::FanOut { min, max }) }
}
