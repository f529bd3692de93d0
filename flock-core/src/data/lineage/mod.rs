//! What an artifact records of its descent, so that gates need no look at history.
//!
//! A [`Lineage`] has these parts:
//! - `members`: the cascades that the artifact belongs to, which decide when a cancellation stops work on it.
//! - `branches`: the ancestors by which a gate tells the artifact from its rivals.
//! - `cycle_entry`: its progress round a cycle of agents, for the breaker. It has the `round` too.
//! - `handle_loop`: the same for a loop that leads through a `Flock` handle.
//! - `call`: in an inner workflow, the run that has called it.
//!
//! The JSON of these types is part of the stored format, in stores and in Temporal's histories. That of a `Lineage` is
//! in `stored`, and elsewhere a renamed field needs `#[serde(rename)]`. *Format 1* is the first version of that format,
//! and is still read. The rules that assign, merge and compare lineages are in `board`.

mod branches;
mod call;
mod cycle_entry;
mod handle_loop;
mod members;
mod round;
mod stored;

use std::sync::Arc;

pub(crate) use self::branches::{
    Branch, BranchItems, Branches, EXTERNAL_PRODUCER, SEVERAL_PRODUCERS, UNTRACKED_PRODUCER,
};
pub(crate) use self::call::{Call, WorkflowId};
pub(crate) use self::cycle_entry::CycleEntry;
pub(crate) use self::handle_loop::HandleLoop;
pub(crate) use self::members::{MemberCascade, Members, one_member_each};
pub(crate) use self::round::Round;
use crate::CorrelationId;
use crate::base::sparse::{Sparse, Usual};

/// An artifact's descent. Its descendants share it until a fan-out, a merge or a cycle changes it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Lineage {
    /// The artifact's own cascade, which is its correlation id.
    pub(crate) cascade: CorrelationId,
    pub(crate) branches: Branches,
    pub(crate) extras: Sparse<Extras>,
}

/// The parts that most lineages lack.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Extras {
    /// The further cascades, as format 1 has them in the place of `members`. Work with this field stops only when all
    /// of them and `cascade` are cancelled.
    pub(crate) others: Option<Arc<[CorrelationId]>>,
    /// `None` if the artifact belongs to `cascade` alone, or has `others`.
    pub(crate) members: Option<Arc<Members>>,
    pub(crate) cycle_entry: Option<Arc<CycleEntry>>,
    pub(crate) handle_loop: Option<Arc<HandleLoop>>,
    /// Whether the artifact is or descends from a `WorkflowError`. A run on it that fails publishes no further one.
    pub(crate) after_error: bool,
    /// In an application: the principal whose request began the cascade.
    pub(crate) principal: Option<Arc<String>>,
    pub(crate) call: Option<Arc<Call>>,
}

impl Usual for Extras {
    const USUAL: &'static Self = &Self {
        others: None,
        members: None,
        cycle_entry: None,
        handle_loop: None,
        after_error: false,
        principal: None,
        call: None,
    };
}

impl Lineage {
    pub(crate) fn new(cascade: CorrelationId) -> Self {
        Self { cascade, branches: Branches::default(), extras: Sparse::default() }
    }

    /// A copy with other extras.
    pub(crate) fn with_extras(&self, extras: Extras) -> Self {
        Self { cascade: self.cascade.clone(), branches: self.branches.clone(), extras: extras.into() }
    }

    /// The lineage of the `WorkflowError` of a run that has this lineage.
    pub(crate) fn of_error(&self) -> Self {
        self.with_extras(Extras { after_error: true, ..Extras::clone(&self.extras) })
    }

    /// The lineage that a reply starts from. `kind` and `fingerprint` are those of the artifact that it answers, which
    /// gets a branch here if it has none. A reply is in no cycle, since it comes from outside.
    pub(crate) fn of_reply(parent: &Self, kind: u64, fingerprint: u64) -> Self {
        let extras =
            Extras { cycle_entry: None, handle_loop: None, after_error: false, ..Extras::clone(&parent.extras) };
        let mut lineage = parent.with_extras(extras);
        if lineage.branches.own(fingerprint).is_none() {
            lineage.branches.push(Branch::new(kind, fingerprint, UNTRACKED_PRODUCER, 0));
        }
        lineage
    }
}
