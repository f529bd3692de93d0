//! A key as a tree, which unlike JSON knows where order means nothing.

use std::fmt::Write;

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Part {
    Null,
    Bool(bool),
    /// As JSON writes it.
    Number(String),
    Text(String),
    /// One that has no fields.
    Variant(&'static str),
    Some(Box<Part>),
    Tuple(Vec<Part>),
    /// A struct, or a variant around its content.
    Fields(Vec<(&'static str, Part)>),
    List(Vec<Part>, Order),
    Map(Vec<(Part, Part)>, Order),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Order {
    /// It tells values apart, or is the same in all that are equal.
    RestoredInput,
    Sorted,
}

impl Part {
    pub(super) fn to_json(&self) -> String {
        match self {
            Self::Null => "null".to_owned(),
            Self::Bool(value) => value.to_string(),
            Self::Number(digits) => digits.clone(),
            Self::Text(text) => quoted(text),
            Self::Variant(name) => quoted(name),
            Self::Some(inner) => match inner.to_json() {
                // JSON would take `Some(None)` for `None`.
                json if json.trim_start_matches('?') == "null" => format!("?{json}"),
                json => json,
            },
            Self::Tuple(members) => enclosed('[', members.iter().map(Self::to_json), Order::RestoredInput, ']'),
            Self::List(items, order) => enclosed('[', items.iter().map(Self::to_json), *order, ']'),
            Self::Fields(fields) => {
                let fields = fields.iter().map(|(name, value)| format!("{}:{}", quoted(name), value.to_json()));
                enclosed('{', fields, Order::RestoredInput, '}')
            }
            Self::Map(entries, order) => {
                let entries = entries.iter().map(|(name, value)| format!("{}:{}", name.to_name(), value.to_json()));
                enclosed('{', entries, *order, '}')
            }
        }
    }

    /// As the key of a map, which JSON has in quotes.
    fn to_name(&self) -> String {
        let json = self.to_json();
        if json.starts_with('"') { json } else { quoted(&json) }
    }

    /// Calls `visit` on each part, with a name for its place in the type. The items of a list or a map share a place.
    pub(super) fn visit(&mut self, place: &mut String, visit: &mut impl FnMut(&str, &mut Self)) {
        let mut enter = |step: &dyn std::fmt::Display, inner: &mut Self| {
            let outer = place.len();
            _ = write!(place, "/{step}");
            inner.visit(place, visit);
            place.truncate(outer);
        };
        match self {
            Self::Some(inner) => enter(&"some", inner),
            Self::Tuple(members) => members.iter_mut().enumerate().for_each(|(at, member)| enter(&at, member)),
            Self::Fields(fields) => fields.iter_mut().for_each(|(name, value)| enter(name, value)),
            Self::List(items, _) => items.iter_mut().for_each(|item| enter(&"item", item)),
            Self::Map(entries, _) => {
                for (name, value) in entries {
                    enter(&"name", name);
                    enter(&"value", value);
                }
            }
            _ => {}
        }
        visit(place, self);
    }
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

fn enclosed(open: char, members: impl Iterator<Item = String>, order: Order, close: char) -> String {
    let mut members: Vec<_> = members.collect();
    if order == Order::Sorted {
        members.sort_unstable();
    }
    format!("{open}{}{close}", members.join(","))
}
