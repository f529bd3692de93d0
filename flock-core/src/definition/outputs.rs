//! Reads an agent's `publishes`.

use serde_json::Value;

use super::cursor::Cursor;
use super::types::Types;
use super::{conditions, visibility};
use crate::agent::behavior::Behavior;
use crate::spec::{Amount, OutputSpec, Topic, VisibilitySpec};

/// Reads the outputs, and adds their filters to `behavior`. Each output is a type name or a table.
pub(super) fn read(
    publishes: &Cursor<'_>,
    default_visibility: VisibilitySpec,
    takes_only_batches: bool,
    types: &Types,
    behavior: &mut Behavior,
) -> Vec<OutputSpec> {
    let mut outputs = Vec::<OutputSpec>::new();
    for cursor in publishes.items() {
        const KEYS: [&str; 6] = ["type", "fan_out", "where", "visibility", "tags", "topic"];
        let is_table = cursor.json.is_object();
        let [name, fan_out, filter, own_visibility, tags, topic] =
            if is_table { cursor.fields(KEYS) } else { KEYS.map(|key| cursor.get(key)) };
        cursor.report_if(is_table && !name.is_set(), "it needs a `type`");
        let amount = read_amount(&fan_out).unwrap_or(Amount::One);
        let visibility = visibility::of_output(&own_visibility).unwrap_or(default_visibility);
        fan_out.report_if(
            amount == Amount::Each && !takes_only_batches,
            "`each` is one output for each input of a batch: give every gate of the agent a `batch`, or remove `fan_out`",
        );
        let tags = tags.names();
        let topic = Topic::Fixed(topic.name());
        let type_name = if is_table { &name } else { &cursor };
        let Some(info) = type_name.look_up("type", types) else { continue };
        cursor.report_if(
            outputs.iter().any(|earlier| earlier.info.is(info)),
            "this type is published twice: for several, use `fan_out`",
        );
        cursor.report_if(info.question.is_some(), "this is a question: name it in `decides`");
        for clause in conditions::read(&filter, &[info]) {
            behavior.output_filters.push((outputs.len(), clause.passes));
        }
        outputs.push(OutputSpec { info, amount, filtered: filter.is_set(), visibility, tags, topic, hand_off: &[] });
    }
    outputs
}

/// Reads a `fan_out`: a number, `"each"`, or a table with `min` and `max`.
fn read_amount(cursor: &Cursor<'_>) -> Option<Amount> {
    let (min, max) = match cursor.json {
        Value::Object(_) => {
            let [min, max] = cursor.fields(["min", "max"]);
            let min = min.read::<u32>("a whole number from 0").unwrap_or(0) as usize;
            (min, max.count().unwrap_or(usize::MAX))
        }
        Value::String(word) if word == "each" => return Some(Amount::Each),
        Value::String(_) => {
            return cursor.fail("expected a number, \"each\", or a table such as `{ min = 5, max = 20 }`");
        }
        _ => cursor.count().map(|count| (count, count))?,
    };
    if min > max { cursor.fail("`min` is more than `max`") } else { Some(Amount::FanOut { min, max }) }
}
