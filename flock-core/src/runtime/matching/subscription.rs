//! Asks one gate about one artifact: visibility, wiring, predicates and the join key.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use crate::AnyArtifact;
use crate::agent::registered::RegisteredAgent;
use crate::base::causes::panic_message;
use crate::board::when::{self, UnmetCondition};
use crate::board::{GateId, GateMatch, MatchOutcome};
use crate::data::topic;
use crate::spec::{GateSpec, Tenancy};

/// One type of one gate.
pub(crate) struct Subscription {
    pub(crate) agent: Arc<RegisteredAgent>,
    pub(crate) spec: &'static GateSpec,
    pub(super) gate: GateId,
    pub(super) slot: usize,
    /// Positions in the agent's behavior.
    pub(super) filters: Vec<usize>,
    pub(super) key: Option<usize>,
    /// Nothing is asked of an artifact that has no metadata.
    pub(super) takes_all: bool,
}

/// Why a gate did not accept an artifact of its type.
pub(crate) enum Mismatch {
    Hidden,
    HandedElsewhere,
    OwnOutput,
    Producer,
    Tags,
    Topic,
    Filter(&'static str),
    When(UnmetCondition),
    /// By a similarity that is not on record.
    Meaning,
    Dissimilar {
        query: &'static str,
        similarity: f32,
        threshold: f32,
    },
}

impl Subscription {
    /// A failure of the embedder must not turn into a match by way of a restart.
    pub(super) fn unmeasured(&self, gate_match: GateMatch) -> GateMatch {
        if self.spec.semantic.is_none_or(|it| it.slot != self.slot)
            || matches!(gate_match.outcome(), MatchOutcome::Faulted(_))
        {
            return gate_match;
        }
        let outcome = MatchOutcome::Faulted("its `semantic_match` had no answer when it was asked".into());
        GateMatch::new(self.gate, self.slot, gate_match.tenant().cloned(), outcome)
    }

    /// Like [`judge`](Self::judge), with the gate's `when`. An answer that the agent may not see is none.
    pub(crate) fn judge_decided(&self, subject: &AnyArtifact, answers: &[AnyArtifact]) -> Result<GateMatch, Mismatch> {
        let viewer = self.agent.spec().viewer(tenant_for(&self.agent, subject)?);
        when::check(self.spec, &viewer, answers).map_err(Mismatch::When)?;
        self.judge(subject)
    }

    /// All but `when` and `semantic_match`. Visibility comes first, so that a predicate never sees what its agent may
    /// not.
    pub(crate) fn judge(&self, artifact: &AnyArtifact) -> Result<GateMatch, Mismatch> {
        let tenant = tenant_for(&self.agent, artifact)?;
        self.check_wiring(artifact)?;
        self.gate_match(artifact, tenant, &self.filters)
    }

    /// The conditions that need no payload.
    pub(super) fn check_wiring(&self, artifact: &AnyArtifact) -> Result<(), Mismatch> {
        let (agent, producer) = (self.agent.spec(), artifact.produced_by());
        if artifact.handed().is_some_and(|handed| handed.to.as_deref() != Some(agent.name)) {
            return Err(Mismatch::HandedElsewhere);
        }
        if agent.prevent_self_trigger && producer == agent.name {
            return Err(Mismatch::OwnOutput);
        }
        if !self.spec.from.is_empty() && !self.spec.from.contains(&producer) {
            return Err(Mismatch::Producer);
        }
        if !self.spec.tags.is_empty() && !artifact.tags().iter().any(|tag| self.spec.tags.contains(&tag.as_str())) {
            return Err(Mismatch::Tags);
        }
        if !self.spec.watch.is_empty() && !self.spec.watch.iter().any(|it| topic::matches(it, artifact.topic())) {
            return Err(Mismatch::Topic);
        }
        Ok(())
    }

    pub(super) fn gate_match(
        &self,
        artifact: &AnyArtifact,
        tenant: Option<&str>,
        filters: &[usize],
    ) -> Result<GateMatch, Mismatch> {
        let outcome =
            catch_unwind(AssertUnwindSafe(|| self.ask_user_code(artifact, filters))).unwrap_or_else(|panic| {
                let message = format!("its gate panicked on a {}: {}", artifact.type_name(), panic_message(&*panic));
                Ok(MatchOutcome::Faulted(message.into()))
            })?;
        Ok(GateMatch::new(self.gate, self.slot, tenant.map(Into::into), outcome))
    }

    fn ask_user_code(&self, artifact: &AnyArtifact, filters: &[usize]) -> Result<MatchOutcome, Mismatch> {
        let behavior = &self.agent.behavior;
        let mut filters = filters.iter().map(|&position| &behavior.filters[position]);
        if let Some(failed) = filters.find(|filter| !(filter.passes)(artifact.payload())) {
            return Err(Mismatch::Filter(failed.source));
        }
        Ok(match self.key.map(|position| (behavior.keys[position].of)(artifact.payload())) {
            None => MatchOutcome::Accepted,
            Some(Ok(key)) => MatchOutcome::Keyed(key),
            Some(Err(error)) => MatchOutcome::Faulted(
                format!("the join key of a {} cannot be used: {error}", artifact.type_name()).into(),
            ),
        })
    }
}

/// The tenant that a `per_tenant` agent would serve, if the agent may see the artifact.
pub(super) fn tenant_for<'a>(agent: &RegisteredAgent, artifact: &'a AnyArtifact) -> Result<Option<&'a str>, Mismatch> {
    let (agent, visibility) = (agent.spec(), artifact.visibility());
    let tenant = visibility.owner().or(artifact.header().lineage.principal.as_deref().map(String::as_str));
    let tenant = tenant.filter(|_| matches!(agent.tenancy, Tenancy::Each));
    if visibility.admits(&agent.viewer(tenant)) { Ok(tenant) } else { Err(Mismatch::Hidden) }
}
