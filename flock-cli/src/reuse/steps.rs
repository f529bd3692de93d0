//! Decides for each record whether to reuse it, and otherwise into which cascade to publish it.

use std::collections::{BTreeSet, HashMap, HashSet};

use flock_core::{ArtifactId, CorrelationId};
use uuid::Uuid;

use super::identity::{Entry, Note, artifact_id, line_in, nth_cascade, split_cascade};
use super::lookup::{Found, Stored};
use super::standing::Standings;

const GIVEN_UP: &str = "it answers work that is done anew, because the input has changed or another definition or \
                        model took part; answer the new work";

pub(crate) enum Step {
    /// The store has it under this id.
    Reuse(ArtifactId),
    Publish {
        id: ArtifactId,
        cascade: Option<CorrelationId>,
        note: Note,
    },
    Refuse(String),
}

pub(super) struct Steps {
    /// One for each entry.
    pub(super) steps: Vec<Step>,
    /// The stored cascades that have or get one of the records, or in whose place a new one begins.
    pub(super) touched: HashSet<CorrelationId>,
}

/// Where the records of one correlation id go.
enum Target<'a> {
    Stored(&'a CorrelationId),
    New,
    /// They would answer this cascade, which is another edition's.
    OtherEdition(&'a CorrelationId),
}

/// `input` is for the notes.
pub(super) fn decide<'a>(entries: &[Entry], found: &'a Found, standings: &mut Standings<'a>, input: Uuid) -> Steps {
    let mut touched: HashSet<_> = found.stored.iter().flatten().map(|stored| stored.cascade.clone()).collect();
    let mut threads = HashMap::<&str, Vec<usize>>::new();
    for (position, entry) in entries.iter().enumerate() {
        match (&entry.reply_to, &entry.correlation_id) {
            (None, Some(name)) => threads.entry(name).or_default().push(position),
            (Some(parent), _) if found.stored[position].is_none() => {
                found.parents.get(parent).into_iter().for_each(|cascade| standings.note_answer_to(cascade));
            }
            _ => {}
        }
    }
    let mut targets = HashMap::new();
    for (name, thread) in &threads {
        let target = target_of_known(thread, found, standings).unwrap_or_else(|| {
            let types = thread.iter().map(|position| entries[*position].type_name).collect();
            target_of_new(name, &types, found, standings, &mut touched)
        });
        targets.insert(*name, target);
    }
    standings.find_stale_groups();
    for (name, target) in &mut targets {
        let has_known = threads[name].iter().any(|position| found.stored[*position].is_some());
        if matches!(target, Target::Stored(cascade) if has_known && standings.is_given_up(cascade)) {
            *target = Target::New;
        }
    }

    let mut step = |(entry, stored): (&Entry, &Option<Stored>)| {
        if let Some(stored) = stored.as_ref().filter(|stored| !standings.is_given_up(&stored.cascade)) {
            return Step::Reuse(stored.id.clone());
        }
        let name = entry.correlation_id.as_deref();
        let (joined, cascade) = match (&entry.reply_to, name.and_then(|name| Some((name, targets.get(name)?)))) {
            (Some(parent), _) => {
                let parent = found.parents.get(parent);
                let is_its_name = |cascade: &&CorrelationId| name == Some(&split_cascade(cascade).0);
                (parent, parent.filter(is_its_name).cloned().or(name.map(CorrelationId::from)))
            }
            (None, None) => (None, None),
            (None, Some((_, Target::Stored(cascade)))) => (Some(*cascade), Some((*cascade).clone())),
            (None, Some((name, Target::New))) => {
                (None, Some(nth_cascade(name, found.named[name].last().map_or(1, |last| last.saturating_add(1)))))
            }
            (None, Some((_, Target::OtherEdition(cascade)))) => {
                return Step::Refuse(format!(
                    "the cascade {cascade} was begun with another definition or model; run its records again first, or \
                     answer it as it is with `reply_to`"
                ));
            }
        };
        if joined.is_some_and(|cascade| standings.is_given_up(cascade)) {
            return Step::Refuse(GIVEN_UP.to_owned());
        }
        touched.extend(joined.cloned());
        let Entry { key, line, .. } = *entry;
        let edition = standings.today.edition.clone();
        let id = artifact_id(key, &edition, stored.as_ref().map_or(1, |stored| stored.generation + 1));
        let is_answer = joined.is_some_and(|cascade| standings.is_answered(cascade));
        Step::Publish { id, cascade, note: Note { edition, key, line, input, file: standings.today.file, is_answer } }
    };
    Steps { steps: entries.iter().zip(&found.stored).map(&mut step).collect(), touched }
}

/// The cascade that has records of this thread already, if there is one. A thread is the positions of the entries that
/// have one correlation id.
fn target_of_known<'a>(thread: &[usize], found: &'a Found, standings: &mut Standings<'a>) -> Option<Target<'a>> {
    let stored = || thread.iter().map(|position| found.stored[*position].as_ref());
    let cascades: BTreeSet<_> = stored().flatten().map(|stored| &stored.cascade).collect();
    // An `all`, `maybe` or `first` that has fired would miss a record that now stands before the one that fired it.
    let has_insertion = stored().skip_while(Option::is_some).any(|stored| stored.is_some());
    if cascades.len() > 1 || (has_insertion && standings.today.may_miss_inputs) {
        cascades.iter().for_each(|cascade| standings.mark_stale(cascade));
    }
    let answered = cascades.iter().find(|cascade| !standings.is_own(cascade));
    answered.or(cascades.last()).map(|cascade| Target::Stored(cascade))
}

/// For a thread of these `types` that is all new. It either answers a stored cascade or begins the work anew.
fn target_of_new<'a>(
    name: &str,
    types: &HashSet<&str>,
    found: &'a Found,
    standings: &mut Standings<'a>,
    touched: &mut HashSet<CorrelationId>,
) -> Target<'a> {
    let mut target = Target::New;
    for nth in found.named[name].iter().rev() {
        let Some((id, cascade)) = found.groups.entry(&nth_cascade(name, *nth)) else { continue };
        let Some(first) = cascade.publishes.first().filter(|_| !cascade.is_withdrawn) else { continue };
        let begins_alike = types.contains(&*first.type_name);
        if first.note.as_ref().is_some_and(|note| note.edition != standings.today.edition) {
            if cascade.is_unfinished && !begins_alike && matches!(target, Target::New) {
                target = Target::OtherEdition(id);
            }
            continue;
        }
        let is_gone = standings.is_gone(id, first) && !standings.today.counted_types.contains(&*first.type_name);
        let is_of_unknown_edition = first.note.is_none() && line_in(&first.id).is_some();
        if begins_alike && (is_gone || is_of_unknown_edition) {
            if is_gone {
                touched.insert(id.clone());
            }
            return Target::New;
        }
        standings.note_answer_to(id);
        return Target::Stored(id);
    }
    target
}
