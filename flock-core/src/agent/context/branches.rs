//! Tells which artifacts belong to other branches of the fan-outs that a run descends from.

use foldhash::{HashMap, HashSet};

use crate::agent::services::Services;
use crate::data::artifact::EXTERNAL;
use crate::spec::Amount;
use crate::store::Query;
use crate::{AnyArtifact, ArtifactId, Error, Result};

/// How many ancestors of one page of candidates are read. One whose descent is still unknown then counts as foreign.
const MAX_READ: usize = 1_000;

/// The run that made an artifact: its agent, the ends of its inputs, and their number, which may be large.
type RunKey<'a> = (&'a str, Option<&'a ArtifactId>, Option<&'a ArtifactId>, usize);

fn run_of(artifact: &AnyArtifact) -> RunKey<'_> {
    let parents = artifact.parents();
    (artifact.produced_by(), parents.first(), parents.last(), parents.len())
}

/// An output that this flock does not declare may have been one too.
fn is_item(artifact: &AnyArtifact, services: &Services) -> bool {
    let outputs = services.agent(artifact.produced_by()).map_or(&[][..], |agent| agent.declared.outputs);
    let output = outputs.iter().find(|output| output.info.name == artifact.type_name());
    artifact.produced_by() != EXTERNAL && output.is_none_or(|output| matches!(output.amount, Amount::FanOut { .. }))
}

pub(super) struct FanOuts<'a> {
    services: &'a Services,
    in_lineage: &'a HashSet<ArtifactId>,
    /// The run's own item of each, nearest first.
    items: Vec<&'a AnyArtifact>,
    /// The farthest of them whose other items have turned up.
    outermost: Option<usize>,
}

impl<'a> FanOuts<'a> {
    /// Those among `lineage` that came before the publish `turn`. Nothing of a later one can stand before it.
    pub(super) async fn before(
        turn: &ArtifactId,
        lineage: &'a [AnyArtifact],
        in_lineage: &'a HashSet<ArtifactId>,
        services: &'a Services,
    ) -> Result<Self> {
        let mut runs = HashSet::default();
        let mut items: Vec<_> = lineage.iter().filter(|it| is_item(it, services) && runs.insert(run_of(it))).collect();
        if !items.is_empty() {
            let query = Query::new().ids(items.iter().map(|item| item.id())).after(turn);
            let later = match services.store().artifacts(&query).await {
                Err(Error::UnknownArtifact(_)) => Vec::new(),
                later => later?,
            };
            let later: HashSet<_> = later.iter().map(AnyArtifact::id).collect();
            items.retain(|item| !later.contains(item.id()));
        }
        Ok(Self { services, in_lineage, items, outermost: None })
    }

    /// An input of the outermost fan-out that has kept something out. Nothing before it is of that fan-out.
    pub(super) fn outermost_source(&self) -> Option<&'a ArtifactId> {
        self.items[self.outermost?].parents().last()
    }

    /// The ids of the other items, and of all that descends from one, among `candidates` and their ancestors.
    pub(super) async fn of_other_branches(&mut self, candidates: &[AnyArtifact]) -> Result<HashSet<ArtifactId>> {
        if self.items.is_empty() {
            return Ok(HashSet::default());
        }
        let by_run: HashMap<_, _> = self.items.iter().enumerate().map(|(nth, item)| (run_of(item), nth)).collect();
        let mut children = HashMap::<ArtifactId, Vec<ArtifactId>>::default();
        let mut known: HashSet<_> = candidates.iter().map(|it| it.id().clone()).collect();
        let (mut foreign, mut generation) = (Vec::new(), candidates.to_vec());
        while !generation.is_empty() {
            let mut wanted = Vec::new();
            for artifact in &generation {
                if let Some(&nth) = by_run.get(&run_of(artifact)).filter(|_| is_item(artifact, self.services)) {
                    self.outermost = self.outermost.max(Some(nth));
                    foreign.push(artifact.id().clone());
                    continue;
                }
                for parent in artifact.parents().iter().filter(|parent| !self.in_lineage.contains(*parent)) {
                    if known.len() >= candidates.len() + MAX_READ {
                        foreign.push(artifact.id().clone());
                        break;
                    }
                    children.entry(parent.clone()).or_default().push(artifact.id().clone());
                    if known.insert(parent.clone()) {
                        wanted.push(parent.clone());
                    }
                }
            }
            generation = self.services.store().artifacts(&Query::new().ids(wanted)).await?;
        }

        let mut found = HashSet::default();
        while let Some(id) = foreign.pop() {
            foreign.extend(children.remove(&id).unwrap_or_default());
            found.insert(id);
        }
        Ok(found)
    }
}
