//! What an artifact carries of its descent: its cascades, the marks of its ancestors, and its way round a cycle.
//!
//! The JSON of these types is part of the stored format, in stores and in Temporal's histories, so a renamed field
//! needs `#[serde(rename)]`. The rules that give out, merge and compare trails are the board's.

mod lap;
mod marks;
mod members;

use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub(crate) use self::lap::Lap;
pub(crate) use self::marks::{Items, Mark, Marks, OUTSIDE, SEVERAL, UNMARKED};
pub(crate) use self::members::{Members, Tie, one_member_each};
use crate::CorrelationId;

/// Shared by an artifact and its descendants until a fan-out, a merge or a cycle changes it. Its JSON is part of the
/// stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trail {
    pub(crate) cascade: CorrelationId,
    /// What format 1 has in the place of `members`. It stops only when all of these and its own are cancelled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) others: Option<Arc<[CorrelationId]>>,
    /// `None` if it belongs to its own cascade alone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) members: Option<Arc<Members>>,
    #[serde(default, skip_serializing_if = "Marks::is_empty")]
    pub(crate) marks: Marks,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) lap: Option<Arc<Lap>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) after_error: bool,
    /// Whose request the cascade is, in an application.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) principal: Option<Arc<String>>,
}

impl Trail {
    pub(crate) fn new(cascade: CorrelationId) -> Self {
        Self {
            cascade,
            others: None,
            members: None,
            marks: Marks::default(),
            lap: None,
            after_error: false,
            principal: None,
        }
    }

    pub(crate) fn of_error(&self) -> Self {
        Self { after_error: true, ..self.clone() }
    }

    /// Where a reply to an artifact starts from. It is in no loop, since somebody has had to give it.
    pub(crate) fn of_reply(parent: &Self, kind: u64, fingerprint: u64) -> Self {
        let mut trail = Self { lap: None, after_error: false, ..parent.clone() };
        if trail.marks.own(fingerprint).is_none() {
            trail.marks.push(Mark::new(kind, fingerprint, UNMARKED, 0));
        }
        trail
    }
}
