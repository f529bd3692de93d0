//! The memory that the checks work in. A `const fn` cannot allocate, so its caller lends arrays or `Vec`s.

use super::feed::audience;
use super::links::{Channel, Endpoint};
use super::names::TypeUse;
use crate::spec::{AgentSpec, VisibilitySpec, WorkflowSpec};

/// Three tables of [`table_len`] vacant entries, and an arena of [`Arena::ROWS`] times as many zeros.
pub(super) struct Scratch<'a> {
    pub(super) types: &'a mut [TypeUse],
    pub(super) endpoints: &'a mut [Endpoint],
    pub(super) channels: &'a mut [Channel],
    pub(super) arena: Arena<'a>,
    /// The arena of the visibility check, with [`flow::arena_len`](super::flow::arena_len) zeros.
    pub(super) flow: &'a mut [usize],
}

/// Twice the most entries that any one table may need, so that the hash tables stay half empty.
pub(super) const fn table_len(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) -> usize {
    // The 1 is for `WorkflowError`, which is always in the table of types.
    let mut count = 1;
    if let Some(workflow) = workflow {
        count += workflow.inputs.len() + workflow.outputs.len();
    }
    each!(agent in agents => {
        count += 1 + 2 * (agent.asks.len() + agent.asks_of_fallback().len());
        if agent.threshold.is_some() {
            count += agent.gates.len() * agent.outputs.len();
        }
        // The rest is an upper bound on the endpoints that `Links` makes for each slot and output.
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

/// A bump allocator of zeroed rows of numbers. Nothing is ever freed.
pub(super) struct Arena<'a> {
    free: &'a mut [usize],
}

impl<'a> Arena<'a> {
    /// The arena's size, in multiples of [`table_len`]. The checks need about 40 rows of half that length.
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

/// A stack of fixed capacity in a row of the arena.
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
