//! Makes cases of the runs that a store has.

use std::any::TypeId;
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

use super::{Case, Dataset, Description};
use crate::base::clock::Time;
use crate::data::record::RunRecord;
use crate::data::types::{TypeInfo, Value};
use crate::store::{Query, RunQuery};
use crate::{AnyArtifact, ArtifactId, Declared, Flock, IntoAgent, Result, Signature, Values, Visibility};

/// The artifacts of this many runs are read at once.
const PAGE: usize = 200;

/// Why a run is left out. Each follows "because" in a note.
const NOT_PUBLIC: &str = "an input or an output is not public";
const FAILED: &str = "the agent failed";
const REUSED: &str = "a rerun has copied them from another run";
const UNSURE: &str = "a decision was unsure";
const PRUNED: &str = "an input or an output is no longer stored";
const MISFIT: &str = "an input or an output does not fit the agent's types as they are now";

impl<In: Values, Expected: Values> Dataset<In, Expected> {
    /// A case for each stored run of `agent` that `runs` selects: its inputs, and its outputs as the expected value.
    /// `flock` may be a [reader](Flock::reader). A case is named by the id of its run. The agent's copies in the inner
    /// workflows of `flock` count too. A reader knows none, so name one, as in `agent.named("caller/agent")`.
    ///
    /// A dataset goes into files, and as examples into prompts, where no visibility applies. So a run is left out
    /// unless all its inputs and outputs are public, under no embargo and of no tenant. So is one that failed, that a
    /// fallback finished, that a rerun reused or whose decision was unsure. [`left_out`](Self::left_out) counts them.
    ///
    /// # Errors
    ///
    /// [`Error::Store`](crate::Error::Store) if the store cannot be read.
    pub async fn from_runs<W, A, Kind>(flock: &Flock<W>, agent: A, runs: RunQuery) -> Result<Self>
    where
        A: IntoAgent<Kind>,
        A::Declared: Signature<In, Expected>,
    {
        let name = agent.into_name();
        let types = Vec::from_iter(A::Declared::SPEC.consumed_and_published());
        let copies = flock.runtime().copies_of(&name, Some(TypeId::of::<A::Declared>()));
        let names: HashSet<&str> = copies.map(|copy| &**copy.name()).chain([&*name]).collect();
        let mut runs = flock.runs(names.iter().copied().fold(runs, RunQuery::agent)).await?;
        // A run that was retried has a record of each time.
        let succeeded: HashSet<_> = runs.iter().filter(|run| run.failure().is_none()).map(RunRecord::id).collect();
        runs.retain(|run| names.contains(run.agent()) && (run.failure().is_none() || !succeeded.contains(&run.id())));

        let now = flock.runtime().clock.now();
        let mut cases = Vec::new();
        let mut left_out = BTreeMap::<&str, usize>::new();
        for page in runs.chunks(PAGE) {
            let ids = page.iter().flat_map(|run| run.inputs().iter().chain(run.outputs()));
            let found = flock.query(Query::new().ids(ids)).await?;
            let artifacts = found.iter().map(|artifact| (artifact.id(), artifact)).collect();
            let stored = Stored { artifacts, types: &types, now };
            for run in page {
                match stored.case(run) {
                    Ok(case) => cases.push(case),
                    Err(reason) => *left_out.entry(reason).or_default() += 1,
                }
            }
        }
        let note = |(reason, count)| format!("Runs of {name} that are left out because {reason}: {count}");
        let notes = left_out.iter().map(note).collect();
        Ok(Self { cases, description: Description { notes, left_out: left_out.values().sum(), ..Default::default() } })
    }
}

struct Stored<'a> {
    artifacts: HashMap<&'a ArtifactId, &'a AnyArtifact>,
    types: &'a [&'static TypeInfo],
    now: Time,
}

impl Stored<'_> {
    fn case<In: Values, Expected: Values>(&self, run: &RunRecord) -> Result<Case<In, Expected>, &'static str> {
        if run.failure().is_some() || run.fallback().is_some() {
            return Err(FAILED);
        }
        // The same case twice could end up on both sides of a split.
        if run.reused_from().is_some() {
            return Err(REUSED);
        }
        let (mut inputs, outputs) = (self.values(run.inputs())?, self.values(run.outputs())?);
        if outputs.iter().any(Value::is_unsure_decision) {
            return Err(UNSURE);
        }
        // A later gate may name its types in another order than the signature does.
        inputs.sort_by_key(|input| self.types.iter().position(|info| info.is(input.info)));
        Ok(Case::new(run.id().to_string(), typed(inputs)?, typed(outputs)?))
    }

    fn values(&self, ids: &[ArtifactId]) -> Result<Vec<Value>, &'static str> {
        let mut values = Vec::new();
        for id in ids {
            let artifact = self.artifacts.get(id).ok_or(PRUNED)?;
            if !self.is_public(artifact) {
                return Err(NOT_PUBLIC);
            }
            let info = self.types.iter().find(|info| info.name() == artifact.type_name()).ok_or(MISFIT)?;
            values.push(artifact.parse_as(info).map_err(|_| MISFIT)?.to_value());
        }
        Ok(values)
    }

    fn is_public(&self, artifact: &AnyArtifact) -> bool {
        let is_of_tenant = artifact.header().metadata.as_ref().is_some_and(|metadata| metadata.claimed_by.is_some());
        let admits_all = |part: &Visibility| match part {
            Visibility::Public => true,
            Visibility::NotBefore(end) => Time::from(*end) <= self.now,
            _ => false,
        };
        !is_of_tenant && artifact.visibility().parts().iter().all(admits_all)
    }
}

fn typed<V: Values>(values: Vec<Value>) -> Result<V, &'static str> {
    let mut values = VecDeque::from(values);
    V::take(&mut values).filter(|_| values.is_empty()).ok_or(MISFIT)
}
