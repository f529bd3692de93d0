//! Sets of agents as rows of bits: those who may see what stands at one place of a workflow.

use super::feed::audience;
use super::names::Names;
use super::scratch::Arena;
use crate::base::const_text::hash_name;
use crate::spec::{AgentSpec, Tenancy, VisibilitySpec};

const BITS: usize = usize::BITS as usize;

/// These keep a label and a tenant of one name apart.
const LABEL: u64 = 0;
const TENANT: u64 = 2;

/// A row has two sets.
#[derive(Clone, Copy)]
pub(super) enum Half {
    /// The agents that may see it.
    Whole,
    /// The agents that its tenant alone would admit. This is what outlasts a release by a `per_tenant` agent.
    Tenant,
}

pub(super) struct Audiences<'a> {
    /// How many words one half of a row has.
    words: usize,
    bits: &'a mut [usize],
    /// A hash table of labels and tenants. The agents that have the one at place `n` are in row `first_named + n`.
    keys: &'a mut [usize],
    first_named: usize,
    /// The row of the `per_tenant` agents.
    per_tenant: usize,
}

impl<'a> Audiences<'a> {
    /// How much of an arena [`new`](Self::new) takes.
    pub(super) const fn cells(agents: &[AgentSpec<'_>], rows: usize) -> usize {
        let keys = key_count(agents);
        keys + (rows + 1 + keys) * 2 * agents.len().div_ceil(BITS)
    }

    /// The rows below `rows` are the caller's, and are empty.
    pub(super) const fn new(agents: &[AgentSpec<'_>], rows: usize, arena: &mut Arena<'a>) -> Self {
        let (words, keys) = (agents.len().div_ceil(BITS), arena.row(key_count(agents)));
        let bits = arena.row((rows + 1 + keys.len()) * 2 * words);
        let mut audiences = Self { words, bits, keys, per_tenant: rows, first_named: rows + 1 };
        each!((position, agent) in agents => {
            each!(label in agent.labels => { audiences.insert_named(LABEL, label, position) });
            match agent.tenancy {
                Tenancy::None => {}
                Tenancy::One(tenant) => audiences.insert_named(TENANT, tenant, position),
                Tenancy::Each => audiences.insert(rows, position),
            }
        });
        audiences
    }

    /// The key of a name, which is never zero, and the place that it has or would take. A vacant place has an empty row.
    const fn find(&self, kind: u64, name: &str) -> (usize, usize) {
        let key = (hash_name(name) ^ kind) as usize | 1;
        let mut place = key % self.keys.len();
        while self.keys[place] != 0 && self.keys[place] != key {
            place = (place + 1) % self.keys.len();
        }
        (key, place)
    }

    const fn insert_named(&mut self, kind: u64, name: &str, agent: usize) {
        let (key, place) = self.find(kind, name);
        self.keys[place] = key;
        self.insert(self.first_named + place, agent);
    }

    const fn insert(&mut self, row: usize, agent: usize) {
        self.bits[self.start(row) + agent / BITS] |= 1 << (agent % BITS);
    }

    const fn start(&self, row: usize) -> usize {
        row * 2 * self.words
    }

    pub(super) const fn has(&self, row: usize, half: Half, agent: usize) -> bool {
        self.bits[self.start(row) + half as usize * self.words + agent / BITS] & (1 << (agent % BITS)) != 0
    }

    pub(super) const fn set_to_everyone(&mut self, row: usize) {
        each_index!(at in self.start(row)..self.start(row + 1) => { self.bits[at] = usize::MAX });
    }

    /// An embargo ends, so it does not count.
    pub(super) const fn set_to_declared(&mut self, row: usize, visibility: &VisibilitySpec, names: &Names<'_>) {
        self.set_to_everyone(row);
        let (start, words) = (self.start(row), self.words);
        match *audience(visibility) {
            VisibilitySpec::Private(viewers) => {
                each_index!(word in 0..words => { self.bits[start + word] = 0 });
                each!(viewer in viewers => {
                    if let Some(agent) = names.position(viewer) {
                        self.insert(row, agent);
                    }
                });
            }
            VisibilitySpec::Labelled(labels) => each!(label in labels => {
                let holders = self.start(self.first_named + self.find(LABEL, label).1);
                each_index!(word in 0..words => { self.bits[start + word] &= self.bits[holders + word] });
            }),
            VisibilitySpec::Tenant(tenant) => {
                let (own, shared) =
                    (self.start(self.first_named + self.find(TENANT, tenant).1), self.start(self.per_tenant));
                each_index!(word in 0..words => {
                    let serving = self.bits[own + word] | self.bits[shared + word];
                    self.bits[start + word] = serving;
                    self.bits[start + words + word] = serving;
                });
            }
            VisibilitySpec::Public | VisibilitySpec::Inherit | VisibilitySpec::After(..) => {}
        }
    }

    pub(super) const fn intersect(&mut self, row: usize, other: usize) {
        let (start, other) = (self.start(row), self.start(other));
        each_index!(word in 0..2 * self.words => { self.bits[start + word] &= self.bits[other + word] });
    }

    /// Keeps those whom the tenant of `other` admits.
    pub(super) const fn keep_within_tenant(&mut self, row: usize, other: usize) {
        let (start, tenant) = (self.start(row), self.start(other) + self.words);
        each_index!(word in 0..2 * self.words => { self.bits[start + word] &= self.bits[tenant + word % self.words] });
    }

    /// Adds `other` to `row`, and tells whether that has grown.
    pub(super) const fn unite(&mut self, row: usize, other: usize) -> bool {
        let (start, other, mut added) = (self.start(row), self.start(other), 0);
        each_index!(word in 0..2 * self.words => {
            added |= self.bits[other + word] & !self.bits[start + word];
            self.bits[start + word] |= self.bits[other + word];
        });
        added != 0
    }

    pub(super) const fn are_equal(&self, row: usize, other: usize) -> bool {
        let (start, other, mut difference) = (self.start(row), self.start(other), 0);
        each_index!(word in 0..2 * self.words => { difference |= self.bits[start + word] ^ self.bits[other + word] });
        difference == 0
    }
}

/// Enough that the table stays half empty.
const fn key_count(agents: &[AgentSpec<'_>]) -> usize {
    let mut names = 0;
    each!(agent in agents => { names += agent.labels.len() + matches!(agent.tenancy, Tenancy::One(_)) as usize });
    2 * names + 1
}
