//! The inputs that gates lack and that only a publish can bring, as items that a person answers one by one.
//!
//! An answer is a reply to one of the inputs that wait. An item has the id that its answer will have, so the store
//! takes one answer, however many people give theirs at once.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};

use super::{Access, Submission};
use crate::board::{GateId, IncompleteGroup, MatchOutcome};
use crate::data::artifact::{EXTERNAL, Metadata};
use crate::data::lineage::WorkflowId;
use crate::data::types::{TypeInfo, Value};
use crate::flock::publish::{PublishRequest, publish_value};
use crate::spec::SlotSpec;
use crate::store::Query;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result, Visibility};

/// How many items are checked for an answer in one query.
const CHECKED_AT_ONCE: usize = 200;

/// An input from outside that one group of inputs waits for.
#[derive(Debug)]
pub struct MissingInput {
    /// The id that the answer will have.
    pub id: ArtifactId,
    /// The type of the answer.
    pub info: &'static TypeInfo,
    /// The input that the answer replies to.
    pub subject: AnyArtifact,
    /// The other inputs of its group that the caller may see.
    pub others: Vec<AnyArtifact>,
    /// The agents that wait.
    pub agents: Vec<String>,
    /// When a gate goes on without it.
    pub deadline: Option<SystemTime>,
    gates: Vec<GateId>,
}

impl MissingInput {
    /// Its place among the others: when it began to wait, in microseconds, and its id.
    pub fn position(&self) -> (i64, String) {
        (self.subject.header().created_at.unix_micros(), self.id.to_string())
    }
}

impl Access {
    /// The items whose subjects the caller may see, oldest first, from after this [`position`](MissingInput::position).
    pub async fn missing_inputs(
        &self,
        cascade: Option<&CorrelationId>,
        after: Option<(i64, String)>,
        limit: usize,
    ) -> Result<Vec<MissingInput>> {
        let mut candidates = Vec::from_iter(self.awaited_by_gates().await?.into_values());
        let is_of = |item: &MissingInput, cascade| {
            item.others.iter().chain([&item.subject]).any(|input| Self::is_within(input, cascade))
        };
        candidates.retain(|item| cascade.is_none_or(|cascade| is_of(item, cascade)));
        candidates.retain(|item| after.as_ref().is_none_or(|after| item.position() > *after));
        candidates.sort_by_cached_key(MissingInput::position);

        let (mut candidates, mut items) = (candidates.into_iter().peekable(), Vec::new());
        while items.len() < limit && candidates.peek().is_some() {
            let chunk = Vec::from_iter(candidates.by_ref().take(CHECKED_AT_ONCE));
            // A gate goes on waiting after an answer that its filter refuses, such as a denial.
            let answers = self
                .flock
                .query(Query::new().ids(chunk.iter().map(|item| &item.id)).on_own_board().without_values())
                .await?;
            let answered = HashSet::from_iter(answers.iter().map(AnyArtifact::id));
            items.extend(chunk.into_iter().filter(|item| !answered.contains(&item.id)));
        }
        items.truncate(limit);
        Ok(items)
    }

    /// The item of this id. The error says whether it has been answered, or is unknown to the caller.
    pub async fn missing_input(&self, id: ArtifactId) -> Result<MissingInput> {
        // In this order, since an answer is in the store before the gate lets go.
        let item = self.awaited_by_gates().await?.remove(&id);
        let answer = self.flock.query(Query::new().ids([&id]).on_own_board()).await?.pop();
        match (item, answer) {
            (Some(item), None) => Ok(item),
            (item, Some(answer)) if item.is_some() || self.sees(answer.visibility()) => {
                Err(Error::QuestionClosed { id, is_answered: true })
            }
            _ => Err(Error::UnknownQuestion(id)),
        }
    }

    /// Publishes JSON text as the answer to one item, as visible as its subject, and records `by` as who did.
    pub async fn supply_input(
        &self,
        id: ArtifactId,
        payload: &str,
        by: Option<&str>,
        is_authenticated: bool,
    ) -> Result<AnyArtifact> {
        let item = self.missing_input(id.clone()).await?;
        // A gate's `tags(..)` and `watch(..)` apply to each of its types, and the subject has passed them.
        let plan = &self.flock.runtime().plan;
        let is_asked_for =
            |tag: &&String| item.gates.iter().any(|&it| plan.gates[it].spec.tags.contains(&tag.as_str()));
        let is_watched = item.gates.iter().any(|&gate| !plan.gates[gate].spec.watch.is_empty());
        let submission = Submission {
            id: Some(id.clone()),
            reply_to: Some(item.subject.id().clone()),
            tags: item.subject.tags().iter().filter(is_asked_for).cloned().collect(),
            topic: item.subject.topic().filter(|_| is_watched).map(str::to_owned),
            is_authenticated,
            ..Submission::default()
        };
        let PublishRequest { value, mut options, .. } = self.publish_request(item.info, payload, submission).await?;
        let value = self.check_reaches_a_gate(&item, value, options.metadata.clone().into_inner())?;
        options.metadata.answered_by = by.map(str::to_owned);

        let outcome = publish_value(self.flock.runtime(), self.flock.caller(), value, Some(id.clone()), options).await;
        // To publish an id again gives the artifact that came first.
        let stored = self.redact_error(outcome).await?;
        let is_own = stored.answered_by() == by && self.has_payload(&stored, payload);
        if is_own { Ok(stored) } else { Err(Error::QuestionClosed { id, is_answered: true }) }
    }

    /// An answer that no agent takes, or that has another join key, would close its item and leave the gate stuck.
    fn check_reaches_a_gate(&self, item: &MissingInput, value: Value, metadata: Metadata) -> Result<Value> {
        let (runtime, name) = (self.flock.runtime(), item.info.name);
        value.validate()?;
        let visibility = Visibility::inherited_from([item.subject.visibility()], runtime.clock.now());
        let trial = self.flock.answer_artifact(&item.subject, value, Metadata { visibility, ..metadata });
        let matches = runtime.matcher.arrival(trial.clone(), false).matches;
        if matches.is_empty() {
            return Err(Error::Refused(format!("no agent would take this {name}, since its filters refuse it")));
        }
        for own in matches.iter().filter(|it| item.gates.contains(&it.gate)) {
            let (_, subjects) = runtime.matcher.match_stored(own.gate, &item.subject, false)?;
            if let (MatchOutcome::Keyed(key), MatchOutcome::Keyed(wanted)) = (own.outcome(), subjects.outcome())
                && key != wanted
            {
                let subject = item.subject.type_name();
                return Err(Error::Refused(format!("this {name} has another join key than the {subject} it answers")));
            }
        }
        Ok(trial.to_value())
    }

    /// By id. Gates that lack one type for one subject share an item, since one reply reaches them all.
    async fn awaited_by_gates(&self) -> Result<HashMap<ArtifactId, MissingInput>> {
        let (runtime, inputs) = (self.flock.runtime(), self.inputs());
        let agent_of = |gate: GateId| &runtime.agents[runtime.plan.gates[gate].agent];
        let is_outside = |slot: &SlotSpec| inputs.iter().any(|input| input.name == slot.info.name);
        let takes_publishes = |gate: GateId| {
            let spec = runtime.plan.gates[gate].spec;
            agent_of(gate).workflow() == WorkflowId::OUTERMOST
                && (spec.from.is_empty() || spec.from.contains(&EXTERNAL))
                && spec.slots.iter().any(is_outside)
        };
        let gates = Vec::from_iter((0..runtime.plan.gates.len()).filter(|&gate| takes_publishes(gate)));

        let mut stalls = BTreeMap::<_, Vec<_>>::new();
        for stall in runtime.driver().stalls_at(runtime, &gates).await? {
            let gate = stall.gate;
            stalls.entry(gate).or_default().push(stall.map(|it| runtime.matcher.match_stored(gate, &it, false).ok()));
        }
        let mut items = HashMap::default();
        for (gate, stalls) in stalls {
            let slots = runtime.plan.gates[gate].spec.slots;
            for group in runtime.plan.incomplete_groups(gate, stalls) {
                // A person should not decide before the agents' part is there.
                if !group.vacant_slots.iter().all(|&slot| is_outside(&slots[slot])) {
                    continue;
                }
                for item in group.vacant_slots.iter().filter_map(|&slot| self.item_for(&group, slots[slot].info)) {
                    let item = match items.entry(item.id.clone()) {
                        Entry::Occupied(known) => known.into_mut(),
                        Entry::Vacant(place) => place.insert(item),
                    };
                    let agent = agent_of(gate).name().to_string();
                    item.agents.extend((!item.agents.contains(&agent)).then_some(agent));
                    item.gates.push(gate);
                    item.deadline = item.deadline.into_iter().chain(group.deadline.map(Into::into)).min();
                }
            }
        }
        Ok(items)
    }

    /// `None` if the caller may not see the subject.
    fn item_for(&self, group: &IncompleteGroup, info: &'static TypeInfo) -> Option<MissingInput> {
        let held = &group.held;
        // The newest work of an agent says best which branch is meant, and stays the subject while answers come.
        let subject = held.iter().rfind(|it| it.produced_by() != EXTERNAL).or(held.first())?;
        let answers = held.iter().filter(|it| it.type_name() == info.name).count();
        let others =
            held.iter().chain(&group.collected).filter(|it| it.id() != subject.id() && self.sees(it.visibility()));
        self.sees(subject.visibility()).then(|| MissingInput {
            id: subject.id().missing_input_id(info.name, answers),
            info,
            subject: subject.clone(),
            others: others.cloned().collect(),
            agents: Vec::new(),
            deadline: None,
            gates: Vec::new(),
        })
    }
}
