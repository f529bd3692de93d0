//! A join key as a tree. Unlike JSON, the tree records which collections are unordered.

use std::fmt::{Display, Write};

use serde_json::Value;

/// A key, or one node of a key.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum KeyTree {
    Null,
    Bool(bool),
    /// The number as JSON writes it.
    Number(String),
    Text(String),
    /// An enum variant without fields.
    Variant(&'static str),
    Some(Box<KeyTree>),
    Tuple(Vec<KeyTree>),
    /// A struct, or an enum variant as one field that holds its content.
    Fields(Vec<(&'static str, KeyTree)>),
    List(Vec<KeyTree>, ItemOrder),
    Map(Vec<(KeyTree, KeyTree)>, ItemOrder),
}

/// The order in which the items of a list or a map are written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum ItemOrder {
    /// As the value serialized them. The order tells values apart, or is the same in all equal values.
    AsWritten,
    /// Sorted by their JSON, since equal values may serialize them in any order.
    Sorted,
}

impl KeyTree {
    pub(super) fn to_json(&self) -> String {
        match self {
            Self::Null => "null".to_owned(),
            Self::Bool(value) => value.to_string(),
            Self::Number(digits) => digits.clone(),
            Self::Text(text) => quoted(text),
            Self::Variant(name) => quoted(name),
            Self::Some(inner) => match inner.to_json() {
                // JSON writes both `None` and `Some(None)` as null, so each `Some` around a null adds a `?`.
                json if json.trim_start_matches('?') == "null" => format!("?{json}"),
                json => json,
            },
            Self::Tuple(items) => join_items('[', items.iter().map(Self::to_json), ItemOrder::AsWritten, ']'),
            Self::List(items, order) => join_items('[', items.iter().map(Self::to_json), *order, ']'),
            Self::Fields(fields) => {
                let fields = fields.iter().map(|(name, value)| format!("{}:{}", quoted(name), value.to_json()));
                join_items('{', fields, ItemOrder::AsWritten, '}')
            }
            Self::Map(entries, order) => {
                let entries = entries.iter().map(|(name, value)| format!("{}:{}", name.to_map_key(), value.to_json()));
                join_items('{', entries, *order, '}')
            }
        }
    }

    /// The JSON of a map key, which must be a string.
    fn to_map_key(&self) -> String {
        let json = self.to_json();
        if json.starts_with('"') { json } else { quoted(&json) }
    }

    /// Calls `visit` on each node, children first, with the node's path in the type, such as `/tags/item`. All items of
    /// a list or a map share one path.
    pub(super) fn visit(&mut self, path: &mut String, visit: &mut impl FnMut(&str, &mut Self)) {
        let mut enter = |step: &dyn Display, child: &mut Self| {
            let parent_len = path.len();
            _ = write!(path, "/{step}");
            child.visit(path, visit);
            path.truncate(parent_len);
        };
        match self {
            Self::Some(inner) => enter(&"some", inner),
            Self::Tuple(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    enter(&index, item);
                }
            }
            Self::Fields(fields) => {
                for (name, value) in fields {
                    enter(name, value);
                }
            }
            Self::List(items, _) => {
                for item in items {
                    enter(&"item", item);
                }
            }
            Self::Map(entries, _) => {
                for (name, value) in entries {
                    enter(&"name", name);
                    enter(&"value", value);
                }
            }
            _ => {}
        }
        visit(path, self);
    }
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

fn join_items(open: char, items: impl Iterator<Item = String>, order: ItemOrder, close: char) -> String {
    let mut items: Vec<_> = items.collect();
    if order == ItemOrder::Sorted {
        items.sort_unstable();
    }
    format!("{open}{}{close}", items.join(","))
}
