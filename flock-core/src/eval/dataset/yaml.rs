//! Reads cases from YAML, as PyYAML writes it for pydantic-evals.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::formats::DocumentOrList;
use super::reader::Reader;
use crate::BoxError;
use crate::base::yaml;

impl<In, Expected> Reader<'_, In, Expected> {
    pub(super) fn read_yaml(&mut self, text: &str) -> Result<(), BoxError> {
        let DocumentOrList(document) = yaml::parse::<DocumentOrList<Spanned<Node>>>(text)?;
        self.read_document(document, |node| (node.referenced.line() as usize, Ok(to_json(node, text))))
    }
}

/// A value whose scalars know where they were written.
enum Node {
    Scalar(Value),
    List(Vec<Spanned<Node>>),
    Map(Vec<(String, Spanned<Node>)>),
}

fn to_json(node: Spanned<Node>, text: &str) -> Value {
    match node.value {
        Node::Scalar(value) => {
            let span = node.defined.span();
            let range = span.byte_offset().zip(span.byte_len()).map(|(at, size)| at as usize..(at + size) as usize);
            as_pyyaml_means_it(value, range.and_then(|range| text.get(range)).unwrap_or_default())
        }
        Node::List(items) => items.into_iter().map(|item| to_json(item, text)).collect(),
        Node::Map(entries) => entries.into_iter().map(|(key, value)| (key, to_json(value, text))).collect(),
    }
}

/// PyYAML follows YAML 1.1, and the parser 1.2. They differ in what is a number, and in what ends a line.
fn as_pyyaml_means_it(value: Value, written: &str) -> Value {
    const LINE_ENDS: [char; 3] = ['\u{85}', '\u{2028}', '\u{2029}'];
    // The parser gives a number that is not finite as one of these.
    let is_number = value.is_number() || [".nan", ".inf", "-.inf"].iter().any(|name| value == *name);
    match value.as_str() {
        _ if is_number && is_text_to_pyyaml(written) => written.into(),
        // What follows such a line end is indentation.
        Some(text) if written.starts_with('\'') && text.contains(LINE_ENDS) => {
            let mut lines = text.split_inclusive(LINE_ENDS);
            let first = lines.next();
            first.into_iter().chain(lines.map(|line| line.trim_start_matches(' '))).collect::<String>().into()
        }
        _ => value,
    }
}

/// It puts no quotes around a text such as `12e45`, `0o17` or `-.5`.
fn is_text_to_pyyaml(number: &str) -> bool {
    let digits = number.trim_start_matches(['+', '-']);
    match digits.split_once(['e', 'E']) {
        _ if digits.starts_with(['"', '\'']) || digits.starts_with("0x") || digits.starts_with("0b") => false,
        _ if number.starts_with("-.") || number.starts_with("+.") => true,
        Some((mantissa, exponent)) => !mantissa.contains('.') || !exponent.starts_with(['+', '-']),
        None => digits.contains(char::is_alphabetic),
    }
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON can hold")
    }

    fn visit_unit<E: Error>(self) -> Result<Node, E> {
        Ok(Node::Scalar(Value::Null))
    }

    fn visit_bool<E: Error>(self, value: bool) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_i64<E: Error>(self, value: i64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_u64<E: Error>(self, value: u64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_f64<E: Error>(self, value: f64) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_str<E: Error>(self, value: &str) -> Result<Node, E> {
        Ok(Node::Scalar(value.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| list.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Map)
    }
}
