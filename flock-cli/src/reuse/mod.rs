//! Decides what `run` may take from a durable store.
//!
//! A record has an `identity`, by which `lookup` finds it. Stored cascades that share work form `groups`, and a group's
//! results hold or go stale together, by the `standing` of its records. From that follow the `steps` for today's
//! records, the fate of `unfinished` work, and what is `spoilt` in a cascade that cannot be begun anew.
//!
//! Records are surveyed as they come, unless that would need to know the records that follow. Then the whole input is
//! read first, before the flock is built.

mod groups;
mod identity;
mod lookup;
mod spoilt;
mod standing;
mod steps;
mod unfinished;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use flock_core::unstable::Access;
use flock_core::unstable::operating::{Ledger, UnfinishedWork};
use flock_core::unstable::spec::Take;
use flock_core::{ArtifactId, CorrelationId, Result};
use uuid::Uuid;

use self::groups::Groups;
use self::identity::{Entry, Occurrences};
pub(crate) use self::identity::{Note, line_in, nth_cascade, split_cascade};
use self::lookup::Found;
use self::standing::{Standings, Today};
pub(crate) use self::steps::Step;
use self::unfinished::Fates;
use crate::run::Publish;
use crate::terminal::tell;

/// How many cascades one query asks for.
pub(crate) const CHUNK: usize = 256;

/// The stored results to print again.
#[derive(Default)]
pub(crate) struct Recall {
    /// In the order of the input. Each has the line of its first record, if it has one.
    pub(crate) cascades: Vec<(CorrelationId, Option<usize>)>,
    /// The artifacts among them that no longer hold.
    pub(crate) spoilt: HashSet<ArtifactId>,
}

/// The stage before the flock is built.
pub(crate) struct LookAhead {
    ledger: Ledger,
    today: Today,
    unfinished: Vec<UnfinishedWork>,
    /// The keys of the records that have unfinished work. `None` if records can share work, so that all matter.
    wanted: Option<HashSet<Uuid>>,
    occurrences: Occurrences,
    entries: Vec<Entry>,
}

/// The stage at which the flock is fed.
pub(crate) struct Reuse {
    pub(crate) ledger: Arc<Ledger>,
    /// The lines of stored records whose work may be resumed before they are read again.
    pub(crate) known_lines: Vec<(ArtifactId, usize)>,
    /// What to print before the first record.
    pub(crate) recall: Recall,
    today: Today,
    /// The step for each record, if the look-ahead has decided them all.
    decided: Option<std::vec::IntoIter<Step>>,
    occurrences: Occurrences,
}

impl LookAhead {
    pub(crate) async fn begin(
        mut ledger: Ledger,
        outline: &Access,
        path: Option<&Path>,
        has_envelopes: bool,
    ) -> Result<Self> {
        let unfinished = ledger.lead().await?;
        let slots = Vec::from_iter(outline.outer_agents().flat_map(|it| it.gates).flat_map(|gate| gate.slots));
        let counted = slots.iter().filter(|slot| matches!(slot.take, Take::Count(2..)));
        let path = path.and_then(|path| path.canonicalize().ok()).filter(|path| path.is_file());
        let today = Today {
            edition: ledger.edition().to_owned(),
            file: path.map(|path| Uuid::new_v5(&Uuid::NAMESPACE_URL, path.as_os_str().as_encoded_bytes())),
            input: None,
            types: HashSet::new(),
            has_faults: false,
            counted_types: counted.map(|slot| slot.info.name()).collect(),
            may_miss_inputs: slots.iter().any(|slot| !matches!(slot.take, Take::Count(_))),
        };
        let wanted = if ledger.has_past() && (has_envelopes || ledger.has_gate_across_cascades()) {
            None
        } else {
            let groups = Groups::load(&ledger, Vec::new(), &unfinished).await?;
            let notes = groups.cascades().flat_map(|(_, it)| &it.publishes).filter_map(|it| it.note.as_ref());
            Some(notes.filter(|note| note.edition == today.edition).map(|note| note.key).collect())
        };
        Ok(Self { ledger, today, unfinished, wanted, occurrences: Occurrences::default(), entries: Vec::new() })
    }

    /// Whether it must [`see`](Self::see) every record before it can [`end`](Self::end).
    pub(crate) fn is_needed(&self) -> bool {
        self.wanted.as_ref().is_none_or(|wanted| !wanted.is_empty())
    }

    pub(crate) fn see(&mut self, publish: &Publish) {
        let entry = self.occurrences.entry(publish);
        self.today.types.insert(entry.type_name);
        // The first few show which earlier input this one goes on from.
        if self.entries.len() < CHUNK || self.wanted.as_ref().is_none_or(|wanted| wanted.contains(&entry.key)) {
            self.entries.push(entry);
        }
    }

    pub(crate) fn see_fault(&mut self) {
        self.today.has_faults = true;
    }

    /// Settles which unfinished work the flock will resume.
    pub(crate) async fn end(self) -> Result<Reuse> {
        let Self { mut ledger, mut today, unfinished, wanted, entries, .. } = self;
        let (steps, recall, fates) = survey(&ledger, &entries, &unfinished, &mut today).await?;
        ledger.set_aside(fates.set_aside);
        ledger.withdraw(&fates.withdrawn).await?;
        if let count @ 1.. = fates.postponed.len() {
            tell(format_args!("Unfinished cascades of another input, definition or model, left as they are: {count}"));
        }
        let known_line = |(step, entry): (&Step, &Entry)| match step {
            Step::Reuse(id) => Some((id.clone(), entry.line)),
            _ => None,
        };
        let known_lines = steps.iter().zip(&entries).filter_map(known_line).collect();
        let (decided, recall) = if wanted.is_none() { (Some(steps.into_iter()), recall) } else { Default::default() };
        Ok(Reuse { ledger: Arc::new(ledger), known_lines, recall, today, decided, occurrences: Occurrences::default() })
    }
}

impl Reuse {
    /// The step for each of the next records, and what to print again for them.
    pub(crate) async fn next(&mut self, publishes: &[Publish]) -> Result<(Vec<Step>, Recall)> {
        if let Some(decided) = &mut self.decided {
            return Ok((decided.take(publishes.len()).collect(), Recall::default()));
        }
        let entries = Vec::from_iter(publishes.iter().map(|publish| self.occurrences.entry(publish)));
        let (steps, recall, _) = survey(&self.ledger, &entries, &[], &mut self.today).await?;
        Ok((steps, recall))
    }
}

async fn survey<'a>(
    ledger: &Ledger,
    entries: &[Entry],
    unfinished: &'a [UnfinishedWork],
    today: &mut Today,
) -> Result<(Vec<Step>, Recall, Fates<'a>)> {
    let found = Found::look_up(ledger, entries, unfinished).await?;
    let mut standings = Standings::new(today, entries, &found);
    let input = standings.earlier_input().or(today.input).unwrap_or_else(|| new_input(entries));
    let steps::Steps { steps, touched } = steps::decide(entries, &found, &mut standings, input);

    let touched = touched.iter().map(|cascade| found.groups.cascade(cascade).group).collect::<HashSet<_>>();
    let mut recall = Recall::default();
    for group in &touched {
        recall.spoilt.extend(spoilt::find(ledger, *group, &standings).await?);
    }
    let fates = unfinished::decide(ledger, unfinished, &standings, &touched, &recall.spoilt).await?;

    let mut first_lines = HashMap::new();
    let mut seen = HashSet::new();
    let mut groups = Vec::new();
    for ((step, entry), stored) in steps.iter().zip(entries).zip(&found.stored) {
        if let (Step::Reuse(_), Some(stored)) = (step, stored) {
            first_lines.entry(&stored.cascade).or_insert(entry.line);
            let group = found.groups.cascade(&stored.cascade).group;
            groups.extend(seen.insert(group).then_some(group));
        }
    }
    let cascades = groups.into_iter().flat_map(|group| &found.groups.members[group]);
    recall.cascades = cascades.map(|cascade| (cascade.clone(), first_lines.get(cascade).copied())).collect();
    today.input = Some(input);
    Ok((steps, recall, fates))
}

/// An id that no other input has.
fn new_input(entries: &[Entry]) -> Uuid {
    let first = entries.first().map(|entry| entry.key).unwrap_or_default();
    Uuid::new_v5(&first, format!("{:?}", SystemTime::now()).as_bytes())
}
