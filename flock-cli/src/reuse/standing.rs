//! How what is stored stands to today's input, and which groups are stale because of that.

use std::collections::HashSet;

use flock_core::{ArtifactId, CorrelationId};
use uuid::Uuid;

use super::groups::{Cascade, GroupId, Groups, Published};
use super::identity::Entry;
use super::lookup::Found;

/// What is known of today's input as a whole.
pub(super) struct Today {
    pub(super) edition: String,
    /// As in a note.
    pub(super) file: Option<Uuid>,
    /// As in a note. It is that of the first record that was stored before, or else new.
    pub(super) input: Option<Uuid>,
    pub(super) types: HashSet<&'static str>,
    /// Whether something in it could not be read, and so may be a record that seems to have left.
    pub(super) has_faults: bool,
    /// The types of which a gate takes several, so that a further one adds to a cascade.
    pub(super) counted_types: HashSet<&'static str>,
    pub(super) may_miss_inputs: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Standing {
    /// It is a record of today's input.
    Current,
    /// It has left the input: that has other records which came with it, or has it in a newer generation.
    Left,
    /// It seems to have left: the same file has other records of its type.
    Replaced,
    /// It is of another input, edition or program.
    Other,
}

pub(super) struct Standings<'a> {
    pub(super) today: &'a Today,
    pub(super) groups: &'a Groups,
    current: HashSet<&'a ArtifactId>,
    keys: HashSet<Uuid>,
    /// The earlier inputs that share a record with today's.
    inputs: HashSet<Uuid>,
    /// The cascades that today's input answers and did not begin.
    answered: HashSet<&'a CorrelationId>,
    stale: HashSet<GroupId>,
}

impl<'a> Standings<'a> {
    pub(super) fn new(today: &'a Today, entries: &[Entry], found: &'a Found) -> Self {
        let mut standings = Self {
            today,
            groups: &found.groups,
            current: found.stored.iter().flatten().map(|stored| &stored.id).collect(),
            keys: entries.iter().map(|entry| entry.key).collect(),
            inputs: HashSet::new(),
            answered: HashSet::new(),
            stale: HashSet::new(),
        };
        for (id, cascade) in found.groups.cascades() {
            for publish in &cascade.publishes {
                let Some(note) = publish.note.as_ref().filter(|_| standings.current.contains(&publish.id)) else {
                    continue;
                };
                standings.inputs.insert(note.input);
                if note.is_answer {
                    standings.note_answer_to(id);
                }
            }
        }
        standings
    }

    /// An input that today's shares a record with.
    pub(super) fn earlier_input(&self) -> Option<Uuid> {
        self.inputs.iter().min().copied()
    }

    /// The records that began the cascade are then not missed, unless today's input has them.
    pub(super) fn note_answer_to(&mut self, id: &'a CorrelationId) {
        if self.groups.cascade(id).publishes.first().is_none_or(|first| !self.current.contains(&first.id)) {
            self.answered.insert(id);
        }
    }

    pub(super) fn is_answered(&self, id: &CorrelationId) -> bool {
        self.answered.contains(id)
    }

    pub(super) fn of(&self, id: &CorrelationId, publish: &Published) -> Standing {
        if self.current.contains(&publish.id) {
            return Standing::Current;
        }
        let Some(note) = publish.note.as_ref().filter(|note| note.edition == self.today.edition) else {
            return Standing::Other;
        };
        let has_left = self.keys.contains(&note.key) || self.inputs.contains(&note.input);
        // All that comes on standard input has the same name, so there what has ended may as well be an earlier turn.
        let is_same_file =
            note.file == self.today.file && (note.file.is_some() || self.groups.cascade(id).is_unfinished);
        match self.is_answered(id) {
            true if has_left && note.is_answer => Standing::Left,
            false if has_left => Standing::Left,
            false if is_same_file && self.today.types.contains(&*publish.type_name) => Standing::Replaced,
            _ => Standing::Other,
        }
    }

    pub(super) fn is_gone(&self, id: &CorrelationId, publish: &Published) -> bool {
        matches!(self.of(id, publish), Standing::Left | Standing::Replaced)
    }

    /// Whether today's input, as it is or as it was, began the cascade. Only such a one can be worked on again.
    pub(super) fn is_own(&self, id: &CorrelationId) -> bool {
        let first = self.groups.cascade(id).publishes.first();
        !self.is_answered(id) && first.is_some_and(|first| self.of(id, first) != Standing::Other)
    }

    pub(super) fn mark_stale(&mut self, id: &CorrelationId) {
        self.stale.insert(self.groups.cascade(id).group);
    }

    /// Call it once all answers are noted.
    pub(super) fn find_stale_groups(&mut self) {
        for (id, cascade) in self.groups.cascades() {
            let Cascade { publishes, has_run_of_other_edition, is_incomplete, .. } = cascade;
            // A cascade without a publish stands in for the members of a batch.
            let is_spoilt = if self.is_own(id) {
                *has_run_of_other_edition || *is_incomplete
            } else {
                *is_incomplete && publishes.is_empty()
            };
            if is_spoilt || publishes.iter().any(|publish| self.is_gone(id, publish)) {
                self.mark_stale(id);
            }
        }
    }

    /// Whether the results of this group no longer hold as a whole.
    pub(super) fn is_stale(&self, group: GroupId) -> bool {
        self.stale.contains(&group)
    }

    /// Whether the cascade is given up, and those of its records that are left are published anew.
    pub(super) fn is_given_up(&self, id: &CorrelationId) -> bool {
        self.is_stale(self.groups.cascade(id).group) && self.is_own(id)
    }
}
