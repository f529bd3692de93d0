//! The stored form of the calls of inner workflows that are under way.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::CorrelationId;
use crate::board::RunKey;
use crate::board::calls::{Calls, OpenCall};

#[derive(Default, Serialize, Deserialize)]
pub(super) struct StoredCalls {
    /// Each with its caller, and whether it has returned.
    open: BTreeMap<CorrelationId, (RunKey, bool)>,
    undecided: BTreeMap<CorrelationId, i64>,
}

impl StoredCalls {
    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty() && self.undecided.is_empty()
    }
}

impl From<&Calls> for StoredCalls {
    fn from(calls: &Calls) -> Self {
        Self {
            open: calls.open.iter().map(|(id, call)| (id.clone(), (call.caller, call.has_returned))).collect(),
            undecided: calls.undecided.iter().map(|(id, count)| (id.clone(), *count)).collect(),
        }
    }
}

impl From<StoredCalls> for Calls {
    fn from(StoredCalls { open, undecided }: StoredCalls) -> Self {
        let mut calls = Self::default();
        calls.undecided.extend(undecided);
        for (id, (caller, has_returned)) in open {
            calls.insert(id, OpenCall { caller, has_returned });
        }
        calls
    }
}
