//! Finds the results that no longer hold in a cascade that today's input only answers, and so cannot begin anew.

use std::collections::{HashMap, HashSet};

use flock_core::unstable::operating::{Ledger, PastRun};
use flock_core::{ArtifactId, Result};

use super::CHUNK;
use super::groups::GroupId;
use super::standing::{Standing, Standings};

/// The artifacts of a group that come of a record which has left, or that another edition made of a current one.
pub(super) async fn find(ledger: &Ledger, group: GroupId, standings: &Standings<'_>) -> Result<HashSet<ArtifactId>> {
    let mut cascades = standings.groups.cascades_of(group);
    let has_borrowed = cascades.clone().any(|(id, cascade)| !cascade.publishes.is_empty() && !standings.is_own(id));
    if !has_borrowed || !(standings.is_stale(group) || cascades.any(|(_, it)| it.has_run_of_other_edition)) {
        return Ok(HashSet::new());
    }
    let mut runs = Vec::new();
    for chunk in standings.groups.members[group].chunks(CHUNK) {
        runs.extend(ledger.pasts(chunk).await?.into_values().flat_map(|past| past.runs));
    }
    let mut consumers = HashMap::<_, Vec<_>>::new();
    for (position, run) in runs.iter().enumerate() {
        run.inputs.iter().for_each(|input| consumers.entry(input).or_default().push(position));
    }

    let mut current = Vec::new();
    let mut spoilt = Vec::new();
    for (id, cascade) in standings.groups.cascades_of(group) {
        for publish in &cascade.publishes {
            if standings.is_given_up(id) || standings.is_gone(id, publish) {
                spoilt.push(&publish.id);
            } else if standings.of(id, publish) == Standing::Current {
                current.push(&publish.id);
            }
        }
    }
    let by_other_edition = downstream(current, &runs, &consumers).filter(|run| !run.is_of_this_edition);
    spoilt.extend(by_other_edition.flat_map(|run| &run.outputs));
    let descendants = downstream(spoilt.clone(), &runs, &consumers).flat_map(|run| &run.outputs);
    Ok(descendants.chain(spoilt).cloned().collect())
}

/// The runs on these artifacts and on their descendants.
fn downstream<'a>(
    mut artifacts: Vec<&'a ArtifactId>,
    runs: &'a [PastRun],
    consumers: &HashMap<&ArtifactId, Vec<usize>>,
) -> impl Iterator<Item = &'a PastRun> + use<'a> {
    let mut reached = HashSet::new();
    while let Some(artifact) = artifacts.pop() {
        for &position in consumers.get(artifact).into_iter().flatten() {
            if reached.insert(position) {
                artifacts.extend(&runs[position].outputs);
            }
        }
    }
    reached.into_iter().map(|position| &runs[position])
}
