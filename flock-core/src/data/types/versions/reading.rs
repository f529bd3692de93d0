//! Deserializes each Flock type in a stored value from the version with which it was stored.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use std::any::TypeId;
use std::cell::RefCell;
use std::marker::PhantomData;

use serde::Deserializer;
use serde::de::{DeserializeOwned, Error as _};

use super::{Versions, edit_state, with_state};
use crate::data::types::{FlockType, Payload, TypeInfo};

thread_local! {
    static READING: RefCell<Option<Reading>> = const { RefCell::new(None) };
}

/// One pass over a stored value.
#[derive(Default)]
pub(super) struct Reading {
    recorded: Versions,
    /// The stored versions of the artifact's own type and of the old types that are being read, innermost last.
    enclosing: Vec<(TypeId, u32)>,
    /// One for each type that has several versions and no record, in the order in which they were met.
    pub(super) guesses: Vec<Guess>,
    /// Why a type of this name could not be read. An untagged enum or a flattened `Option` would swallow the error.
    refusals: Vec<(&'static str, String)>,
    /// The names of the types that were read. Another type of the same name may have been tried in vain before.
    accepted: Vec<&'static str>,
    /// How many Flock values enclose the position.
    depth: usize,
    /// If wanted, the outermost Flock values that were read.
    pub(super) values: Option<Vec<serde_json::Value>>,
}

#[derive(Clone)]
pub(super) struct Guess {
    pub(super) info: &'static TypeInfo,
    pub(super) version: u32,
    /// The older versions that are still to be tried, oldest first.
    pub(super) untried: Vec<u32>,
}

impl Reading {
    pub(super) fn new(root: Option<(&TypeInfo, u32)>, recorded: Versions, guesses: Vec<Guess>) -> Self {
        let enclosing = root.map(|(info, version)| (info.type_id, version)).into_iter().collect();
        Self { recorded, enclosing, guesses, ..Self::default() }
    }

    pub(super) fn run<R>(self, parse: impl FnOnce() -> R) -> (R, Self) {
        let (parsed, reading) = with_state(&READING, Some(self), parse);
        (parsed, reading.unwrap_or_default())
    }

    pub(super) fn refusal(&self) -> Option<String> {
        self.refusals.iter().find(|(name, _)| !self.accepted.contains(name)).map(|(_, why)| why.clone())
    }

    /// Gives the stored version of the value that begins here.
    fn enter(&mut self, info: &'static TypeInfo, older_versions: fn() -> Vec<u32>) -> u32 {
        self.depth += 1;
        let enclosing = self.enclosing.iter().rfind(|(type_id, _)| *type_id == info.type_id);
        let known = (enclosing.map(|(_, version)| *version))
            .or_else(|| self.recorded.get(info))
            .or_else(|| Some(self.guesses.iter().find(|guess| guess.info.is(info))?.version));
        known.unwrap_or_else(|| {
            let untried = older_versions();
            if !untried.is_empty() {
                self.guesses.push(Guess { info, version: info.version, untried });
            }
            info.version
        })
    }
}

fn leave(info: &'static TypeInfo, value: Option<&Payload>) {
    let is_wanted = edit_state(&READING, |reading| {
        reading.depth -= 1;
        if value.is_some() && !reading.accepted.contains(&info.name) {
            reading.accepted.push(info.name);
        }
        reading.depth == 0 && reading.values.is_some()
    });
    if let Some(value) = value.filter(|_| is_wanted == Some(true)) {
        let json = info.methods.write_json(value).unwrap_or_default();
        edit_state(&READING, |reading| reading.values.get_or_insert_default().push(json));
    }
}

/// Deserializes a `T` with `current`, unless it is being read from a store that has another version of it.
#[inline]
pub fn deserialize_any_version<'de, T: FlockType, D: Deserializer<'de>>(
    deserializer: D,
    current: fn(D) -> Result<T, D::Error>,
) -> Result<T, D::Error> {
    let Some(version) = edit_state(&READING, |reading| reading.enter(T::INFO, older_versions::<T>)) else {
        return current(deserializer);
    };
    let value = if version == T::INFO.version {
        current(deserializer)
    } else if version > T::INFO.version {
        Err(D::Error::custom(refuse(T::INFO, version, NEWER)))
    } else {
        let migrated = T::__migration(Migrate { version, deserializer, input: PhantomData });
        migrated.unwrap_or_else(|| Err(D::Error::custom(refuse(T::INFO, version, "give the type a `migrate`"))))
    };
    leave(T::INFO, value.as_ref().ok().map(|value| value as &Payload));
    value
}

pub(in crate::data::types) const NEWER: &str = "it needs a newer program";

pub(in crate::data::types) fn version_mismatch(info: &TypeInfo, version: u32, fix: &str) -> String {
    format!("it has version {version} of `{}`, and the type has {}: {fix}", info.name, info.version)
}

fn refuse(info: &'static TypeInfo, version: u32, fix: &str) -> String {
    let why = version_mismatch(info, version, fix);
    edit_state(&READING, |reading| {
        if reading.refusals.iter().all(|(name, _)| *name != info.name) {
            reading.refusals.push((info.name, why.clone()));
        }
    });
    why
}

/// Something to do with the `migrate` of a type. It is a trait since only that fn knows the old type.
pub trait MigrationVisitor<New> {
    /// What comes of it.
    type Output;

    /// Gets the fn that `migrate` names.
    fn visit<Old: FlockType + DeserializeOwned>(self, upgrade: fn(Old) -> New) -> Self::Output;
}

/// Reads the old type, which may need migrations of its own, and upgrades it.
struct Migrate<'de, D> {
    version: u32,
    deserializer: D,
    input: PhantomData<&'de str>,
}

impl<'de, New: FlockType, D: Deserializer<'de>> MigrationVisitor<New> for Migrate<'de, D> {
    type Output = Result<New, D::Error>;

    fn visit<Old: FlockType + DeserializeOwned>(self, upgrade: fn(Old) -> New) -> Self::Output {
        let refused = |fix| Err(D::Error::custom(refuse(New::INFO, self.version, fix)));
        if Old::INFO.version >= New::INFO.version {
            return refused("its `migrate` must take a type with a lower `version`");
        }
        if Old::INFO.version < self.version {
            return refused("its `migrate` skips that version");
        }
        edit_state(&READING, |reading| reading.enclosing.push((Old::INFO.type_id, self.version)));
        let old = deserialize_any_version(self.deserializer, Old::deserialize);
        edit_state(&READING, |reading| reading.enclosing.pop());
        // Whatever the user's fn deserializes is not from the store.
        old.map(|old| with_state(&READING, None, || upgrade(old)).0)
    }
}

/// The versions that a `T` can be migrated from, oldest first.
fn older_versions<T: FlockType>() -> Vec<u32> {
    struct List;

    impl<New: FlockType> MigrationVisitor<New> for List {
        type Output = Vec<u32>;

        fn visit<Old: FlockType>(self, _: fn(Old) -> New) -> Vec<u32> {
            if Old::INFO.version >= New::INFO.version {
                return Vec::new();
            }
            let mut versions = older_versions::<Old>();
            versions.push(Old::INFO.version);
            versions
        }
    }

    T::__migration(List).unwrap_or_default()
}
