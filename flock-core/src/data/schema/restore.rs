//! From what a model wrote to the JSON of the Rust type.
//!
//! Whatever does not have the expected shape passes unchanged, so that deserialising names the field at fault.

use serde_json::{Map, Value};

use super::{Definition, Field, Kind, Presence, Shape, type_of};

/// JSON text inside strings can nest beyond the parser's own limit, and a type may be its own alternative.
const MAX_DEPTH: usize = 256;

/// Above this, a whole number that was written with a fraction or an exponent may have been rounded.
const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// What the model was asked to write.
#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// A value of a strict schema, which lists every key.
    Answer(Decode),
    /// The arguments of a tool, which judges unknown keys itself.
    Arguments,
}

/// Which strings are taken for JSON text where any value may stand.
#[derive(Clone, Copy, PartialEq)]
pub enum Decode {
    /// Those that hold an object or a list.
    ObjectsAndLists,
    /// None.
    Nothing,
    /// All that hold JSON.
    Everything,
}

/// Fails, with the path and the reason, only where going on would lose something.
pub fn restore(value: Value, shape: &Shape, definitions: &[Definition], reading: Reading) -> Result<Value, String> {
    Restorer { definitions, reading, path: Vec::new(), depth: 0 }.value(value, shape)
}

struct Restorer<'a> {
    definitions: &'a [Definition],
    reading: Reading,
    path: Vec<String>,
    depth: usize,
}

impl Restorer<'_> {
    fn value(&mut self, value: Value, shape: &Shape) -> Result<Value, String> {
        if self.depth == MAX_DEPTH {
            return Err("it is nested too deeply".to_owned());
        }
        self.depth += 1;
        let value = self.unquoted(value, shape);
        let restored = self.by_kind(value, shape);
        self.depth -= 1;
        restored
    }

    fn by_kind(&mut self, value: Value, shape: &Shape) -> Result<Value, String> {
        match (&shape.kind, value) {
            (Kind::Recursive(position), value) => self.value(value, &self.definitions[*position].shape),
            (Kind::Union(branches), value) => {
                let fitting = || branches.iter().filter(|branch| self.fits(&value, branch));
                match fitting().find(|branch| takes_as_it_is(branch, &value)).or_else(|| fitting().next()) {
                    Some(branch) => self.value(value, branch),
                    None => Ok(value),
                }
            }
            (Kind::Any, Value::String(text)) => Ok(self.decoded(&text).unwrap_or(Value::String(text))),
            (Kind::Scalar("integer"), value) => Ok(as_integer(&value).unwrap_or(value)),
            (Kind::Choice(values), value) => Ok(chosen(values, &value).cloned().unwrap_or(value)),
            (Kind::List(shape), Value::Array(items)) => {
                items.into_iter().enumerate().map(|(n, item)| self.at(format!("[{n}]"), item, shape)).collect()
            }
            (Kind::Object(fields), Value::Object(object)) => self.object(object, fields),
            (Kind::Tuple(fields), Value::Object(mut object)) => {
                self.check_keys(&object, fields)?;
                let members = fields.iter().map_while(|field| Some((object.remove(&field.name)?, field)));
                members.map(|(member, field)| self.at(format!("[{}]", field.name), member, &field.shape)).collect()
            }
            (Kind::Tuple(fields), Value::Array(members)) if members.len() == fields.len() => {
                let members = members.into_iter().zip(fields);
                members.map(|(member, field)| self.at(format!("[{}]", field.name), member, &field.shape)).collect()
            }
            (Kind::Map(fields), Value::Array(entries)) if self.reading != Reading::Arguments => {
                let pairs =
                    entries.into_iter().map(|entry| self.pair(entry, &fields[..])).collect::<Result<Vec<_>, _>>()?;
                self.map(pairs, &fields[1].shape)
            }
            (Kind::Map(entry), Value::Object(object)) => self.map(object, &entry[1].shape),
            (_, value) => Ok(value),
        }
    }

    fn decoded(&self, text: &str) -> Option<Value> {
        match self.reading {
            Reading::Answer(Decode::ObjectsAndLists) => {
                serde_json::from_str(text).ok().filter(|json: &Value| json.is_object() || json.is_array())
            }
            Reading::Answer(Decode::Everything) => serde_json::from_str(text).ok(),
            Reading::Answer(Decode::Nothing) | Reading::Arguments => None,
        }
    }

    /// An object that lists no field may be a free one, so its type has the last word.
    fn check_keys(&self, object: &Map<String, Value>, fields: &[Field]) -> Result<(), String> {
        let is_open = fields.is_empty() || fields.iter().any(|field| field.presence == Presence::Spread);
        match unknown_key(object, fields).filter(|_| !is_open && self.reading != Reading::Arguments) {
            Some(rule) => Err(self.fault(&rule)),
            None => Ok(()),
        }
    }

    /// Decodes an object or a list that came as a string, where the shape has no place for that string.
    fn unquoted(&self, value: Value, shape: &Shape) -> Value {
        let Some(text) = value.as_str().filter(|_| !self.fits(&value, shape)) else { return value };
        let decoded = serde_json::from_str::<Value>(text).ok();
        decoded.filter(|json| (json.is_object() || json.is_array()) && self.fits(json, shape)).unwrap_or(value)
    }

    fn object(&mut self, mut object: Map<String, Value>, fields: &[Field]) -> Result<Value, String> {
        self.check_keys(&object, fields)?;
        let mut spread = Vec::new();
        for field in fields {
            let Some(value) = object.shift_remove(&field.name) else { continue };
            // To a tool that takes any value, null may mean "clear it".
            let takes_null = self.reading == Reading::Arguments && field.shape.kind == Kind::Any;
            if value.is_null() && !takes_null && matches!(field.presence, Presence::Defaulted | Presence::Spread) {
                continue;
            }
            match self.at(format!(".{}", field.name), value, &field.shape)? {
                Value::Object(entries) if field.presence == Presence::Spread => spread.extend(entries),
                value => drop(object.insert(field.name.clone(), value)),
            }
        }
        spread.into_iter().try_for_each(|(key, value)| self.insert_once(&mut object, key, value))?;
        Ok(Value::Object(object))
    }

    fn pair(&self, mut entry: Value, fields: &[Field]) -> Result<(String, Value), String> {
        entry.as_object().iter().try_for_each(|entry| self.check_keys(entry, fields))?;
        match (entry.get_mut("key").map(Value::take), entry.get_mut("value").map(Value::take)) {
            (Some(Value::String(key)), Some(value)) => Ok((key, value)),
            (Some(key @ Value::Number(_)), Some(value)) => Ok((key.to_string(), value)),
            _ => Err(self.fault("each entry must be an object with a `key` and a `value`")),
        }
    }

    fn map(&mut self, pairs: impl IntoIterator<Item = (String, Value)>, shape: &Shape) -> Result<Value, String> {
        let mut map = Map::new();
        for (key, value) in pairs {
            let value = self.at(format!(".{key}"), value, shape)?;
            self.insert_once(&mut map, key, value)?;
        }
        Ok(Value::Object(map))
    }

    fn insert_once(&self, map: &mut Map<String, Value>, key: String, value: Value) -> Result<(), String> {
        if map.contains_key(&key) {
            return Err(self.fault(&format!("the key {key:?} must appear only once")));
        }
        map.insert(key, value);
        Ok(())
    }

    fn at(&mut self, step: String, value: Value, shape: &Shape) -> Result<Value, String> {
        self.path.push(step);
        let restored = self.value(value, shape);
        self.path.pop();
        restored
    }

    fn fault(&self, rule: &str) -> String {
        match self.path.concat().trim_start_matches('.') {
            "" => rule.to_owned(),
            path => format!("`{path}`: {rule}"),
        }
    }

    /// Whether the value is meant as this shape, judged by its top level.
    fn fits(&self, value: &Value, shape: &Shape) -> bool {
        shape.branches().iter().any(|branch| match &branch.kind {
            Kind::Recursive(position) => {
                self.definitions[*position].shape.branches().iter().any(|branch| fits_alone(value, branch))
            }
            _ => fits_alone(value, branch),
        })
    }
}

fn fits_alone(value: &Value, shape: &Shape) -> bool {
    match (&shape.kind, value) {
        (Kind::Any, _) | (Kind::Scalar("number"), Value::Number(_)) => true,
        (Kind::Scalar("integer"), _) => as_integer(value).is_some(),
        (Kind::Scalar(name), _) => *name == type_of(value),
        (Kind::Choice(values), _) => chosen(values, value).is_some(),
        (Kind::List(_), Value::Array(_)) | (Kind::Map(_), Value::Object(_)) => true,
        (Kind::Map(_), Value::Array(entries)) => entries.iter().all(|entry| entry.get("key").is_some()),
        (Kind::Tuple(fields), Value::Array(members)) => members.len() == fields.len(),
        (Kind::Object(fields) | Kind::Tuple(fields), Value::Object(object)) => {
            fields.iter().all(|field| match (object.get(&field.name), &field.shape.kind) {
                (None, _) => field.presence != Presence::Required,
                (Some(tag), Kind::Choice(values)) if values.len() == 1 => chosen(values, tag).is_some(),
                _ => true,
            })
        }
        _ => false,
    }
}

/// JSON Schema takes `2.0` and `2e3` for integers, and serde does not.
fn as_integer(value: &Value) -> Option<Value> {
    let number = value.as_number()?;
    if !number.is_f64() {
        return Some(value.clone());
    }
    number.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < LARGEST_EXACT).map(|whole| (whole as i64).into())
}

/// What to tell a model about the first key that is none of these fields.
pub fn unknown_key(object: &Map<String, Value>, fields: &[Field]) -> Option<String> {
    let key = object.keys().find(|key| fields.iter().all(|field| field.name != **key))?;
    Some(format!("there is no field {key:?}; the fields are {}", field_names(fields)))
}

/// Their names, for a message.
pub fn field_names(fields: &[Field]) -> String {
    fields.iter().map(|field| format!("`{}`", field.name)).collect::<Vec<_>>().join(", ")
}

/// Whether the value, which fits the shape, needs no change for it and loses no key.
fn takes_as_it_is(shape: &Shape, value: &Value) -> bool {
    match (&shape.kind, value) {
        (Kind::Object(fields) | Kind::Tuple(fields), Value::Object(object)) => {
            object.keys().all(|key| fields.iter().any(|field| field.name == *key))
        }
        (Kind::Choice(values), _) => values.contains(value),
        (Kind::Map(_), Value::Array(_)) => false,
        _ => true,
    }
}

/// Anthropic does not guarantee the capitals of an enum's value, so a sole match in another case counts.
fn chosen<'a>(values: &'a [Value], value: &Value) -> Option<&'a Value> {
    let integer = as_integer(value);
    values.iter().find(|known| *known == value || Some(*known) == integer.as_ref()).or_else(|| {
        let text = value.as_str()?;
        let mut alike = values.iter().filter(|known| known.as_str().is_some_and(|k| k.eq_ignore_ascii_case(text)));
        alike.next().filter(|_| alike.next().is_none())
    })
}
