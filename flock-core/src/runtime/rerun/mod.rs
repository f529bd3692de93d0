//! Knows what a rerun may take from its *original*, the cascade that it runs again.
//!
//! A rerun is an ordinary cascade that begins with copies of the original's publishes, and the board drives it as any
//! other. Only the executor differs: a run whose inputs are all copies takes its outputs from the original's run on
//! the same inputs, unless that run is *stale*. A stale run or artifact is one that the rerun does not reuse.
//!
//! | File | Job |
//! |---|---|
//! | `cache` | Keeps the reruns that this process works on |
//! | `index` | Looks things up in the original |
//! | `survey` | Goes through the original in its order, and finds what is stale |
//! | `sign_offs` | Tells whether a publish answered something stale |
//! | `reusable` | Checks that a stored run still fits its agent |
//! | `races` | Keeps the outcome of each `first(..)` |
//!
//! `flock/rerun` begins a rerun and repeats the publishes, and `execution/reuse.rs` ends a reused run.

mod cache;
mod index;
mod races;
mod reusable;
mod sign_offs;
mod survey;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

pub(crate) use self::cache::{RerunState, Reruns};
pub(crate) use self::index::Index;
use self::races::Races;
pub(crate) use self::reusable::{Reusable, StoredOutput};
pub(crate) use self::survey::{Findings, answers_awaited_by, survey};
use super::matching::Matcher;
use crate::agent::services::Services;
use crate::data::rerun::RerunPlan;
use crate::data::types::{TypeInfo, Value};
use crate::store::{AnyStore, WholeCascade};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result, RunId};

/// The original of one rerun, surveyed.
pub(crate) struct Original {
    pub(crate) plan: Arc<RerunPlan>,
    pub(crate) artifacts: HashMap<ArtifactId, AnyArtifact>,
    /// Each run on record by its [`run_key`], with `None` for a stale one.
    pub(crate) runs: HashMap<RunId, Option<Reusable>>,
    pub(crate) races: Races,
    /// By key, the JSON of each value that a reusable run has set.
    pub(crate) state: HashMap<String, HashSet<String>>,
    /// The position of each artifact's replacement in the plan's request.
    replacements: HashMap<ArtifactId, usize>,
}

impl Original {
    pub(crate) fn new(plan: Arc<RerunPlan>, cascade: WholeCascade, findings: Findings) -> Self {
        let Findings { runs, races, .. } = findings;
        let mut state = HashMap::<_, HashSet<_>>::default();
        for metadata in runs.values().flatten().filter_map(|run| run.record.metadata.as_ref()) {
            for (key, value) in &metadata.state {
                state.entry(key.clone()).or_default().insert(value.json.clone());
            }
        }
        let artifacts = cascade.artifacts.into_iter().map(|artifact| (artifact.id().clone(), artifact)).collect();
        let replacements = plan.request.replacements.iter().map(|it| it.artifact.clone()).zip(0..).collect();
        Self { plan, artifacts, runs, races, state, replacements }
    }

    async fn load(plan: Arc<RerunPlan>, services: &Services, matcher: &Matcher) -> Result<Self> {
        let request = &plan.request;
        let mut cascade = services.store().whole_cascade(&request.of).await?;
        let is_whole = cascade.artifacts.first().map(AnyArtifact::id) == plan.publishes.first().map(|it| &it.original)
            && cascade.artifacts.len() >= plan.artifacts
            && cascade.runs.len() >= plan.runs;
        if !is_whole {
            return Err(Error::not_rerunnable(&request.of, "it has been removed since its rerun began"));
        }
        cascade.artifacts.truncate(plan.artifacts);
        cascade.runs.truncate(plan.runs);
        let findings = survey(&Index::new(&cascade, services, matcher), request);
        Ok(Self::new(plan, cascade, findings))
    }

    pub(crate) fn is_replaced(&self, artifact: &ArtifactId) -> bool {
        self.replacements.contains_key(artifact)
    }

    /// The value that takes the place of this artifact's, if any. `info` is its type.
    pub(crate) fn replacement(&self, artifact: &ArtifactId, info: &'static TypeInfo) -> Result<Option<Value>> {
        let Some(&position) = self.replacements.get(artifact) else { return Ok(None) };
        let replacement = &self.plan.request.replacements[position];
        let value = Value { info, payload: info.read_stored(replacement.version, &replacement.value)? };
        value.validate()?;
        Ok(Some(value))
    }
}

/// Names a run by its agent and the set of its inputs, since a count may get them in another order the next time.
pub(crate) fn run_key(agent: &str, mut inputs: Vec<ArtifactId>) -> RunId {
    inputs.sort_unstable();
    RunId::derive(agent, &inputs)
}

/// The plan of a cascade, if that is a rerun.
pub(crate) async fn plan_of(cascade: &CorrelationId, store: &AnyStore) -> Result<Option<Arc<RerunPlan>>> {
    if !cascade.is_rerun() {
        return Ok(None);
    }
    let first = store.first_artifact_of(cascade).await?;
    Ok(first.and_then(|first| first.copy_of()?.plan.clone()))
}
