//! Walks a definition's tree. A faulty value is noted with its place and read as missing, so that all are found.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde_json::Value;

/// Each with the JSON pointer of its place.
pub(super) type Problems = RefCell<Vec<(String, String)>>;

pub(super) fn pointer(parent: &str, key: &str) -> String {
    format!("{parent}/{}", key.replace('~', "~0").replace('/', "~1"))
}

/// Says that there is no such thing, and what may have been meant.
pub(super) fn unknown<'a>(kind: &str, name: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<_> = known.into_iter().collect();
    let likeness = |other: &str| strsim::jaro_winkler(&name.to_lowercase(), &other.to_lowercase());
    match known.iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other))) {
        Some(nearest) if likeness(nearest) > 0.8 => format!("there is no {kind} `{name}`: did you mean `{nearest}`?"),
        Some(_) if known.len() <= 25 => format!("there is no {kind} `{name}`, only {}", known.join(", ")),
        _ => format!("there is no {kind} `{name}`"),
    }
}

/// One place in the tree, where there may be nothing.
#[derive(Clone)]
pub(super) struct Entry<'a> {
    pub(super) json: &'a Value,
    pub(super) path: String,
    pub(super) problems: &'a Problems,
}

impl<'a> Entry<'a> {
    pub(super) fn is_set(&self) -> bool {
        !self.json.is_null()
    }

    pub(super) fn fail<T>(&self, problem: impl Display) -> Option<T> {
        self.problems.borrow_mut().push((self.path.clone(), problem.to_string()));
        None
    }

    pub(super) fn refuse_if(&self, is_wrong: bool, problem: impl Display) {
        if is_wrong {
            self.fail::<()>(problem);
        }
    }

    pub(super) fn get(&self, key: &str) -> Self {
        Self { json: &self.json[key], path: pointer(&self.path, key), problems: self.problems }
    }

    /// The entries of a table whose keys are names.
    pub(super) fn entries(&self) -> Vec<(&'a str, Self)> {
        self.refuse_if(self.is_set() && !self.json.is_object(), "expected a table");
        self.json.as_object().into_iter().flatten().map(|(key, _)| (&**key, self.get(key))).collect()
    }

    /// The entries of a table that may have only these keys.
    pub(super) fn keys<const N: usize>(&self, keys: [&str; N]) -> [Self; N] {
        for (key, entry) in self.entries().iter().filter(|(key, _)| !keys.contains(key)) {
            entry.fail::<()>(unknown("key", key, keys));
        }
        keys.map(|key| self.get(key))
    }

    /// One value counts as a list of one.
    pub(super) fn items(&self) -> Vec<Self> {
        let item =
            |(at, json): (usize, _)| Self { json, path: pointer(&self.path, &at.to_string()), problems: self.problems };
        match self.json {
            Value::Array(items) => items.iter().enumerate().map(item).collect(),
            Value::Null => Vec::new(),
            _ => vec![self.clone()],
        }
    }

    pub(super) fn read<T: DeserializeOwned>(&self, wanted: &str) -> Option<T> {
        serde::Deserialize::deserialize(self.json).unwrap_or_else(|_| self.fail(format_args!("expected {wanted}")))
    }

    pub(super) fn flag(&self) -> Option<bool> {
        self.read("true or false")
    }

    pub(super) fn count(&self) -> Option<usize> {
        self.read::<std::num::NonZeroU32>("a whole number from 1").map(|count| count.get() as usize)
    }

    pub(super) fn text(&self) -> Option<&'static str> {
        Some(self.read::<String>("text")?.leak())
    }

    /// Text that a store can keep and index.
    pub(super) fn name(&self) -> Option<&'static str> {
        let name = self.text()?;
        crate::data::text_limit::check_text("this", name).map_or_else(|error| self.fail(error), |()| Some(name))
    }

    pub(super) fn names(&self) -> &'static [&'static str] {
        self.refuse_if(self.json.as_array().is_some_and(Vec::is_empty), "the list is empty: name one, or remove it");
        self.items().iter().filter_map(Self::name).collect::<Vec<_>>().leak()
    }

    pub(super) fn duration(&self) -> Option<Duration> {
        match humantime::parse_duration(&self.read::<String>("a duration such as \"30s\"")?) {
            Ok(Duration::ZERO) => self.fail("the duration must be longer than zero"),
            Ok(duration) => Some(duration),
            Err(error) => self.fail(format_args!("{error}; write a duration such as \"30s\"")),
        }
    }

    pub(super) fn choice<T: Copy>(&self, choices: &[(&str, T)]) -> Option<T> {
        let name = self.text()?;
        let found = choices.iter().find(|(known, _)| known.eq_ignore_ascii_case(name));
        found.map(|(_, choice)| *choice).or_else(|| self.fail(unknown("choice", name, choices.iter().map(|it| it.0))))
    }

    pub(super) fn find<T: Clone>(&self, kind: &str, table: &BTreeMap<String, T>) -> Option<T> {
        let name = self.text()?;
        table.get(name).cloned().or_else(|| self.fail(unknown(kind, name, table.keys().map(String::as_str))))
    }
}
