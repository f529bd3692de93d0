//! What an artifact carries of its descent: its cascades, the marks of its ancestors, and its way round a cycle.
//!
//! The JSON of these types is part of the stored format, in stores and in Temporal's histories, so a renamed field
//! needs `#[serde(rename)]`. The rules that give out, merge and compare lineages are the board's.

mod branches;
mod cycle_entry;
mod members;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::branches::{Branch, Branches, Items, OUTSIDE, SEVERAL, UNMARKED};
pub(crate) use self::cycle_entry::CycleEntry;
pub(crate) use self::members::{Members, Tie, one_member_each};
use crate::CorrelationId;

/// Shared by an artifact and its descendants until a fan-out, a merge or a cycle changes it. Its JSON is part of the
/// stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Lineage {
    pub(crate) cascade: CorrelationId,
    /// What format 1 has in the place of `members`. It stops only when all of these and its own are cancelled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) others: Option<Arc<[CorrelationId]>>,
    /// `None` if it belongs to its own cascade alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) members: Option<Arc<Members>>,
    #[serde(default, skip_serializing_if = "Branches::is_empty")]
    #[serde(rename = "marks")]
    pub(crate) branches: Branches,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[serde(rename = "lap")]
    pub(crate) cycle_entry: Option<Arc<CycleEntry>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) after_error: bool,
    /// Whose request the cascade is, in an application.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) principal: Option<Arc<String>>,
}

impl Lineage {
    pub(crate) fn new(cascade: CorrelationId) -> Self {
        Self {
            cascade,
            others: None,
            members: None,
            branches: Branches::default(),
            cycle_entry: None,
            after_error: false,
            principal: None,
        }
    }

    pub(crate) fn of_error(&self) -> Self {
        Self { after_error: true, ..self.clone() }
    }

    /// Where a reply to an artifact starts from. It is in no loop, since somebody has had to give it.
    pub(crate) fn of_reply(parent: &Self, kind: u64, fingerprint: u64) -> Self {
        let mut lineage = Self { cycle_entry: None, after_error: false, ..parent.clone() };
        if lineage.branches.own(fingerprint).is_none() {
            lineage.branches.push(Branch::new(kind, fingerprint, UNMARKED, 0));
        }
        lineage
    }
}
