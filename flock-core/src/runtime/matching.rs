//! Decides which gates accept an artifact. This runs the user's predicates, so it happens before the board.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::agent::registered::RegisteredAgent;
use crate::base::causes::panic_message;
use crate::board::{Arrival, GateId, GateMatch, MatchOutcome, Plan};
use crate::data::topic;
use crate::data::types::TypeInfo;
use crate::spec::{GateSpec, Tenancy};
use crate::{AnyArtifact, Error, Visibility, Withheld, WorkflowError};

/// The gates that consume each type, by the hash of its name.
pub(crate) struct Matcher {
    by_type: HashMap<u64, Route>,
    plan: Arc<Plan>,
}

struct Route {
    type_id: TypeId,
    subscriptions: Vec<Subscription>,
    /// What some agent decides about this type.
    questions: Vec<&'static str>,
    /// If it is a question, the agents whose `when(..)` waits for an answer.
    awaiting: Vec<Arc<RegisteredAgent>>,
}

/// One type of one gate.
pub(crate) struct Subscription {
    pub(crate) agent: Arc<RegisteredAgent>,
    pub(crate) spec: &'static GateSpec,
    gate: GateId,
    slot: usize,
    /// Positions in the agent's behavior.
    filters: Vec<usize>,
    key: Option<usize>,
    /// Nothing is asked of an artifact that has no metadata.
    takes_all: bool,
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
    Undecided(&'static str),
    Decided {
        condition: &'static str,
        answer: String,
    },
    /// By a similarity that is not on record.
    Meaning,
    Dissimilar {
        query: &'static str,
        similarity: f32,
        threshold: f32,
    },
}

impl Matcher {
    pub(crate) fn new(agents: &[Arc<RegisteredAgent>], plan: Arc<Plan>) -> Self {
        let mut matcher = Self { by_type: HashMap::default(), plan: plan.clone() };
        for (agent, planned) in agents.iter().zip(&plan.agents) {
            let (declared, behavior) = (agent.declared, &agent.behavior);
            declared.outputs.iter().for_each(|output| _ = matcher.of(output.info));
            for ((nth, spec), gate) in declared.gates.iter().enumerate().zip(planned.gates.clone()) {
                if declared.threshold.is_some() {
                    let known = &mut matcher.of(spec.slots[0].info).questions;
                    known.extend(declared.outputs.iter().map(|output| output.info.name));
                    known.sort_unstable();
                    known.dedup();
                }
                spec.when.iter().for_each(|when| matcher.of(when.question).awaiting.push(agent.clone()));
                for (slot, info) in spec.slots.iter().map(|slot| slot.info).enumerate() {
                    let filters =
                        behavior.filters.iter().enumerate().filter(|(_, it)| (it.gate, it.slot) == (nth, slot));
                    let filters = filters.map(|(position, _)| position).collect();
                    let key = behavior.keys.iter().position(|it| (it.gate, it.slot) == (nth, slot));
                    let own = info.type_id == TypeId::of::<WorkflowError>()
                        || declared.outputs.iter().any(|output| output.info.is(info));
                    let conditions = spec.from.len() + spec.tags.len() + spec.watch.len() + spec.when.len();
                    let asks = spec.slots[slot].filtered || key.is_some() || conditions > 0;
                    matcher.of(info).subscriptions.push(Subscription {
                        takes_all: !own && !asks && !plan.limits.is_isolated,
                        agent: agent.clone(),
                        spec,
                        gate,
                        slot,
                        filters,
                        key,
                    });
                }
            }
        }
        matcher
    }

    fn of(&mut self, info: &TypeInfo) -> &mut Route {
        let unused =
            || Route { type_id: info.type_id, subscriptions: Vec::new(), questions: Vec::new(), awaiting: Vec::new() };
        self.by_type.entry(info.name_hash).or_insert_with(unused)
    }

    /// Whether the agents know another Rust type by this name.
    pub(crate) fn has_namesake(&self, info: &TypeInfo) -> bool {
        self.by_type.get(&info.name_hash).is_some_and(|route| route.type_id != info.type_id)
    }

    pub(crate) fn subscriptions(&self, info: &TypeInfo) -> &[Subscription] {
        let route = self.by_type.get(&info.name_hash).filter(|route| route.type_id == info.type_id);
        route.map_or(&[], |route| &route.subscriptions)
    }

    pub(crate) fn questions_about(&self, info: &TypeInfo) -> &[&'static str] {
        self.by_type.get(&info.name_hash).map_or(&[], |route| &route.questions)
    }

    /// `None` unless it has consumers, and none of them may see it. A gate that its wiring keeps it from is no consumer.
    pub(crate) fn withheld(&self, artifact: &AnyArtifact) -> Option<Withheld> {
        if *artifact.visibility() == Visibility::Public {
            return None;
        }
        let route = self.by_type.get(&artifact.header().info.name_hash)?;
        let gates = route.subscriptions.iter().filter(|gate| gate.check_wiring(artifact).is_ok());
        let consumers = gates.map(|gate| &gate.agent).chain(&route.awaiting);
        if consumers.clone().any(|agent| tenant_for(agent, artifact).is_ok()) {
            return None;
        }
        let names: BTreeSet<_> = consumers.map(|agent| agent.name().to_string()).collect();
        (!names.is_empty()).then(|| Withheld::new(artifact, names.into_iter().collect()))
    }

    /// The gate match of a gate on a stored artifact that it once accepted. Its filters are asked only if they gave no
    /// answer then. Its visibility and key are as the agent is now.
    pub(crate) fn judge_again(
        &self,
        plan: &Plan,
        gate: GateId,
        artifact: &AnyArtifact,
        faulted: bool,
    ) -> crate::Result<(AnyArtifact, GateMatch)> {
        let refused = |why: &str| Error::Incompatible(format!("{why} this {}", artifact.type_name()));
        let slot = plan.gates[gate].spec.slots.iter().find(|slot| slot.info.name == artifact.type_name());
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

    /// Those of the arrivals that are withheld.
    #[inline]
    pub(crate) fn withheld_among(&self, arrivals: &[Arrival<AnyArtifact>]) -> Vec<Withheld> {
        let mut withheld = Vec::new();
        for Arrival { artifact, matches, .. } in arrivals {
            if matches.is_empty() && artifact.header().metadata.is_some() {
                withheld.extend(self.withheld(artifact));
            }
        }
        withheld
    }

    pub(crate) fn arrival(&self, artifact: AnyArtifact, plain: bool) -> Arrival<AnyArtifact> {
        let mut matches = SmallVec::new();
        for subscription in self.subscriptions(artifact.header().info) {
            if subscription.takes_all && artifact.header().metadata.is_none() {
                matches.push(GateMatch::new(subscription.gate, subscription.slot, None, MatchOutcome::Accepted));
            } else if subscription.spec.when.is_empty()
                && let Ok(gate_match) = subscription.judge(&artifact)
            {
                matches.push(gate_match);
            }
        }
        self.plan.note_lone_matches(&artifact, &mut matches);
        Arrival { embargo: artifact.visibility().embargo(), artifact: artifact, plain, matches }
    }
}

/// The tenant that a `per_tenant` agent would serve, if the agent may see the artifact.
fn tenant_for<'a>(agent: &RegisteredAgent, artifact: &'a AnyArtifact) -> Result<Option<&'a str>, Mismatch> {
    let (agent, visibility) = (agent.spec(), artifact.visibility());
    let tenant = visibility.owner().or(artifact.header().lineage.principal.as_deref().map(String::as_str));
    let tenant = tenant.filter(|_| matches!(agent.tenancy, Tenancy::Each));
    if visibility.admits(&agent.viewer(tenant)) { Ok(tenant) } else { Err(Mismatch::Hidden) }
}

impl Subscription {
    /// A failure of the embedder must not turn into a match by way of a restart.
    fn unmeasured(&self, gate_match: GateMatch) -> GateMatch {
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
        let visible: Vec<_> = answers.iter().filter(|answer| answer.visibility().admits(&viewer)).collect();
        self.spec.when.iter().try_for_each(|when| when.check(&visible))?;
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
    fn check_wiring(&self, artifact: &AnyArtifact) -> Result<(), Mismatch> {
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

    fn gate_match(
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
