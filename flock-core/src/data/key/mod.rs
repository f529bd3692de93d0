//! Turns the key of a `join` into bytes that are the same exactly if the keys are equal.
//!
//! The bytes are the key's JSON, in a *canonical* form where equal values can be written in several ways. They must be
//! the same in every process and release: a restart computes them again, and Temporal has hashes of them in its
//! histories.
//!
//! The steps:
//! - `serializer` builds a [`KeyTree`] from the key, with `canonical_text` for the canonical text of times, decimals
//!   and paths.
//! - `equality` simplifies the tree further if the key's type has its own `==`.
//! - `tree` writes the tree as JSON.
//!
//! `schema` does the same for a key that is JSON already.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

mod canonical_text;
mod equality;
mod schema;
mod serializer;
mod tree;

use std::any::type_name;

use serde::Serialize;

use self::equality::Reread;
pub use self::equality::equality_of;
pub(crate) use self::schema::KeySchema;
use self::tree::KeyTree;

/// The value that a `join` pairs on, as bytes that are equal when the values are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JoinKey(pub(crate) Box<[u8]>);

impl From<Vec<u8>> for JoinKey {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

/// Encodes the value that a `join` pairs on. `reread` is `Some` if the key's type can be deserialized and compared.
pub fn join_key<K: Serialize + ?Sized>(key: &K, reread: Option<Reread<K>>) -> serde_json::Result<JoinKey> {
    let mut tree = KeyTree::of(key)?;
    if let Some(reread) = reread.filter(|_| may_have_own_equality(type_name::<K>())) {
        tree = equality::canonicalize(tree, |json| reread(key, json));
    }
    Ok(tree.to_json().into_bytes().into())
}

/// Whether `type_name` mentions a type from a crate whose `==` the serializer does not already account for.
fn may_have_own_equality(type_name: &str) -> bool {
    const KNOWN_CRATES: [&str; 8] = ["core", "alloc", "std", "serde_json", "uuid", "url", "chrono", "jiff"];
    let paths = type_name.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
    paths.filter_map(|path| path.split_once("::")).any(|(krate, _)| !KNOWN_CRATES.contains(&krate))
}
