//! Decides what becomes of the store's unfinished work: it is resumed, set aside for later, or withdrawn.

use std::collections::{HashMap, HashSet};

use flock_core::unstable::operating::{Ledger, UnfinishedWork};
use flock_core::unstable::spec::{GateSpec, SlotSpec, Take};
use flock_core::{ArtifactId, CorrelationId, Result};

use super::groups::{GroupId, Published};
use super::identity::line_in;
use super::standing::{Standing, Standings};

/// Work that is in neither list is resumed.
#[derive(Default)]
pub(super) struct Fates<'a> {
    pub(super) set_aside: Vec<&'a UnfinishedWork>,
    pub(super) withdrawn: Vec<&'a UnfinishedWork>,
    /// The cascades that are set aside and could have gone on.
    pub(super) postponed: HashSet<&'a CorrelationId>,
}

/// What the unfinished work of a group does if it is resumed.
#[derive(Clone, Copy, PartialEq)]
enum Prospect {
    Runs,
    WaitsForOtherCascade,
    WaitsForAnswer,
}

/// `touched` are the groups that today's records belong to. No work on an artifact that is `spoilt` is resumed.
pub(super) async fn decide<'a>(
    ledger: &Ledger,
    unfinished: &'a [UnfinishedWork],
    standings: &Standings<'_>,
    touched: &HashSet<GroupId>,
    spoilt: &HashSet<ArtifactId>,
) -> Result<Fates<'a>> {
    let mut by_group = HashMap::<GroupId, Vec<_>>::new();
    for work in unfinished {
        let Some(cascade) = work.cascades.first() else { continue };
        by_group.entry(standings.groups.cascade(cascade).group).or_default().push(work);
    }
    let held = unfinished.iter().filter(|work| work.gate.is_some()).flat_map(|work| &work.inputs);
    let types = ledger.find(&Vec::from_iter(held.cloned())).await?;

    let mut fates = Fates::default();
    for (group, mut work) in by_group {
        let publishes =
            standings.groups.cascades_of(group).flat_map(|(id, it)| it.publishes.iter().map(move |p| (id, p)));
        let is_stale = standings.is_stale(group);
        // To cancel a cascade stops all that was paired with it, so nobody else may have a part in the group.
        let may_withdraw = is_stale && publishes.clone().all(|(id, it)| it.note.is_some() && standings.is_own(id));
        if touched.contains(&group) {
            let is_spoilt = |work: &UnfinishedWork| work.inputs.iter().any(|input| spoilt.contains(input));
            work.retain(|work| standings.is_given_up(&work.cascades[0]) || is_spoilt(work));
            if may_withdraw {
                fates.withdrawn.extend(work)
            } else {
                fates.set_aside.extend(work)
            }
            continue;
        }

        let prospect = prospect(&work, &types);
        let has_surely_left = publishes.clone().any(|(id, publish)| standings.of(id, publish) == Standing::Left);
        let is_unwanted = match prospect {
            Prospect::Runs => has_surely_left || standings.today.file.is_some(),
            Prospect::WaitsForOtherCascade => has_surely_left,
            Prospect::WaitsForAnswer => false,
        };
        let is_of_other_edition = |(_, publish): (_, &Published)| match &publish.note {
            Some(note) => note.edition != standings.today.edition,
            None => line_in(&publish.id).is_some(),
        };
        let may_pair_with_today =
            prospect == Prospect::WaitsForOtherCascade && !is_stale && !publishes.clone().any(is_of_other_edition);
        if may_withdraw && is_unwanted && !standings.today.has_faults {
            fates.withdrawn.extend(work);
        } else if !may_pair_with_today {
            if prospect == Prospect::Runs {
                fates.postponed.extend(work.iter().map(|work| &work.cascades[0]));
            }
            fates.set_aside.extend(work);
        }
    }
    Ok(fates)
}

fn prospect(work: &[&UnfinishedWork], types: &HashMap<ArtifactId, (CorrelationId, String)>) -> Prospect {
    let mut held = HashMap::<(*const GateSpec, &str), usize>::new();
    for work in work {
        if let (Some(gate), Some((_, type_name))) = (work.gate, work.inputs.first().and_then(|id| types.get(id))) {
            *held.entry((gate, type_name)).or_default() += 1;
        }
    }
    let is_filled = |gate: &GateSpec| {
        let has_enough = |slot: &SlotSpec| match slot.take {
            Take::Count(count) => held.get(&(gate, slot.info.name())).is_some_and(|held| *held >= count),
            Take::All { .. } => false,
            Take::Maybe => gate.deadline.is_some(),
            Take::First => held.contains_key(&(gate, slot.info.name())),
        };
        gate.slots.iter().all(has_enough)
    };
    if work.iter().any(|work| work.gate.is_none_or(is_filled)) {
        Prospect::Runs
    } else if work.iter().any(|work| work.pairs_across_cascades) {
        Prospect::WaitsForOtherCascade
    } else {
        Prospect::WaitsForAnswer
    }
}
