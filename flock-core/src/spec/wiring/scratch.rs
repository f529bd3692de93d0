//! The memory that the checks work in. A `const fn` cannot allocate, so its caller lends arrays or `Vec`s.

use super::feed::audience;
use super::links::{Channel, End};
use super::names::TypeUse;
use crate::spec::{AgentSpec, VisibilitySpec, WorkflowSpec};

/// Three slices of [`len`] vacant entries, and an arena of [`Arena::ROWS`] times as many zeros.
pub(super) struct Scratch<'a> {
    pub(super) types: &'a mut [TypeUse],
    pub(super) ends: &'a mut [End],
    pub(super) channels: &'a mut [Channel],
    pub(super) arena: Arena<'a>,
    /// As many zeros as [`flow::cells`](super::flow::cells) asks for.
    pub(super) flow: &'a mut [usize],
}

/// Twice the number of things that any one table may hold, so that the hash tables stay half empty.
pub(super) const fn len(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) -> usize {
    // Beside the agents' types there are `WorkflowError` and the workflow's own.
    let mut count = 1;
    if let Some(workflow) = workflow {
        count += workflow.inputs.len() + workflow.outputs.len();
    }
    each!(agent in agents => {
        count += 1;
        if agent.threshold.is_some() {
            count += agent.gates.len() * agent.outputs.len();
        }
        each!(gate in agent.gates => {
            count += gate.slots.len() * (3 + gate.from.len() + gate.tags.len() + agent.labels.len());
        });
        each!(output in agent.outputs => {
            count += 3 + output.tags.len();
            if let VisibilitySpec::Private(names) = audience(&output.visibility) {
                count += names.len();
            }
        });
    });
    2 * count
}

/// Hands out zeroed rows of numbers, one for each agent or slot.
pub(super) struct Arena<'a> {
    free: &'a mut [usize],
}

impl<'a> Arena<'a> {
    /// The checks take about as much as 40 rows that are half of [`len`] long. Nothing is given back.
    pub(super) const ROWS: usize = 21;

    pub(super) const fn new(zeros: &'a mut [usize]) -> Self {
        Self { free: zeros }
    }

    #[expect(clippy::mem_replace_with_default, reason = "`mem::take` is not const")]
    pub(super) const fn row(&mut self, len: usize) -> &'a mut [usize] {
        let (row, free) = std::mem::replace(&mut self.free, &mut []).split_at_mut(len);
        self.free = free;
        row
    }

    pub(super) const fn stack(&mut self, capacity: usize) -> Stack<'a> {
        Stack { items: self.row(capacity), len: 0 }
    }
}

pub(super) struct Stack<'a> {
    items: &'a mut [usize],
    len: usize,
}

impl Stack<'_> {
    pub(super) const fn push(&mut self, item: usize) {
        self.items[self.len] = item;
        self.len += 1;
    }

    pub(super) const fn len(&self) -> usize {
        self.len
    }

    pub(super) const fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub(super) const fn pop(&mut self) -> Option<usize> {
        if self.len == 0 {
            return None;
        }
        self.len -= 1;
        Some(self.items[self.len])
    }
}
