//! Decides which gates accept an artifact. This runs the user's predicates, so it happens before the board.

mod decisions;
mod similarity;
mod stored;
mod subscription;

use std::any::TypeId;
use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use smallvec::SmallVec;

pub(crate) use self::decisions::SubjectLock;
use self::decisions::SubjectLocks;
pub(crate) use self::similarity::check_similarity;
use self::subscription::tenant_for;
pub(crate) use self::subscription::{Mismatch, Subscription};
use crate::agent::registered::RegisteredAgent;
use crate::agent::services::Services;
use crate::board::{Arrival, GateMatch, MatchOutcome, Plan, when};
use crate::data::types::TypeInfo;
use crate::{AnyArtifact, Visibility, Withheld, WorkflowError};

/// The gates that consume each type, by the hash of its name.
pub(crate) struct Matcher {
    by_type: HashMap<u64, Route>,
    plan: Arc<Plan>,
    services: Arc<Services>,
    agents: Vec<Arc<RegisteredAgent>>,
    subject_locks: SubjectLocks,
    /// Whether some gate has a `semantic_match`.
    pub(crate) has_semantic_match: bool,
}

struct Route {
    type_id: TypeId,
    subscriptions: Vec<Subscription>,
    /// What some agent decides about this type.
    questions: Vec<&'static str>,
    /// If it is a question, the agents whose `when(..)` waits for an answer.
    awaiting: Vec<Arc<RegisteredAgent>>,
}

impl Matcher {
    pub(crate) fn new(agents: &[Arc<RegisteredAgent>], services: Arc<Services>) -> Self {
        let plan = services.plan.clone();
        let mut matcher = Self {
            by_type: HashMap::default(),
            plan: plan.clone(),
            services,
            agents: agents.to_vec(),
            subject_locks: SubjectLocks::new(agents),
            has_semantic_match: plan.gates.iter().any(|gate| gate.spec.semantic.is_some()),
        };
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
            } else if when::is_asked_on_publish(subscription.spec)
                && let Ok(gate_match) = subscription.judge(&artifact)
            {
                matches.push(gate_match);
            }
        }
        self.plan.note_lone_matches(&artifact, &mut matches);
        Arrival { embargo: artifact.visibility().embargo(), artifact, plain, matches }
    }
}
