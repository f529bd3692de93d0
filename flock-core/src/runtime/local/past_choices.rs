//! Finds the firings of `maybe(..)` and `first(..)` gates that a restart must know of: what has come too late for one
//! stays out, and what has lost a race stays stopped.

use foldhash::HashMap;

use crate::board::{GateId, GateMatch};
use crate::runtime::Runtime;
use crate::spec::Pairing;
use crate::store::DurableStore;
use crate::{AnyArtifact, ArtifactId, Result};

/// The inputs of one firing, in declared order.
pub(super) type PastChoice = Vec<(AnyArtifact, GateMatch)>;

/// `runs` are the gates and inputs of the runs on record. One whose inputs no longer fit its gate is left out.
pub(super) async fn load(
    runtime: &Runtime,
    store: &DurableStore,
    mut runs: Vec<(GateId, Vec<ArtifactId>)>,
) -> Result<Vec<PastChoice>> {
    let gates = &runtime.plan.gates;
    runs.retain(|(gate, _)| gates[*gate].has_choice && gates[*gate].spec.pairing == Pairing::Cascade);
    let artifacts = store.artifacts_by_ids(&Vec::from_iter(runs.iter().flat_map(|(_, inputs)| inputs))).await?;
    let artifacts: HashMap<_, _> = artifacts.iter().map(|artifact| (artifact.id(), artifact)).collect();
    let match_again = |(gate, inputs): &(GateId, Vec<ArtifactId>)| {
        let matched = inputs.iter().map(|id| runtime.matcher.match_stored(*gate, artifacts.get(id)?, false).ok());
        let mut choice: PastChoice = matched.collect::<Option<_>>()?;
        choice.sort_by_key(|(_, gate_match)| gate_match.slot);
        Some(choice)
    };
    Ok(runs.iter().filter_map(match_again).collect())
}
