//! Tells which artifacts belong to other branches of the fan-outs that a run descends from.
//!
//! An *item* is one output of a fan-out. The run descends from its *own* item, and the siblings of that item start the
//! other branches.

use foldhash::{HashMap, HashSet};

use crate::agent::services::Services;
use crate::data::artifact::EXTERNAL;
use crate::spec::Amount;
use crate::store::Query;
use crate::{AnyArtifact, ArtifactId, Error, Result};

/// How many ancestors of one page of candidates are read. A candidate whose descent is still unknown then counts as
/// part of another branch.
const MAX_ANCESTORS_READ: usize = 1_000;

/// Identifies the run that made an artifact. A run may have very many inputs, so only the outer two are compared.
#[derive(PartialEq, Eq, Hash)]
struct ProducingRun<'a> {
    agent: &'a str,
    first_input: Option<&'a ArtifactId>,
    last_input: Option<&'a ArtifactId>,
    input_count: usize,
}

fn run_of(artifact: &AnyArtifact) -> ProducingRun<'_> {
    let parents = artifact.parents();
    ProducingRun {
        agent: artifact.produced_by(),
        first_input: parents.first(),
        last_input: parents.last(),
        input_count: parents.len(),
    }
}

/// An output that this flock does not declare counts as an item, since it may have come from a fan-out.
fn is_fan_out_item(artifact: &AnyArtifact, services: &Services) -> bool {
    let outputs = services.agent(artifact.produced_by()).map_or(&[][..], |agent| agent.declared.outputs);
    let output = outputs.iter().find(|output| output.info.name == artifact.type_name());
    artifact.produced_by() != EXTERNAL && output.is_none_or(|output| matches!(output.amount, Amount::FanOut { .. }))
}

/// The fan-outs that a run descends from.
pub(super) struct FanOuts<'a> {
    services: &'a Services,
    /// The run's inputs and their ancestors.
    ancestry_ids: &'a HashSet<ArtifactId>,
    /// The run's own item of each fan-out, nearest first.
    own_items: Vec<&'a AnyArtifact>,
    /// The position in `own_items` of the farthest fan-out for which a sibling has been found.
    outermost: Option<usize>,
}

impl<'a> FanOuts<'a> {
    /// The fan-outs in `ancestry` that precede the publish `turn`. A later fan-out has no artifacts in earlier turns.
    pub(super) async fn before(
        turn: &ArtifactId,
        ancestry: &'a [AnyArtifact],
        ancestry_ids: &'a HashSet<ArtifactId>,
        services: &'a Services,
    ) -> Result<Self> {
        let mut runs = HashSet::default();
        let mut own_items: Vec<_> = ancestry
            .iter()
            .filter(|artifact| is_fan_out_item(artifact, services) && runs.insert(run_of(artifact)))
            .collect();
        if !own_items.is_empty() {
            let query = Query::new().ids(own_items.iter().map(|item| item.id())).after(turn);
            let later = match services.store().artifacts(&query).await {
                Err(Error::UnknownArtifact(_)) => Vec::new(),
                later => later?,
            };
            let later: HashSet<_> = later.iter().map(AnyArtifact::id).collect();
            own_items.retain(|item| !later.contains(item.id()));
        }
        Ok(Self { services, ancestry_ids, own_items, outermost: None })
    }

    /// An input of the outermost fan-out for which a sibling has been found. Nothing older belongs to that fan-out.
    pub(super) fn outermost_source(&self) -> Option<&'a ArtifactId> {
        self.own_items[self.outermost?].parents().last()
    }

    /// The ids of the sibling items and their descendants, among `candidates` and their ancestors.
    pub(super) async fn of_other_branches(&mut self, candidates: &[AnyArtifact]) -> Result<HashSet<ArtifactId>> {
        if self.own_items.is_empty() {
            return Ok(HashSet::default());
        }
        let by_run: HashMap<_, _> = self.own_items.iter().enumerate().map(|(nth, item)| (run_of(item), nth)).collect();
        let mut children = HashMap::<ArtifactId, Vec<ArtifactId>>::default();
        let mut known: HashSet<_> = candidates.iter().map(|candidate| candidate.id().clone()).collect();

        // Walk up from the candidates, and stop at sibling items.
        let mut excluded = Vec::new();
        let mut generation = candidates.to_vec();
        while !generation.is_empty() {
            let mut next_generation = Vec::new();
            for artifact in &generation {
                if let Some(&nth) = by_run.get(&run_of(artifact))
                    && is_fan_out_item(artifact, self.services)
                {
                    self.outermost = self.outermost.max(Some(nth));
                    excluded.push(artifact.id().clone());
                    continue;
                }
                for parent in artifact.parents().iter().filter(|parent| !self.ancestry_ids.contains(*parent)) {
                    if known.len() >= candidates.len() + MAX_ANCESTORS_READ {
                        excluded.push(artifact.id().clone());
                        break;
                    }
                    children.entry(parent.clone()).or_default().push(artifact.id().clone());
                    if known.insert(parent.clone()) {
                        next_generation.push(parent.clone());
                    }
                }
            }
            generation = self.services.store().artifacts(&Query::new().ids(next_generation)).await?;
        }

        // Walk back down, to exclude their descendants too.
        let mut other_branches = HashSet::default();
        while let Some(id) = excluded.pop() {
            excluded.extend(children.remove(&id).unwrap_or_default());
            other_branches.insert(id);
        }
        Ok(other_branches)
    }
}
