//! A table of bitsets of agents. Each row is an *audience*: the agents that may see the artifacts at one slot or
//! output.

use super::copies::Copies;
use super::feed::audience;
use super::names::Names;
use super::scratch::Arena;
use crate::base::const_text::hash_name;
use crate::spec::{AgentSpec, Tenancy, VisibilitySpec};

const BITS: usize = usize::BITS as usize;

/// Mixed into the key, so that a label and a tenant of the same name differ. Bit 0 is not used, since every key sets
/// it.
const LABEL: u64 = 0;
const TENANT: u64 = 2;

/// One of the two bitsets of a row.
#[derive(Clone, Copy)]
pub(super) enum AudienceKind {
    /// The agents that may see the artifact.
    Full,
    /// The agents that the artifact's tenant alone would admit. This restriction survives a release by a `per_tenant`
    /// agent.
    TenantOnly,
}

/// The caller's rows, then the row of the `per_tenant` agents, then a row for each entry of `keys`.
pub(super) struct Audiences<'a> {
    /// How many words one bitset has.
    words: usize,
    bits: &'a mut [usize],
    /// A hash table of labels and tenants. The agents that have the one at index `n` are in row `first_named + n`.
    keys: &'a mut [usize],
    first_named: usize,
    /// The row of the `per_tenant` agents.
    per_tenant: usize,
}

impl<'a> Audiences<'a> {
    /// How much of an arena [`new`](Self::new) takes at most, if the agents declare that many labels.
    pub(super) const fn arena_len(agents: usize, labels: usize, rows: usize) -> usize {
        let keys = 2 * (labels + agents) + 1;
        keys + (rows + 1 + keys) * 2 * agents.div_ceil(BITS)
    }

    /// The first `rows` rows are for the caller, and start empty.
    pub(super) const fn new(copies: &Copies<'_>, rows: usize, arena: &mut Arena<'a>) -> Self {
        let agents = copies.agents;
        let words = agents.len().div_ceil(BITS);
        let keys = arena.row(key_count(agents));
        let bits = arena.row((rows + 1 + keys.len()) * 2 * words);
        let mut audiences = Self { words, bits, keys, per_tenant: rows, first_named: rows + 1 };
        each!((position, agent) in agents => {
            let mut next_holder = Some(position);
            while let Some(holder) = next_holder {
                each!(label in agents[holder].labels => { audiences.insert_named(LABEL, label, position) });
                next_holder = copies.delegator(holder);
            }
            match agent.tenancy {
                Tenancy::None => {}
                Tenancy::One(tenant) => audiences.insert_named(TENANT, tenant, position),
                Tenancy::Each => audiences.insert(rows, position),
            }
        });
        audiences
    }

    /// The key of a label or tenant, which is never zero, and the index that the key has or would take. The row of a
    /// vacant index is empty.
    const fn find(&self, kind: u64, name: &str) -> (usize, usize) {
        let key = (hash_name(name) ^ kind) as usize | 1;
        let mut index = key % self.keys.len();
        while self.keys[index] != 0 && self.keys[index] != key {
            index = (index + 1) % self.keys.len();
        }
        (key, index)
    }

    const fn insert_named(&mut self, kind: u64, name: &str, agent: usize) {
        let (key, index) = self.find(kind, name);
        self.keys[index] = key;
        self.insert(self.first_named + index, agent);
    }

    const fn insert(&mut self, row: usize, agent: usize) {
        self.bits[self.offset(row) + agent / BITS] |= 1 << (agent % BITS);
    }

    /// Adds the agent, and all that read with its name.
    const fn insert_with_delegates(&mut self, row: usize, agent: usize, copies: &Copies<'_>) {
        self.insert(row, agent);
        if copies.agents[agent].delegates && copies.first_callee[agent] != 0 {
            each_index!(nth in 0..copies.agents[agent].callees.len() => {
                let copy = &copies.list[copies.first_callee[agent] + nth];
                each_index!(inner in copy.start..copy.end => { self.insert_with_delegates(row, inner, copies) });
            });
        }
    }

    /// The index in `bits` of the first word of `row`.
    const fn offset(&self, row: usize) -> usize {
        row * 2 * self.words
    }

    pub(super) const fn has(&self, row: usize, kind: AudienceKind, agent: usize) -> bool {
        self.bits[self.offset(row) + kind as usize * self.words + agent / BITS] & (1 << (agent % BITS)) != 0
    }

    pub(super) const fn set_to_everyone(&mut self, row: usize) {
        each_index!(word in self.offset(row)..self.offset(row + 1) => { self.bits[word] = usize::MAX });
    }

    /// Sets `row` to the agents that `visibility` admits, as declared in `copy`. An embargo is ignored, since it ends.
    pub(super) const fn set_to_declared(
        &mut self,
        row: usize,
        visibility: &VisibilitySpec,
        copy: usize,
        names: &Names<'_>,
        copies: &Copies<'_>,
    ) {
        self.set_to_everyone(row);
        let start = self.offset(row);
        let words = self.words;
        match *audience(visibility) {
            VisibilitySpec::Private(viewers) => {
                each_index!(word in 0..words => { self.bits[start + word] = 0 });
                each!(viewer in viewers => {
                    let agent = match names.position(viewer) {
                        Some(agent) if copy == 0 => Some(agent),
                        _ => copies.position(copy, viewer.as_bytes()),
                    };
                    if let Some(agent) = agent {
                        self.insert_with_delegates(row, agent, copies);
                    }
                });
            }
            VisibilitySpec::Labelled(labels) => each!(label in labels => {
                let holders = self.offset(self.first_named + self.find(LABEL, label).1);
                each_index!(word in 0..words => { self.bits[start + word] &= self.bits[holders + word] });
            }),
            VisibilitySpec::Tenant(tenant) => {
                let of_tenant = self.offset(self.first_named + self.find(TENANT, tenant).1);
                let per_tenant = self.offset(self.per_tenant);
                each_index!(word in 0..words => {
                    let serving = self.bits[of_tenant + word] | self.bits[per_tenant + word];
                    self.bits[start + word] = serving;
                    self.bits[start + words + word] = serving;
                });
            }
            VisibilitySpec::Public | VisibilitySpec::Inherit | VisibilitySpec::After(..) => {}
        }
    }

    pub(super) const fn intersect_with(&mut self, row: usize, other: usize) {
        let start = self.offset(row);
        let other = self.offset(other);
        each_index!(word in 0..2 * self.words => { self.bits[start + word] &= self.bits[other + word] });
    }

    /// Removes from `row` the agents that the tenant of `other` does not admit.
    pub(super) const fn keep_within_tenant(&mut self, row: usize, other: usize) {
        let start = self.offset(row);
        let tenant = self.offset(other) + self.words;
        each_index!(word in 0..2 * self.words => { self.bits[start + word] &= self.bits[tenant + word % self.words] });
    }

    /// Adds the agents of `other` to `row`, and returns whether `row` has grown.
    pub(super) const fn union_with(&mut self, row: usize, other: usize) -> bool {
        let start = self.offset(row);
        let other = self.offset(other);
        let mut added = 0;
        each_index!(word in 0..2 * self.words => {
            added |= self.bits[other + word] & !self.bits[start + word];
            self.bits[start + word] |= self.bits[other + word];
        });
        added != 0
    }

    pub(super) const fn are_equal(&self, row: usize, other: usize) -> bool {
        let start = self.offset(row);
        let other = self.offset(other);
        let mut difference = 0;
        each_index!(word in 0..2 * self.words => { difference |= self.bits[start + word] ^ self.bits[other + word] });
        difference == 0
    }
}

/// The length of `keys`, such that the hash table stays half empty.
const fn key_count(agents: &[AgentSpec<'_>]) -> usize {
    let mut names = 0;
    each!(agent in agents => { names += agent.labels.len() + matches!(agent.tenancy, Tenancy::One(_)) as usize });
    2 * names + 1
}
