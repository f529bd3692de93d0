//! The memory that the checks work in. A `const fn` cannot allocate, so its caller lends arrays or `Vec`s.

use super::copies::WorkflowCopy;
use super::feed::{audience, is_restricted};
use super::flow;
use super::links::{Channel, Endpoint};
use super::names::TypeUse;
use crate::spec::{AgentSpec, VisibilitySpec, WorkflowSpec};

/// Three tables of [`Sizes::table`] vacant entries, an arena of [`Arena::ROWS`] times as many zeros, and what the check
/// of visibility needs.
pub(super) struct Scratch<'a, 'spec> {
    pub(super) types: &'a mut [TypeUse],
    pub(super) endpoints: &'a mut [Endpoint],
    pub(super) channels: &'a mut [Channel],
    pub(super) arena: Arena<'a>,
    /// [`Sizes::flow`] zeros.
    pub(super) flow: &'a mut [usize],
    /// These two have [`Sizes::nested`] entries each.
    pub(super) nested_agents: &'a mut [AgentSpec<'spec>],
    pub(super) copies: &'a mut [WorkflowCopy<'spec>],
}

/// How much memory the checks of one workflow need.
#[derive(Clone, Copy, Debug)]
pub struct Sizes {
    /// Twice the most entries that any one table may need, so that the hash tables stay half empty.
    pub table: usize,
    /// The length of the arena of the check of visibility, or zero if that does not run.
    pub flow: usize,
    /// Room for the agents or the copies at all depths, or zero if that check does not look into inner workflows.
    pub nested: usize,
}

impl Sizes {
    pub(crate) const NONE: Self = Self { table: 0, flow: 0, nested: 0 };

    /// Inner workflows are followed unless that makes more than `max_agents` in all.
    pub(super) const fn of(agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>, max_agents: usize) -> Self {
        let mut own = Totals::ZERO;
        own.add(agents, workflow);
        let mut all = own;
        let is_nested = own.copies > 1 && all.add_inner(agents, max_agents) && all.restricts;
        let totals = if is_nested { all } else { own };
        Self {
            table: 2 * totals.entries,
            flow: if totals.restricts { flow::arena_len(&totals) } else { 0 },
            nested: if is_nested { totals.agents + totals.copies } else { 0 },
        }
    }
}

/// What there is in some workflows, counted together.
#[derive(Clone, Copy)]
pub(super) struct Totals {
    /// An upper bound on the types, and on the endpoints that `Links` makes.
    pub(super) entries: usize,
    pub(super) agents: usize,
    pub(super) slots: usize,
    pub(super) outputs: usize,
    pub(super) labels: usize,
    /// One for the outermost workflow, and one for each use of another.
    pub(super) copies: usize,
    /// The outputs that the inner workflows declare.
    pub(super) returns: usize,
    /// Whether any declared visibility excludes some agents.
    restricts: bool,
}

impl Totals {
    /// The one entry is for `WorkflowError`, which is always in the table of types.
    const ZERO: Self =
        Self { entries: 1, agents: 0, slots: 0, outputs: 0, labels: 0, copies: 1, returns: 0, restricts: false };

    const fn add(&mut self, agents: &[AgentSpec<'_>], workflow: Option<&WorkflowSpec>) {
        if let Some(workflow) = workflow {
            self.entries += workflow.inputs.len() + workflow.outputs.len();
            each!(visibility in workflow.input_visibilities => { self.restricts |= is_restricted(visibility) });
        }
        self.agents += agents.len();
        each!(agent in agents => {
            self.entries += 1 + 2 * (agent.asks.len() + agent.asks_of_fallback().len());
            if agent.threshold.is_some() {
                self.entries += agent.gates.len() * agent.outputs.len();
            }
            self.labels += agent.labels.len();
            self.copies += agent.callees.len();
            each!(gate in agent.gates => {
                self.entries += gate.slots.len() * (3 + gate.from.len() + gate.tags.len() + agent.labels.len());
                self.slots += gate.slots.len();
            });
            each!(output in agent.outputs => {
                self.entries += 3 + output.tags.len();
                self.outputs += 1;
                self.restricts |= is_restricted(&output.visibility);
                if let VisibilitySpec::Private(names) = audience(&output.visibility) {
                    self.entries += names.len();
                }
            });
        });
    }

    /// Adds all that is nested in `agents`. Returns false as soon as there are more than `max_agents`.
    const fn add_inner(&mut self, agents: &[AgentSpec<'_>], max_agents: usize) -> bool {
        each!(agent in agents => {
            each!(callee in agent.callees => {
                self.add(callee.members.agents, Some(callee));
                self.returns += callee.outputs.len();
                if self.agents > max_agents || !self.add_inner(callee.members.agents, max_agents) {
                    return false;
                }
            });
        });
        true
    }
}

/// A bump allocator of zeroed rows of numbers. Nothing is ever freed.
pub(super) struct Arena<'a> {
    free: &'a mut [usize],
}

impl<'a> Arena<'a> {
    /// The arena's size, in multiples of [`Sizes::table`]. The checks need about 40 rows of half that length.
    pub(super) const ROWS: usize = 21;

    pub(super) const fn new(zeros: &'a mut [usize]) -> Self {
        Self { free: zeros }
    }

    pub(super) const fn is_empty(&self) -> bool {
        self.free.is_empty()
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
