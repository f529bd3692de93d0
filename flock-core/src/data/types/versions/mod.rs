//! The versions of the Flock types inside a stored value, so that each is migrated wherever it lies.
//!
//! The `Serialize` and `Deserialize` that `#[flock_type]` derives call in here, which reaches into any container and
//! leaves the JSON as it is. They do nothing unless this thread is writing to a durable store or reading from one.
//! - `writing` notes the versions, which are stored beside the JSON.
//! - `reading` migrates each type from its noted version.
//! - `unrecorded` works out a version that was not noted.

pub(crate) mod reading;
mod unrecorded;
pub(crate) mod writing;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::thread::LocalKey;

use serde::{Deserialize, Serialize};

pub(crate) use self::unrecorded::read;
use super::TypeInfo;

/// The version of each type in a value, by name. Its JSON is part of the stored format.
///
/// Types that share a name and differ in version are listed by their Rust paths instead.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Versions(BTreeMap<String, u32>);

/// A value as a store has it. In a journal, its own JSON is part of the stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct StoredJson {
    pub(crate) json: String,
    pub(crate) versions: Versions,
}

impl Versions {
    fn of(types: &[&TypeInfo]) -> Self {
        let entry = |info: &&TypeInfo| {
            let is_clear = types.iter().all(|other| other.name != info.name || other.version == info.version);
            (if is_clear { info.name } else { rust_path(info) }.to_owned(), info.version)
        };
        Self(types.iter().map(entry).collect())
    }

    fn get(&self, info: &TypeInfo) -> Option<u32> {
        self.0.get(info.name).or_else(|| self.0.get(rust_path(info))).copied()
    }
}

/// Without the position in the file, which any edit may change.
fn rust_path(info: &TypeInfo) -> &'static str {
    info.path.split_once('@').map_or(info.path, |(path, _)| path)
}

/// The state of the writing or the reading that is under way on a thread.
type Current<T> = LocalKey<RefCell<Option<T>>>;

/// Calls `work` while `current` is `state`, and gives back what has become of that.
fn with_state<T, R>(current: &'static Current<T>, state: Option<T>, work: impl FnOnce() -> R) -> (R, Option<T>) {
    struct RestoreOnDrop<T: 'static>(&'static Current<T>, Option<T>);

    impl<T> Drop for RestoreOnDrop<T> {
        fn drop(&mut self) {
            self.0.set(self.1.take());
        }
    }

    let _outer = RestoreOnDrop(current, current.replace(state));
    (work(), current.take())
}

/// `None` if nothing is under way. A user's value may also be serialized while its thread ends.
#[inline]
fn edit_state<T, R>(current: &'static Current<T>, edit: impl FnOnce(&mut T) -> R) -> Option<R> {
    current.try_with(|state| state.borrow_mut().as_mut().map(edit)).ok().flatten()
}
