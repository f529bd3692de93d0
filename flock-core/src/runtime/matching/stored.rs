//! Matches stored work to the gates as they are now, for a restart or a retry.

use std::sync::Arc;

use super::{Matcher, Mismatch};
use crate::board::{GateId, GateMatch, MatchOutcome, Start};
use crate::data::lineage::Lineage;
use crate::data::record::RunRecord;
use crate::{AnyArtifact, Error, Result};

impl Matcher {
    /// Parses a stored input as its slot's type, and matches it again at the gate that it had reached.
    ///
    /// The predicates run only if the first match had `faulted`. Visibility and join key follow the agent as it is now.
    pub(crate) fn match_stored(
        &self,
        gate: GateId,
        artifact: &AnyArtifact,
        faulted: bool,
    ) -> Result<(AnyArtifact, GateMatch)> {
        let refused = |why: &str| Error::Incompatible(format!("{why} this {}", artifact.type_name()));
        let slot = self.plan.gates[gate].spec.slots.iter().find(|slot| slot.info.name == artifact.type_name());
        let slot = slot.ok_or_else(|| refused("its gate no longer takes"))?;
        let artifact = artifact.parse_as(slot.info)?;
        let subscriptions = self.subscriptions(&artifact);
        let gate_match = match subscriptions.iter().find(|subscription| subscription.gate == gate) {
            Some(subscription) if faulted => subscription.rematch_faulted(&artifact),
            Some(subscription) => subscription.rematch_accepted(&artifact),
            // Nothing subscribes to the ticks of a schedule.
            None => Ok(GateMatch::new(gate, 0, None, MatchOutcome::Accepted)),
        };
        match gate_match {
            Ok(gate_match) => Ok((artifact, gate_match)),
            Err(Mismatch::Hidden) => Err(refused("it may no longer see")),
            Err(_) => Err(refused("its gate no longer accepts")),
        }
    }

    /// The gate that an ended run came through, if this flock still has that gate.
    pub(crate) fn gate_of(&self, run: &RunRecord) -> Option<GateId> {
        let agent = self.services.agent_id(run.agent())?;
        self.plan.agents[agent].gates.clone().nth(run.gate.into())
    }

    /// Rebuilds a run from its stored inputs. Fails unless the gate still takes their types and may see them.
    pub(crate) fn rebuild_start(
        &self,
        gate: GateId,
        inputs: Vec<AnyArtifact>,
        lineage: Arc<Lineage>,
    ) -> Result<Start<AnyArtifact>> {
        let mut by_slot = Vec::new();
        let mut tenant = None;
        for input in inputs {
            let (input, gate_match) = self.match_stored(gate, &input, false)?;
            tenant = tenant.or(gate_match.tenant().cloned());
            by_slot.push((gate_match.slot, input));
        }
        by_slot.sort_by_key(|(slot, _)| *slot);
        let inputs = by_slot.into_iter().map(|(_, input)| input).collect();
        Ok(Start { gate, tenant, is_claimed: true, ..Start::new(self.plan.gates[gate].agent, inputs, lineage) })
    }
}
