//! Asks one gate about one artifact: visibility, wiring, predicates and the join key.

use std::any::TypeId;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::agent::registered::RegisteredAgent;
use crate::base::causes::panic_message;
use crate::board::when::{self, UnmetCondition};
use crate::board::{GateId, GateMatch, MatchOutcome};
use crate::data::topic;
use crate::spec::{GateSpec, Tenancy};
use crate::{AnyArtifact, WorkflowError};

/// One slot of one gate: its interest in one type.
pub(crate) struct Subscription {
    pub(crate) agent: Arc<RegisteredAgent>,
    pub(crate) spec: &'static GateSpec,
    pub(super) gate: GateId,
    slot: usize,
    /// The slot's predicates, as positions in the agent's `behavior.filters`.
    filters: Vec<usize>,
    /// The slot's join key, as a position in the agent's `behavior.keys`.
    join_key: Option<usize>,
    /// The fast path: every artifact without metadata matches, so nothing need be checked.
    pub(super) is_unconditional: bool,
}

/// Why a gate did not accept an artifact of its type.
pub(crate) enum Mismatch {
    /// The agent may not see the artifact.
    Hidden,
    /// A hand-off has chosen another agent, or none.
    HandedElsewhere,
    OwnOutput,
    /// The producer is not in `from(..)`.
    Producer,
    Tags,
    Topic,
    /// The source text of the predicate that is false.
    Filter(&'static str),
    When(UnmetCondition),
    /// A `semantic_match` has refused the artifact, and the similarity is not on record.
    Semantic,
    /// A `semantic_match` has refused the artifact with this similarity.
    Dissimilar {
        query: &'static str,
        similarity: f32,
        threshold: f32,
    },
}

impl Subscription {
    /// `gate_index` is the gate's position among those of its agent.
    pub(super) fn new(
        agent: &Arc<RegisteredAgent>,
        gate: GateId,
        gate_index: usize,
        slot: usize,
        is_isolated: bool,
    ) -> Self {
        let spec = &agent.declared.gates[gate_index];
        let mut filters = Vec::new();
        for (position, filter) in agent.behavior.filters.iter().enumerate() {
            if filter.gate == gate_index && filter.slot == slot {
                filters.push(position);
            }
        }
        let join_key = agent.behavior.keys.iter().position(|key| key.gate == gate_index && key.slot == slot);

        let info = spec.slots[slot].info;
        let may_be_own_output = info.type_id == TypeId::of::<WorkflowError>()
            || agent.declared.outputs.iter().any(|output| output.info.is(info));
        let gate_conditions = spec.from.len() + spec.tags.len() + spec.watch.len() + spec.when.len();
        let has_conditions = spec.slots[slot].filtered || join_key.is_some() || gate_conditions > 0;
        let is_unconditional = !may_be_own_output && !has_conditions && !is_isolated;
        Self { agent: agent.clone(), spec, gate, slot, filters, join_key, is_unconditional }
    }

    #[inline]
    pub(super) fn unconditional_match(&self) -> GateMatch {
        GateMatch::new(self.gate, self.slot, None, MatchOutcome::Accepted)
    }

    /// Checks everything but `when` and `semantic_match`. Visibility comes first, so that a predicate never sees what
    /// its agent may not.
    pub(super) fn try_match(&self, artifact: &AnyArtifact) -> Result<GateMatch, Mismatch> {
        let tenant = check_visibility(&self.agent, artifact)?;
        self.check_wiring(artifact)?;
        self.match_payload(artifact, tenant, &self.filters)
    }

    /// Checks everything but `semantic_match`. For `when`, an answer that the agent may not see does not count.
    pub(crate) fn match_with_answers(
        &self,
        subject: &AnyArtifact,
        answers: &[AnyArtifact],
    ) -> Result<GateMatch, Mismatch> {
        let viewer = self.agent.viewer(check_visibility(&self.agent, subject)?);
        when::check(self.spec, &viewer, answers).map_err(Mismatch::When)?;
        self.try_match(subject)
    }

    /// Matches a stored artifact that the gate has accepted before. Only its visibility and join key are checked.
    pub(super) fn rematch_accepted(&self, artifact: &AnyArtifact) -> Result<GateMatch, Mismatch> {
        let tenant = check_visibility(&self.agent, artifact)?;
        self.match_payload(artifact, tenant, &[])
    }

    /// Matches a stored artifact on which the gate has faulted before. The embedder is not asked again, so a slot with
    /// a `semantic_match` stays faulted: a restart must not turn the embedder's failure into a match.
    pub(super) fn rematch_faulted(&self, artifact: &AnyArtifact) -> Result<GateMatch, Mismatch> {
        let gate_match = self.try_match(artifact)?;
        let is_semantic = self.spec.semantic.is_some_and(|semantic| semantic.slot == self.slot);
        if !is_semantic || matches!(gate_match.outcome(), MatchOutcome::Faulted(_)) {
            return Ok(gate_match);
        }
        let outcome = MatchOutcome::Faulted("its `semantic_match` had no answer when it was asked".into());
        Ok(GateMatch::new(self.gate, self.slot, gate_match.tenant().cloned(), outcome))
    }

    /// Checks the conditions that need no payload.
    pub(super) fn check_wiring(&self, artifact: &AnyArtifact) -> Result<(), Mismatch> {
        let name = self.agent.local_name_of(self.agent.name());
        let producer = self.agent.local_name_of(artifact.produced_by());
        if artifact.hand_off().is_some_and(|hand_off| hand_off.to.as_deref() != Some(name)) {
            return Err(Mismatch::HandedElsewhere);
        }
        if self.agent.declared.prevent_self_trigger && producer == name {
            return Err(Mismatch::OwnOutput);
        }
        if !self.spec.from.is_empty() && !self.spec.from.contains(&producer) {
            return Err(Mismatch::Producer);
        }
        if !self.spec.tags.is_empty() && !artifact.tags().iter().any(|tag| self.spec.tags.contains(&tag.as_str())) {
            return Err(Mismatch::Tags);
        }
        let is_watched = |pattern: &&str| topic::matches(pattern, artifact.topic());
        if !self.spec.watch.is_empty() && !self.spec.watch.iter().any(is_watched) {
            return Err(Mismatch::Topic);
        }
        Ok(())
    }

    /// A panic in the user's code gives a faulted match, which the board turns into a failed run.
    fn match_payload(
        &self,
        artifact: &AnyArtifact,
        tenant: Option<&str>,
        filters: &[usize],
    ) -> Result<GateMatch, Mismatch> {
        let outcome = match catch_unwind(AssertUnwindSafe(|| self.run_filters_and_key(artifact, filters))) {
            Ok(outcome) => outcome?,
            Err(panic) => {
                let message = format!("its gate panicked on a {}: {}", artifact.type_name(), panic_message(&*panic));
                MatchOutcome::Faulted(message.into())
            }
        };
        Ok(GateMatch::new(self.gate, self.slot, tenant.map(Into::into), outcome))
    }

    fn run_filters_and_key(&self, artifact: &AnyArtifact, filters: &[usize]) -> Result<MatchOutcome, Mismatch> {
        let behavior = &self.agent.behavior;
        for &position in filters {
            let filter = &behavior.filters[position];
            if !(filter.passes)(artifact.payload()) {
                return Err(Mismatch::Filter(filter.source));
            }
        }
        let Some(position) = self.join_key else { return Ok(MatchOutcome::Accepted) };
        match (behavior.keys[position].extract)(artifact.payload()) {
            Ok(key) => Ok(MatchOutcome::Keyed(key)),
            Err(error) => {
                let message = format!("the join key of a {} cannot be used: {error}", artifact.type_name());
                Ok(MatchOutcome::Faulted(message.into()))
            }
        }
    }
}

/// Fails if the agent may not see the artifact. For a `per_tenant` agent, it gives the tenant that a run would serve.
pub(super) fn check_visibility<'a>(
    agent: &RegisteredAgent,
    artifact: &'a AnyArtifact,
) -> Result<Option<&'a str>, Mismatch> {
    let visibility = artifact.visibility();
    let principal = artifact.header().lineage.extras.principal.as_deref().map(String::as_str);
    let tenant = visibility.owner().or(principal).filter(|_| matches!(agent.spec().tenancy, Tenancy::Each));
    if visibility.admits(&agent.viewer(tenant)) { Ok(tenant) } else { Err(Mismatch::Hidden) }
}
