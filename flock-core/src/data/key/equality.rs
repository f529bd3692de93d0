//! Canonicalizes keys whose type has its own `==`, such as an address that ignores case.
//!
//! Such a key is replaced by the simplest value that equals it. Each simplification is tried, and kept only if the
//! type's own `==` agrees, so keys that differ can never end up the same.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use super::canonical_text;
use super::tree::{ItemOrder, KeyTree};

/// Deserializes JSON as a `K`, and returns that value if it equals the key.
pub(super) type Reread<K> = fn(&K, &str) -> Option<EqualValue>;

/// A value that equals a key.
#[derive(Debug)]
pub struct EqualValue(KeyTree);

/// Each returns a simpler node to try, or `None` if it does not apply to the node.
const SIMPLIFICATIONS: [fn(&KeyTree) -> Option<KeyTree>; 7] = [
    blanked,
    |node| map_text(node, |text| Some(text.trim().to_owned())),
    |node| map_text(node, |text| Some(text.to_lowercase())),
    |node| map_text(node, |text| Some(text.to_ascii_lowercase())),
    |node| map_text(node, canonical_text::decimal),
    |node| map_text(node, canonical_text::instant),
    sorted,
];

/// Applies every simplification that leaves `key` equal. Each is tried on all nodes of one path at once, so a long list
/// takes no more tries than a short one.
pub(super) fn canonicalize(mut key: KeyTree, reread: impl Fn(&str) -> Option<EqualValue>) -> KeyTree {
    let mut paths = BTreeSet::new();
    key.visit(&mut String::new(), &mut |path, _| {
        paths.insert(path.to_owned());
    });
    // In reverse, children come before their parents, so a list is sorted after its items are canonical.
    for target in paths.iter().rev() {
        for simplify in SIMPLIFICATIONS {
            let mut candidate = key.clone();
            candidate.visit(&mut String::new(), &mut |path, node| {
                if path == target
                    && let Some(simpler) = simplify(node)
                {
                    *node = simpler;
                }
            });
            // Keeps what the type serializes for the value, and not the candidate. A type that merely deserializes
            // leniently therefore keeps its bytes.
            if candidate != key
                && let Some(EqualValue(equal)) = reread(&candidate.to_json())
            {
                key = equal;
            }
        }
    }
    key
}

/// The empty value of the node's type, for a field that `==` ignores.
fn blanked(node: &KeyTree) -> Option<KeyTree> {
    Some(match node {
        KeyTree::Bool(_) => KeyTree::Bool(false),
        KeyTree::Number(_) => KeyTree::Number("0".to_owned()),
        KeyTree::Text(_) => KeyTree::Text(String::new()),
        KeyTree::Some(_) => KeyTree::Null,
        KeyTree::List(_, order) => KeyTree::List(Vec::new(), *order),
        KeyTree::Map(_, order) => KeyTree::Map(Vec::new(), *order),
        _ => return None,
    })
}

fn map_text(node: &KeyTree, rewrite: fn(&str) -> Option<String>) -> Option<KeyTree> {
    if let KeyTree::Text(text) = node { rewrite(text).map(KeyTree::Text) } else { None }
}

fn sorted(node: &KeyTree) -> Option<KeyTree> {
    if let KeyTree::List(items, ItemOrder::AsWritten) = node {
        Some(KeyTree::List(items.clone(), ItemOrder::Sorted))
    } else {
        None
    }
}

fn reread<K: Deserialize<'static> + PartialEq + Serialize>(key: &K, json: &str) -> Option<EqualValue> {
    // The type's code may panic on a made-up candidate. That rejects the candidate, and is no error in the key.
    let result = catch_unwind(AssertUnwindSafe(|| {
        let value = K::deserialize(&mut serde_json::Deserializer::from_reader(json.as_bytes())).ok()?;
        if value == *key { KeyTree::of(&value).ok() } else { None }
    }));
    result.ok().flatten().map(EqualValue)
}

/// `equality_of(key).reread()` is the `Reread` of the key's type, if it has one.
///
/// This is autoderef specialization. Generated code knows the concrete type, so method lookup follows `Deref` from
/// `OfReference` to `OfValue` to `OfAny`, and stops at the first `reread` whose bounds hold.
pub fn equality_of<K: ?Sized>(_key: &K) -> OfReference<K> {
    OfReference(OfValue(OfAny(PhantomData)))
}

/// Applies to a key that is a reference to a type with `Deserialize` and `PartialEq`.
#[derive(Debug)]
pub struct OfReference<K: ?Sized>(OfValue<K>);

/// Applies to a key whose own type has `Deserialize` and `PartialEq`.
#[derive(Debug)]
pub struct OfValue<K: ?Sized>(OfAny<K>);

/// Applies to any other key.
#[derive(Debug)]
pub struct OfAny<K: ?Sized>(PhantomData<fn(&K)>);

impl<'a, K: Deserialize<'static> + PartialEq + Serialize> OfReference<&'a K> {
    /// Compares what the key refers to.
    pub fn reread(&self) -> Option<Reread<&'a K>> {
        Some(|key, json| reread::<K>(key, json))
    }
}

impl<K: Deserialize<'static> + PartialEq + Serialize> OfValue<K> {
    /// Compares the key.
    pub fn reread(&self) -> Option<Reread<K>> {
        Some(reread)
    }
}

impl<K: ?Sized> OfAny<K> {
    /// `None`, since the key cannot be deserialized and compared.
    pub fn reread(&self) -> Option<Reread<K>> {
        None
    }
}

impl<K: ?Sized> Deref for OfReference<K> {
    type Target = OfValue<K>;

    fn deref(&self) -> &OfValue<K> {
        &self.0
    }
}

impl<K: ?Sized> Deref for OfValue<K> {
    type Target = OfAny<K>;

    fn deref(&self) -> &OfAny<K> {
        &self.0
    }
}
