//! Spells the labels, truth values and numbers in a person's JSON as their types do.

use serde_json::{Number, Value};

use crate::data::input::words;
use crate::data::schema::{Kind, Presence, Shape};

pub(super) struct Respeller<'a> {
    /// The paths of the keys that are no field.
    pub(super) unknown: &'a mut Vec<String>,
}

impl Respeller<'_> {
    /// Fails for a word that is not among those of its field. Any other misfit stays, for deserializing to name.
    pub(super) fn respell(&mut self, value: &mut Value, shape: &Shape, path: &str) -> Result<(), String> {
        let [shape] = Vec::from_iter(shape.branches().iter().filter(|branch| !branch.is_null()))[..] else {
            return Ok(());
        };
        let is_label = matches!(shape.kind, Kind::Choice(_) | Kind::Scalar("boolean"));
        // A saved `Decision` counts as its choice.
        if is_label && value.get("probabilities").is_some() {
            *value = value["choice"].take();
        }
        let refuse = |text: &str, why: String| format!("`{path}`: `{text:.60}` {why}");
        match (&shape.kind, &mut *value) {
            (Kind::Choice(values), Value::String(text)) => {
                *value = words::choice(text.trim(), values).map_err(|why| refuse(text, why))?;
            }
            (Kind::Scalar("boolean"), Value::String(text)) => {
                *value = words::boolean(text.trim()).map_err(|why| refuse(text, why))?;
            }
            (Kind::Scalar("boolean"), Value::Number(number)) => {
                let text = number.to_string();
                *value = words::boolean(&text).map_err(|why| refuse(&text, why))?;
            }
            (Kind::Scalar("integer" | "number"), Value::String(text)) if !may_have_thousands(text) => {
                if let Ok(number) = text.parse::<Number>() {
                    *value = number.into();
                }
            }
            (Kind::List(item_shape), Value::Array(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    self.respell(item, item_shape, &format!("{path}[{index}]"))?;
                }
            }
            (Kind::Map(entry), Value::Object(entries)) => {
                for (key, item) in entries {
                    self.respell(item, &entry[1].shape, &format!("{path}.{key:.60}"))?;
                }
            }
            (Kind::Object(fields), Value::Object(entries)) => {
                let is_open = fields.is_empty() || fields.iter().any(|field| field.presence == Presence::Spread);
                for (key, item) in entries {
                    let path = format!("{path}.{key:.60}");
                    match fields.iter().find(|field| field.name == *key) {
                        Some(field) => self.respell(item, &field.shape, &path)?,
                        None if is_open => {}
                        None => self.unknown.push(path),
                    }
                }
            }
            _ => {}
        }
        Ok(())
    }
}

/// As `1.234` in quotes may.
fn may_have_thousands(number: &str) -> bool {
    number.split_once('.').is_some_and(|(_, rest)| rest.len() == 3 && rest.bytes().all(|byte| byte.is_ascii_digit()))
}
