//! Reads typed values from a definition's tree.
//!
//! An invalid value is reported with its location and then treated as missing, so that one pass finds every problem.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::data::text_limit::check_text;

/// A mistake in a definition.
pub(super) struct DefinitionProblem {
    /// The JSON pointer of the value at fault.
    pub(super) path: String,
    pub(super) message: String,
}

pub(super) type Problems = RefCell<Vec<DefinitionProblem>>;

/// The JSON pointer of `key` within `parent`.
pub(super) fn child_pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// The message for a `name` that is not among the `known` ones. It suggests the nearest, or lists them if they are few.
pub(super) fn unknown_name_message<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let similarity = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    match known.iter().max_by(|one, other| similarity(one).total_cmp(&similarity(other))) {
        Some(nearest) if similarity(nearest) > 0.8 => format!("there is no {kind} `{name}`: did you mean `{nearest}`?"),
        Some(_) if known.len() <= 25 => format!("there is no {kind} `{name}`, only {}", known.join(", ")),
        _ => format!("there is no {kind} `{name}`"),
    }
}

/// A position in the tree. `json` is null if the definition has no value there.
#[derive(Clone)]
pub(super) struct Cursor<'a> {
    pub(super) json: &'a Value,
    /// The JSON pointer of the position.
    pub(super) path: String,
    pub(super) problems: &'a Problems,
}

impl<'a> Cursor<'a> {
    pub(super) fn is_set(&self) -> bool {
        !self.json.is_null()
    }

    /// Records a problem at this position.
    pub(super) fn report(&self, problem: impl Display) {
        self.problems.borrow_mut().push(DefinitionProblem { path: self.path.clone(), message: problem.to_string() });
    }

    /// Reports a problem, and returns `None` in place of the value.
    pub(super) fn fail<T>(&self, problem: impl Display) -> Option<T> {
        self.report(problem);
        None
    }

    /// Returns the value of `result`, or reports its error.
    pub(super) fn ok_or_report<T>(&self, result: Result<T, impl Display>) -> Option<T> {
        result.map_or_else(|error| self.fail(error), Some)
    }

    pub(super) fn report_if(&self, is_wrong: bool, problem: impl Display) {
        if is_wrong {
            self.report(problem);
        }
    }

    pub(super) fn get(&self, key: &str) -> Self {
        Self { json: &self.json[key], path: child_pointer(&self.path, key), problems: self.problems }
    }

    /// The entries of a table whose keys the user chooses.
    pub(super) fn entries(&self) -> Vec<(&'a str, Self)> {
        self.report_if(self.is_set() && !self.json.is_object(), "expected a table");
        self.json.as_object().into_iter().flatten().map(|(key, _)| (&**key, self.get(key))).collect()
    }

    /// One cursor for each of `keys`, set or not. Any other key in the table is reported.
    pub(super) fn fields<const N: usize>(&self, keys: [&str; N]) -> [Self; N] {
        self.report_other_keys(&keys);
        keys.map(|key| self.get(key))
    }

    /// Reports each key of the table that is not one of `keys`.
    pub(super) fn report_other_keys(&self, keys: &[&str]) {
        for (key, cursor) in self.entries().iter().filter(|(key, _)| !keys.contains(key)) {
            cursor.report(unknown_name_message("key", key, keys.iter().copied()));
        }
    }

    /// The items of a list. A single value counts as a list of one.
    pub(super) fn items(&self) -> Vec<Self> {
        let item = |(index, json): (usize, _)| Self {
            json,
            path: child_pointer(&self.path, &index.to_string()),
            problems: self.problems,
        };
        match self.json {
            Value::Array(items) => items.iter().enumerate().map(item).collect(),
            Value::Null => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    /// Deserialises the value, or returns `None` if it is not set. `wanted` describes a `T` for the error message.
    pub(super) fn read<T: DeserializeOwned>(&self, wanted: &str) -> Option<T> {
        serde::Deserialize::deserialize(self.json).unwrap_or_else(|_| self.fail(format_args!("expected {wanted}")))
    }

    pub(super) fn flag(&self) -> Option<bool> {
        self.read("true or false")
    }

    /// A whole number from 1.
    pub(super) fn count(&self) -> Option<usize> {
        self.read::<std::num::NonZeroU32>("a whole number from 1").map(|count| count.get() as usize)
    }

    pub(super) fn text(&self) -> Option<&'static str> {
        Some(self.read::<String>("text")?.leak())
    }

    /// Text that a store can keep and index.
    pub(super) fn name(&self) -> Option<&'static str> {
        let name = self.text()?;
        self.ok_or_report(check_text("this", name))?;
        Some(name)
    }

    pub(super) fn names(&self) -> &'static [&'static str] {
        self.report_if(self.json.as_array().is_some_and(Vec::is_empty), "the list is empty: name one, or remove it");
        self.items().iter().filter_map(Self::name).collect::<Vec<_>>().leak()
    }

    pub(super) fn duration(&self) -> Option<Duration> {
        match humantime::parse_duration(&self.read::<String>("a duration such as \"30s\"")?) {
            Ok(Duration::ZERO) => self.fail("the duration must be longer than zero"),
            Ok(duration) => Some(duration),
            Err(error) => self.fail(format_args!("{error}; write a duration such as \"30s\"")),
        }
    }

    /// The value of the choice that the text names, ignoring ASCII case.
    pub(super) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let name = self.text()?;
        match choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)) {
            Some((_, choice)) => Some(*choice),
            None => self.fail(unknown_name_message("choice", name, choices.iter().map(|(known, _)| *known))),
        }
    }

    /// The entry of `table` that the text names. `kind` describes the entries for the error message.
    pub(super) fn look_up<T: Clone>(&self, kind: &str, table: &BTreeMap<String, T>) -> Option<T> {
        let name = self.text()?;
        table
            .get(name)
            .cloned()
            .or_else(|| self.fail(unknown_name_message(kind, name, table.keys().map(String::as_str))))
    }
}
