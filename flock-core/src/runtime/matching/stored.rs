//! Matches stored work to the gates as they are now, for a restart or a retry.

use std::sync::Arc;

use super::subscription::tenant_for;
use super::{Matcher, Mismatch};
use crate::board::{GateId, GateMatch, MatchOutcome, Start};
use crate::data::lineage::Lineage;
use crate::data::record::RunRecord;
use crate::{AnyArtifact, Error, Result};

impl Matcher {
    /// The gate match of a gate on a stored artifact that it once accepted. Its filters are asked only if they gave no
    /// answer then. Its visibility and key are as the agent is now.
    pub(crate) fn judge_again(
        &self,
        gate: GateId,
        artifact: &AnyArtifact,
        faulted: bool,
    ) -> Result<(AnyArtifact, GateMatch)> {
        let refused = |why: &str| Error::Incompatible(format!("{why} this {}", artifact.type_name()));
        let slot = self.plan.gates[gate].spec.slots.iter().find(|slot| slot.info.name == artifact.type_name());
        let artifact = artifact.parse_as(slot.ok_or_else(|| refused("its gate no longer takes"))?.info)?;
        let gate_match = match self.subscriptions(artifact.header().info).iter().find(|it| it.gate == gate) {
            Some(subscription) if faulted => {
                subscription.judge(&artifact).map(|gate_match| subscription.unmeasured(gate_match))
            }
            Some(subscription) => tenant_for(&subscription.agent, &artifact)
                .and_then(|tenant| subscription.gate_match(&artifact, tenant, &[])),
            // Nothing subscribes to the ticks of a schedule.
            None => Ok(GateMatch::new(gate, 0, None, MatchOutcome::Accepted)),
        };
        match gate_match {
            Ok(gate_match) => Ok((artifact, gate_match)),
            Err(Mismatch::Hidden) => Err(refused("it may no longer see")),
            Err(_) => Err(refused("its gate no longer accepts")),
        }
    }

    /// The gate of this flock that an ended run came through, if it still has it.
    pub(crate) fn gate_of(&self, run: &RunRecord) -> Option<GateId> {
        self.plan.agents[self.services.agent_id(run.agent())?].gates.clone().nth(run.gate.into())
    }

    /// A run on inputs that a gate accepted before, if it still takes their types and may see them.
    pub(crate) fn start_again(
        &self,
        gate: GateId,
        inputs: Vec<AnyArtifact>,
        lineage: Arc<Lineage>,
    ) -> Result<Start<AnyArtifact>> {
        let (mut judged, mut tenant) = (Vec::new(), None);
        for input in inputs {
            let (input, gate_match) = self.judge_again(gate, &input, false)?;
            tenant = tenant.or(gate_match.tenant().cloned());
            judged.push((gate_match.slot, input));
        }
        judged.sort_by_key(|(slot, _)| *slot);
        let inputs = judged.into_iter().map(|(_, input)| input).collect();
        Ok(Start { gate, tenant, is_claimed: true, ..Start::new(self.plan.gates[gate].agent, inputs, lineage) })
    }
}
