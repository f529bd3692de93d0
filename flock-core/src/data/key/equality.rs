//! Keys whose type has an `==` of its own, such as an address that ignores case.
//!
//! Such a key is replaced by the plainest value that is equal to it. Each simplification is tried, and kept only if the
//! type's own `==` agrees, so keys that differ can never end up the same.

use std::collections::BTreeSet;
use std::marker::PhantomData;
use std::ops::Deref;
use std::panic::{AssertUnwindSafe, catch_unwind};

use serde::{Deserialize, Serialize};

use super::part::{Order, Part};
use super::spelling;

/// Reads JSON as a value of the key's type, and gives that if it equals the key.
pub(super) type Reread<K> = fn(&K, &str) -> Option<Equal>;

/// A value that equals a key.
#[derive(Debug)]
pub struct Equal(Part);

/// Each gives what to try in place of a part, if it applies to that.
const SIMPLIFICATIONS: [fn(&Part) -> Option<Part>; 7] = [
    blank,
    |part| respelt(part, |text| Some(text.trim().to_owned())),
    |part| respelt(part, |text| Some(text.to_lowercase())),
    |part| respelt(part, |text| Some(text.to_ascii_lowercase())),
    |part| respelt(part, spelling::decimal),
    |part| respelt(part, spelling::instant),
    sorted,
];

/// Goes by place in the type and not by part, so that a long list costs no more tries than a short one.
pub(super) fn plainest(mut key: Part, reread: impl Fn(&str) -> Option<Equal>) -> Part {
    let mut places = BTreeSet::new();
    key.visit(&mut String::new(), &mut |place, _| _ = places.insert(place.to_owned()));
    // Backwards, so that a list is sorted after its items are plain.
    for wanted in places.iter().rev() {
        for simplify in SIMPLIFICATIONS {
            let mut tried = key.clone();
            tried.visit(&mut String::new(), &mut |place, part| {
                if place == wanted
                    && let Some(simpler) = simplify(part)
                {
                    *part = simpler;
                }
            });
            // What the type writes for the value, and not what was tried: one that only reads leniently keeps its bytes.
            if tried != key
                && let Some(Equal(equal)) = reread(&tried.to_json())
            {
                key = equal;
            }
        }
    }
    key
}

/// For a field that `==` leaves out.
fn blank(part: &Part) -> Option<Part> {
    Some(match part {
        Part::Bool(_) => Part::Bool(false),
        Part::Number(_) => Part::Number("0".to_owned()),
        Part::Text(_) => Part::Text(String::new()),
        Part::Some(_) => Part::Null,
        Part::List(_, order) => Part::List(Vec::new(), *order),
        Part::Map(_, order) => Part::Map(Vec::new(), *order),
        _ => return None,
    })
}

fn respelt(part: &Part, spell: fn(&str) -> Option<String>) -> Option<Part> {
    if let Part::Text(text) = part { spell(text).map(Part::Text) } else { None }
}

fn sorted(part: &Part) -> Option<Part> {
    if let Part::List(items, Order::RestoredInput) = part {
        Some(Part::List(items.clone(), Order::Sorted))
    } else {
        None
    }
}

fn reread<K: Deserialize<'static> + PartialEq + Serialize>(key: &K, json: &str) -> Option<Equal> {
    // The type's code may never have expected this value, and the key itself is not at fault for that.
    let tried = catch_unwind(AssertUnwindSafe(|| {
        let value = K::deserialize(&mut serde_json::Deserializer::from_reader(json.as_bytes())).ok()?;
        if value == *key { Part::of(&value).ok() } else { None }
    }));
    tried.ok().flatten().map(Equal)
}

/// `equality_of(key).reread()` is the `Reread` of the key's type, if it has one.
///
/// Generated code knows the type, so method lookup goes down these three by `Deref` to the first whose bounds hold.
pub fn equality_of<K: ?Sized>(_key: &K) -> OfReference<K> {
    OfReference(OfValue(OfAny(PhantomData)))
}

/// For a key that is a reference to a type that can be read back and compared.
#[derive(Debug)]
pub struct OfReference<K: ?Sized>(OfValue<K>);

/// For a key that is of such a type.
#[derive(Debug)]
pub struct OfValue<K: ?Sized>(OfAny<K>);

/// For any other key.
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
    /// There is nothing to compare with.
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
