//! Turns the key of a `join` into bytes that are the same exactly if the keys are equal.
//!
//! The bytes are the key's JSON, in one spelling where equal values have several. They must be the same in every process
//! and release: a restart works them out again, and Temporal has digests of them in its histories.

mod equality;
mod part;
mod reader;
pub(crate) mod spelling;

use std::any::type_name;

use serde::Serialize;

use self::equality::Reread;
pub use self::equality::equality_of;
use self::part::Part;

/// The value that a `join` pairs on, as bytes that are equal when the values are.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct JoinKey(pub(crate) Box<[u8]>);

impl From<Vec<u8>> for JoinKey {
    fn from(bytes: Vec<u8>) -> Self {
        Self(bytes.into())
    }
}

/// Writes the value that a `join` pairs on. `reread` is there if its type can be read back and compared.
pub fn join_key<K: Serialize + ?Sized>(key: &K, reread: Option<Reread<K>>) -> serde_json::Result<JoinKey> {
    let mut part = Part::of(key)?;
    if let Some(reread) = reread.filter(|_| may_have_own_equality(type_name::<K>())) {
        part = equality::plainest(part, |json| reread(key, json));
    }
    Ok(part.to_json().into_bytes().into())
}

/// Whether the type names one from a crate whose `==` the reader does not know.
fn may_have_own_equality(type_name: &str) -> bool {
    const KNOWN: [&str; 8] = ["core", "alloc", "std", "serde_json", "uuid", "url", "chrono", "jiff"];
    let paths = type_name.split(|c: char| !(c.is_alphanumeric() || c == '_' || c == ':'));
    paths.filter_map(|path| path.split_once("::")).any(|(krate, _)| !KNOWN.contains(&krate))
}
