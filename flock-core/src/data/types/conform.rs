//! Checks JSON against the shape of a declared type, from text to text: a tree can take fifty times as much memory.

use std::collections::HashSet;
use std::fmt;

use serde::de::{self, DeserializeOwned, MapAccess, SeqAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::value::RawValue;
use serde_json::{Number, Value};

use super::rules::describe_bounds;
use super::shape::{Rules, Shape, Type, compare_numbers};
use super::validate::{Checked, Violation, validate};
use super::value::parse;
use super::{TypeInfo, ValidationError};

impl Shape {
    /// Checks `json`, and returns it with exactly the declared fields, as serde would for a struct: unknown fields are
    /// dropped, and a missing optional one is null.
    pub(super) fn conform_text(&self, name: &'static str, json: &str) -> Result<String, ValidationError> {
        let mut out = Vec::new();
        let json = serde_json::from_str(json).map_err(Violation::new);
        let conformed = json.and_then(|json| self.conform_object(json, &mut out));
        conformed.and_then(|()| String::from_utf8(out).map_err(Violation::new)).map_err(|it| it.into_error(name))
    }

    /// Like [`conform_text`](Self::conform_text), for JSON that is a tree already.
    pub(crate) fn conform(&self, name: &'static str, json: Value) -> Result<Value, ValidationError> {
        parse(name, &self.conform_text(name, &json.to_string())?)
    }

    fn conform_object(&self, json: &RawValue, out: &mut Vec<u8>) -> Checked {
        if !json.get().starts_with('{') {
            return Err(wrong_type("an object", json));
        }
        let Self::Fixed { fields, .. } = self else {
            let object: Value = read(json)?;
            validate("", &object).map_err(to_violation)?;
            return write(&object, out);
        };
        let mut given = vec![None; fields.len()];
        for_each_part(json, |key, value| {
            if let Some(position) = fields.iter().position(|(field, _)| field.name == key) {
                given[position] = Some(value);
            }
            Ok(())
        })?;
        out.push(b'{');
        for (index, ((field, rules), value)) in fields.iter().zip(given).enumerate() {
            let value = value.or(matches!(field.kind, Type::Optional(_)).then_some(RawValue::NULL));
            let value = value.ok_or_else(|| Violation::new(format_args!("missing field `{}`", field.name)))?;
            write_key(index, &field.name, out)?;
            let conformed = field.kind.conform(value, rules, out).and_then(|length| rules.check_length(length));
            conformed.map_err(|violation| violation.in_field(&field.name))?;
        }
        out.push(b'}');
        Ok(())
    }
}

/// The length of a value that has one, and its unit.
type Length = Option<(usize, &'static str)>;

impl Type {
    /// Checks the type and all rules except the length, which applies to a whole field only.
    fn conform(&self, json: &RawValue, rules: &Rules, out: &mut Vec<u8>) -> Result<Length, Violation> {
        match (self, json.get().as_bytes()) {
            (Self::Optional(_), b"null") | (Self::Bool, b"true" | b"false") => write(json, out)?,
            (Self::Optional(inner), _) => return inner.conform(json, rules, out),
            (Self::Str, [b'"', ..]) => {
                let text: String = read(json)?;
                if let Some(pattern) = rules.pattern.as_ref().filter(|pattern| !pattern.is_match(&text)) {
                    return Err(Violation::new(format_args!("must match the pattern `{pattern}`")));
                }
                write(&text, out)?;
                return Ok(Some((text.chars().count(), "characters")));
            }
            (Self::Int | Self::Float, [b'-' | b'0'..=b'9', ..]) => {
                let number = number_of(json)?;
                if matches!(self, Self::Int) && !number.is_i64() {
                    return Err(wrong_type(WHOLE_NUMBER, json));
                }
                rules.check_range(&number)?;
                out.extend_from_slice(json.get().as_bytes());
            }
            (Self::Literal(choices), _) => match read::<String>(json) {
                Ok(text) if choices.contains(&text) => write(&text, out)?,
                _ => return Err(Violation::new(format_args!("must be one of {choices:?}"))),
            },
            (Self::List(kind), [b'[', ..]) => return Ok(Some((kind.conform_items(json, rules, out)?, "items"))),
            (Self::Dict(kind), [b'{', ..]) => return Ok(Some((kind.conform_entries(json, rules, out)?, "entries"))),
            (Self::Named(TypeInfo { shape: Some(shape), .. }), _) => shape.conform_object(json, out)?,
            (Self::Named(info), _) => {
                let value = info.read_text(json.get()).map_err(to_violation)?;
                (info.methods.validate)(&*value).map_err(to_violation)?;
                out.extend_from_slice((info.methods.to_text)(&*value).map_err(Violation::new)?.as_bytes());
            }
            (Self::Str, _) => return Err(wrong_type("a string", json)),
            (Self::Int, _) => return Err(wrong_type(WHOLE_NUMBER, json)),
            (Self::Float, _) => return Err(wrong_type("a number", json)),
            (Self::Bool, _) => return Err(wrong_type("true or false", json)),
            (Self::List(_), _) => return Err(wrong_type("a list", json)),
            (Self::Dict(_), _) => return Err(wrong_type("an object", json)),
        }
        Ok(None)
    }

    /// Checks a list of this type, and gives its length.
    fn conform_items(&self, list: &RawValue, rules: &Rules, out: &mut Vec<u8>) -> Result<usize, Violation> {
        let mut count = 0;
        out.push(b'[');
        for_each_part(list, |_, item| {
            out.extend((count > 0).then_some(b','));
            self.conform(item, rules, out).map_err(|violation| violation.in_item(count))?;
            count += 1;
            Ok(())
        })?;
        out.push(b']');
        Ok(count)
    }

    /// Checks a dict of this type, and gives its length.
    fn conform_entries(&self, dict: &RawValue, rules: &Rules, out: &mut Vec<u8>) -> Result<usize, Violation> {
        let mut keys = HashSet::new();
        out.push(b'{');
        for_each_part(dict, |key, value| {
            if keys.contains(&key) {
                return Err(Violation::new("is given twice").in_field(&key));
            }
            write_key(keys.len(), &key, out)?;
            self.conform(value, rules, out).map_err(|violation| violation.in_field(&key))?;
            keys.insert(key);
            Ok(())
        })?;
        out.push(b'}');
        Ok(keys.len())
    }
}

impl Rules {
    fn check_range(&self, number: &Number) -> Checked {
        let min = self.range.0.as_ref();
        let max = self.range.1.as_ref();
        if min.is_some_and(|min| compare_numbers(number, min).is_lt())
            || max.is_some_and(|max| compare_numbers(number, max).is_gt())
        {
            return Err(Violation::new(format_args!("must be {}", describe_bounds(min, max))));
        }
        Ok(())
    }

    fn check_length(&self, length: Length) -> Checked {
        let Some((length, unit)) = length else { return Ok(()) };
        let (min, max) = self.length;
        let fits = (min.unwrap_or(0)..=max.unwrap_or(usize::MAX)).contains(&length);
        if fits { Ok(()) } else { Err(Violation::new(format_args!("must have {} {unit}", describe_bounds(min, max)))) }
    }
}

const WHOLE_NUMBER: &str = "a whole number of 64 bits";

fn wrong_type(wanted: &str, found: &RawValue) -> Violation {
    let found = match found.get().as_bytes() {
        b"null" => "null",
        b"true" | b"false" => "true or false",
        [b'"', ..] => "a string",
        [b'[', ..] => "a list",
        [b'{', ..] => "an object",
        _ if read::<i64>(found).is_ok() => "a whole number",
        _ => "another number",
    };
    Violation::new(format_args!("must be {wanted}, and is {found}"))
}

fn to_violation(error: ValidationError) -> Violation {
    Violation::new(error.rule()).in_field(error.path())
}

fn read<T: DeserializeOwned>(json: &RawValue) -> Result<T, Violation> {
    serde_json::from_str(json.get()).map_err(Violation::new)
}

/// A long list of whole numbers is read faster without serde_json, to which `-0` is a float.
fn number_of(json: &RawValue) -> Result<Number, Violation> {
    match json.get().parse::<i64>() {
        Ok(whole) if json.get() != "-0" => Ok(whole.into()),
        _ => json.get().parse().map_err(Violation::new),
    }
}

fn write<T: Serialize + ?Sized>(value: &T, out: &mut Vec<u8>) -> Checked {
    serde_json::to_writer(out, value).map_err(Violation::new)
}

fn write_key(index: usize, key: &str, out: &mut Vec<u8>) -> Checked {
    out.extend((index > 0).then_some(b','));
    write(key, out)?;
    out.push(b':');
    Ok(())
}

/// Calls `check` with each key and value of an object, or with each item of a list and an empty key.
fn for_each_part<'a>(json: &'a RawValue, mut check: impl FnMut(String, &'a RawValue) -> Checked) -> Checked {
    // serde's errors are only text, so a violation goes around them.
    let mut checked = Ok(());
    let parts = Parts(|key, value| {
        checked = check(key, value);
        checked.is_ok()
    });
    let visited = json.deserialize_any(parts);
    checked.and(visited.map_err(Violation::new))
}

/// Its fn gives whether to go on.
struct Parts<F>(F);

impl<'de, F: FnMut(String, &'de RawValue) -> bool> Visitor<'de> for Parts<F> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or an object")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            if !self.0(String::new(), item) {
                return Err(de::Error::custom("invalid item"));
            }
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut entries: A) -> Result<(), A::Error> {
        while let Some((key, value)) = entries.next_entry()? {
            if !self.0(key, value) {
                return Err(de::Error::custom("invalid entry"));
            }
        }
        Ok(())
    }
}
