//! Decides which gates accept an artifact. This runs the user's predicates, so it happens before the runtime's lock is
//! taken, and the board gets only the result: an `Arrival`, which is the artifact with its gate matches.
//!
//! | File | Job |
//! |---|---|
//! | `subscription` | Asks one gate about one artifact. A *subscription* is one slot of one gate |
//! | `decisions` | `when(..)`. A *subject* is the artifact that a question is about, and an *answer* is a `Decision` on it |
//! | `similarity` | `semantic_match`, which needs the embedder and so is a second, asynchronous step |
//! | `late` | Asks the store, in that second step, whether an artifact for a `maybe(..)` or a `first(..)` may be late |
//! | `stored` | Matches stored inputs again, for a restart or a retry |

mod decisions;
mod late;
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
use self::subscription::check_visibility;
pub(crate) use self::subscription::{Mismatch, Subscription};
use crate::agent::registered::RegisteredAgent;
use crate::agent::services::Services;
use crate::board::{Arrival, GateId, Plan, when};
use crate::data::lineage::WorkflowId;
use crate::data::types::TypeInfo;
use crate::store::Change;
use crate::{AnyArtifact, Visibility, Withheld};

/// Finds the gates that consume an artifact's type, and asks them about it.
pub(crate) struct Matcher {
    /// By the workflow and the hash of the type's name. An artifact reaches only the gates of its own workflow.
    by_type: HashMap<(WorkflowId, u64), TypeUses>,
    plan: Arc<Plan>,
    services: Arc<Services>,
    /// By `AgentId`.
    pub(super) agents: Vec<Arc<RegisteredAgent>>,
    subject_locks: SubjectLocks,
    /// Whether a change must go through [`finish_matching`](Self::finish_matching) before it is committed.
    pub(crate) has_second_step: bool,
}

/// What the agents of one workflow do with one type.
struct TypeUses {
    type_id: TypeId,
    subscriptions: Vec<Subscription>,
    /// The names of the questions that agents decide about this type.
    questions: Vec<&'static str>,
    /// If the type is a question, the agents whose `when(..)` waits for an answer to it.
    awaiting_agents: Vec<Arc<RegisteredAgent>>,
}

impl Matcher {
    /// Does the part of matching that must wait for the embedder or the store.
    pub(crate) async fn finish_matching(&self, mut changes: Vec<&mut Change>) {
        self.note_late_offers(&mut changes).await;
        self.score_similarity(changes).await;
    }

    /// Matches those of a change's artifacts with which calls begin. Questions trigger nothing.
    pub(crate) async fn match_inputs_of_calls(&self, change: &mut Change) {
        let is_input = |arrival: &Arrival<AnyArtifact>| !arrival.artifact.is_question();
        if !change.arrivals.iter().any(is_input) {
            return;
        }
        for arrival in change.arrivals.iter_mut().filter(|arrival| is_input(arrival)) {
            *arrival = self.arrival(arrival.artifact.clone(), false);
            change.withheld.extend(self.withheld_among(std::slice::from_ref(arrival)));
        }
        if self.has_second_step {
            self.finish_matching(vec![change]).await;
        }
    }

    pub(crate) fn new(agents: &[Arc<RegisteredAgent>], services: Arc<Services>) -> Self {
        let plan = services.plan.clone();
        let mut matcher = Self {
            by_type: HashMap::default(),
            plan: plan.clone(),
            services,
            agents: agents.to_vec(),
            subject_locks: SubjectLocks::new(agents),
            has_second_step: plan.expects_late_offers() || plan.gates.iter().any(|gate| gate.spec.semantic.is_some()),
        };
        for (agent, planned) in agents.iter().zip(&plan.agents) {
            // A type that nobody consumes is registered too, so that a name clash with it is found.
            for info in agent.declared.made_types() {
                matcher.register_type(agent, info);
            }
            for (gate_index, gate) in planned.gates.clone().take(agent.declared.gates.len()).enumerate() {
                matcher.register_gate(agent, gate, gate_index);
            }
        }
        matcher
    }

    /// `gate_index` is the gate's position among those of its agent.
    fn register_gate(&mut self, agent: &Arc<RegisteredAgent>, gate: GateId, gate_index: usize) {
        let spec = &agent.declared.gates[gate_index];
        // Only an agent that decides has a threshold. Its first input is the subject, and its outputs are the answers.
        if agent.declared.threshold.is_some() {
            let questions = &mut self.register_type(agent, spec.slots[0].info).questions;
            questions.extend(agent.declared.outputs.iter().map(|output| output.info.name));
            questions.sort_unstable();
            questions.dedup();
        }
        for when in spec.when {
            self.register_type(agent, when.question).awaiting_agents.push(agent.clone());
        }
        for (slot, slot_spec) in spec.slots.iter().enumerate() {
            let subscription = Subscription::new(agent, gate, gate_index, slot, self.plan.limits.is_isolated);
            self.register_type(agent, slot_spec.info).subscriptions.push(subscription);
        }
    }

    fn register_type(&mut self, agent: &RegisteredAgent, info: &TypeInfo) -> &mut TypeUses {
        self.by_type.entry((agent.workflow(), info.name_hash)).or_insert_with(|| TypeUses {
            type_id: info.type_id,
            subscriptions: Vec::new(),
            questions: Vec::new(),
            awaiting_agents: Vec::new(),
        })
    }

    /// Whether the outermost agents know another Rust type by this name.
    pub(crate) fn has_name_clash(&self, info: &TypeInfo) -> bool {
        self.by_type.get(&(WorkflowId::OUTERMOST, info.name_hash)).is_some_and(|uses| uses.type_id != info.type_id)
    }

    #[inline]
    fn uses_of(&self, artifact: &AnyArtifact) -> Option<&TypeUses> {
        self.by_type.get(&(artifact.header().lineage.workflow(), artifact.header().info.name_hash))
    }

    #[inline]
    pub(crate) fn subscriptions(&self, artifact: &AnyArtifact) -> &[Subscription] {
        self.subscriptions_in(artifact.header().lineage.workflow(), artifact.header().info)
    }

    #[inline]
    pub(crate) fn subscriptions_in(&self, workflow: WorkflowId, info: &TypeInfo) -> &[Subscription] {
        let uses = self.by_type.get(&(workflow, info.name_hash)).filter(|uses| uses.type_id == info.type_id);
        uses.map_or(&[], |uses| &uses.subscriptions)
    }

    pub(crate) fn questions_about(&self, subject: &AnyArtifact) -> &[&'static str] {
        self.uses_of(subject).map_or(&[], |uses| &uses.questions)
    }

    /// An artifact is withheld if it has consumers and none of them may see it. A gate whose wiring, such as
    /// `from(..)`, rules the artifact out does not count as a consumer.
    pub(crate) fn withheld(&self, artifact: &AnyArtifact) -> Option<Withheld> {
        if *artifact.visibility() == Visibility::Public {
            return None;
        }
        let uses = self.uses_of(artifact)?;
        let gates = uses.subscriptions.iter().filter(|gate| gate.check_wiring(artifact).is_ok());
        let consumers = gates.map(|gate| &gate.agent).chain(&uses.awaiting_agents);
        if consumers.clone().any(|agent| check_visibility(agent, artifact).is_ok()) {
            return None;
        }
        let names: BTreeSet<_> = consumers.map(|agent| agent.name().to_string()).collect();
        (!names.is_empty()).then(|| Withheld::new(artifact, names.into_iter().collect()))
    }

    #[inline]
    pub(crate) fn withheld_among(&self, arrivals: &[Arrival<AnyArtifact>]) -> Vec<Withheld> {
        let mut withheld = Vec::new();
        for Arrival { artifact, matches, .. } in arrivals {
            // An artifact without metadata is public.
            if matches.is_empty() && artifact.header().metadata.is_some() {
                withheld.extend(self.withheld(artifact));
            }
        }
        withheld
    }

    /// Matches a new artifact against the gates of its type. A `when` gate is asked later, once it is decided.
    pub(crate) fn arrival(&self, artifact: AnyArtifact, is_uncorrelated: bool) -> Arrival<AnyArtifact> {
        let mut matches = SmallVec::new();
        for subscription in self.subscriptions(&artifact) {
            if subscription.is_unconditional && artifact.header().metadata.is_none() {
                matches.push(subscription.unconditional_match());
            } else if when::is_matched_on_publish(subscription.spec)
                && let Ok(gate_match) = subscription.try_match(&artifact)
            {
                matches.push(gate_match);
            }
        }
        self.plan.set_publish_routes(&artifact, &mut matches);
        Arrival { embargo: artifact.visibility().embargo(), artifact, is_uncorrelated, matches }
    }
}
