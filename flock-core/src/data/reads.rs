//! Where a run has looked beside its inputs and their ancestors, so that a rerun can tell what the run follows from.

use serde::{Deserialize, Serialize};

/// With more reads than this, a run counts as having read anything.
const MAX_READS: usize = 256;

/// One place in the run's own cascade, whether or not anything was there. Its JSON is part of the stored format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Read {
    /// The artifacts of this type, or of any, from before the latest turn.
    EarlierTurns(Option<String>),
    /// The artifacts of this type, or of any.
    Artifacts(Option<String>),
    /// The state under this key.
    State(String),
    Anything,
}

/// The reads of one run, sorted and each once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Reads(Vec<Read>);

impl Reads {
    /// For a run whose reads are not on record.
    pub(crate) fn anything() -> Self {
        Self([Read::Anything].into())
    }

    pub(crate) fn add(&mut self, read: Read) {
        if let Err(position) = self.0.binary_search(&read) {
            // Every record keeps its reads, so unused capacity would add up.
            self.0.reserve_exact(1);
            self.0.insert(position, read);
        }
        if self.0.len() > MAX_READS {
            *self = Self::anything();
        }
    }

    /// Adds a read of each of these types, or of any type if there are none.
    pub(crate) fn add_types(&mut self, place: fn(Option<String>) -> Read, types: &[String]) {
        if types.is_empty() {
            self.add(place(None));
        }
        for name in types {
            self.add(place(Some(name.clone())));
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = &Read> {
        self.0.iter()
    }
}
