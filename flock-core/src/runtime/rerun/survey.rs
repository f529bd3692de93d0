//! Goes through a stored cascade in the order in which it happened, and finds what a rerun makes anew.
//!
//! Staleness passes from an input to a run and on to its outputs, one by one. What a run has *read* is known only by
//! type or key, and a stale run may make other things the next time. So for reads it follows the wiring: all types that
//! could come of a stale run count as changed from then on.

use foldhash::{HashMap, HashSet};

use super::races::Races;
use super::sign_offs::SignOffs;
use super::{Index, Reusable, run_key};
use crate::agent::registered::RegisteredAgent;
use crate::data::reads::{Read, Reads};
use crate::data::record::RunRecord;
use crate::data::rerun::{Pause, PlannedPublish, RerunRequest};
use crate::spec::{GateSpec, Take};
use crate::{AnyArtifact, ArtifactId, FlockType, RunId, WorkflowError};

/// What a rerun does with each part of its original.
#[derive(Default)]
pub(crate) struct Findings {
    /// By [`run_key`], with `None` for a stale run.
    pub(super) runs: HashMap<RunId, Option<Reusable>>,
    pub(super) races: Races,
    pub(crate) publishes: Vec<PlannedPublish>,
    pub(crate) left_out: Vec<ArtifactId>,
    pub(crate) awaited_types: Vec<String>,
    /// The replaced artifacts that the rerun would not have, since they follow from something stale.
    pub(crate) needless_replacements: Vec<ArtifactId>,
}

/// Names of types.
pub(super) type Types<'a> = HashSet<&'a str>;

/// What may differ in the rerun, up to the moment that the survey has reached.
#[derive(Default)]
struct Changes<'a> {
    /// The types that are made anew or replaced, and all that could come of those.
    made_anew: Types<'a>,
    /// Those of `made_anew` that a publisher could have known of: as of the last run's end, or the last turn's start.
    answerable: Types<'a>,
    /// `made_anew`, with the types that the rerun may lack.
    readable: Types<'a>,
    /// `readable`, as the latest turn began.
    before_turn: Types<'a>,
    keys: HashSet<&'a str>,
    has_stale_run: bool,
}

struct Survey<'a> {
    index: &'a Index<'a>,
    request: &'a RerunRequest,
    replaced: HashSet<&'a ArtifactId>,
    /// Includes the replaced artifacts.
    stale: HashSet<&'a ArtifactId>,
    /// The replaced publishes since the last run's end or the last turn's start, which nobody has answered yet.
    just_replaced: HashSet<&'a ArtifactId>,
    changes: Changes<'a>,
    sign_offs: SignOffs<'a>,
    /// By type, the newest artifact that an agent has published so far.
    latest_outputs: HashMap<&'a str, &'a ArtifactId>,
    /// By the type that they met, the publishes that the rerun may lack. Each stands for those that it depends on.
    earlier_answers: HashMap<&'a str, Vec<&'a ArtifactId>>,
    /// How many publishes are left out that a run had used, and the types that those bring.
    awaited_sign_offs: usize,
    awaited_types: Types<'a>,
    /// The questions and unsure decisions that wait for a person.
    open_questions: HashSet<&'a ArtifactId>,
    /// The agents that have a record.
    have_run: HashSet<&'a str>,
    /// How many artifacts have been visited.
    visited: usize,
    /// What the next publish that is repeated must wait for.
    pause: Pause,
    findings: Findings,
}

pub(crate) fn survey<'a>(index: &'a Index<'a>, request: &'a RerunRequest) -> Findings {
    let mut survey = Survey {
        index,
        request,
        replaced: request.replacements.iter().map(|it| &it.artifact).collect(),
        stale: HashSet::default(),
        just_replaced: HashSet::default(),
        changes: Changes::default(),
        sign_offs: SignOffs::new(index),
        latest_outputs: HashMap::default(),
        earlier_answers: HashMap::default(),
        awaited_sign_offs: 0,
        awaited_types: Types::default(),
        open_questions: HashSet::default(),
        have_run: index.cascade.runs.iter().map(RunRecord::agent).collect(),
        visited: 0,
        pause: Pause::default(),
        findings: Findings { races: Races::of(index, request), ..Findings::default() },
    };
    let succeeded: HashSet<_> =
        index.cascade.runs.iter().filter(|run| run.failure.is_none()).map(|it| it.id()).collect();
    for run in &index.cascade.runs {
        survey.visit_artifacts_before(run);
        // An expiry leaves no artifact.
        for question in index.questions_of(run) {
            survey.open_questions.remove(question.id());
        }
        if run.failure.is_some() && succeeded.contains(&run.id()) {
            survey.visit_mended_failure(run);
        } else {
            survey.visit_run(run);
        }
    }
    while survey.visited < index.cascade.artifacts.len() {
        survey.visit_next_artifact();
    }
    let Survey { mut findings, stale, awaited_types, .. } = survey;
    findings.awaited_types = awaited_types.into_iter().map(str::to_owned).collect();
    findings.races.reopen(|winner| stale.contains(winner));
    findings
}

impl<'a> Survey<'a> {
    /// The store orders artifacts among themselves, and runs among themselves. A run's outputs place it among the
    /// artifacts. If it has none, its inputs and the clock do.
    fn visit_artifacts_before(&mut self, run: &RunRecord) {
        let index = self.index;
        let first_output = run.outputs().first().and_then(|id| index.position(id));
        let last_input = run.inputs().iter().filter_map(|id| index.position(id)).max();
        while let Some(next) = index.cascade.artifacts.get(self.visited) {
            let came_before = match first_output {
                Some(position) => self.visited < position,
                None => Some(self.visited) <= last_input || next.header().created_at < run.finished_at,
            };
            if !came_before {
                return;
            }
            self.visit_next_artifact();
        }
    }

    fn visit_next_artifact(&mut self) {
        let artifact = &self.index.cascade.artifacts[self.visited];
        self.visited += 1;
        if artifact.is_question() {
            self.open_questions.insert(artifact.id());
        } else if self.index.is_from_outside(artifact) {
            self.visit_publish(artifact);
        } else if !artifact.is_answer() {
            self.latest_outputs.insert(artifact.type_name(), artifact.id());
            self.open_questions.extend(self.index.is_left_to_person(artifact).then(|| artifact.id()));
        }
        if let Some(question) = artifact.parents().first().filter(|_| artifact.is_answer()) {
            self.open_questions.remove(question);
        }
        if !self.stale.contains(artifact.id()) {
            self.note_runs_without_record(artifact);
        }
    }

    fn visit_publish(&mut self, publish: &'a AnyArtifact) {
        let id = publish.id();
        if self.index.cascade.turns.contains(id) {
            self.pause.begins_turn = true;
            self.changes.before_turn.clone_from(&self.changes.readable);
            self.let_publishers_know();
        }
        let is_replaced = self.replaced.contains(id);
        let mut answers = publish.parents().to_vec();
        let mut meets = Vec::new();
        let mut may_meet_new = false;
        // Whoever gives the value of a publish means it for the rerun.
        if !is_replaced {
            let partners = self.sign_offs.partners_before(publish);
            answers.extend(partners.filter(|id| !self.just_replaced.contains(id)).cloned());
            meets = self.sign_offs.types_it_may_meet(publish);
            answers.extend(meets.iter().filter_map(|name| self.latest_outputs.get(name).copied().cloned()));
            let answerable = &self.changes.answerable;
            let mut reads = self.sign_offs.reads_for(publish).into_iter().flat_map(Reads::iter);
            may_meet_new = meets.iter().any(|name| answerable.contains(name))
                || reads.any(|read| self.has_changed(read, answerable));
            let partners = self.sign_offs.partners_before(publish).filter_map(|id| self.index.artifact(id));
            meets.extend(partners.map(AnyArtifact::type_name));
        }
        let meets = Types::from_iter(meets);
        // Without `reply_to` it takes the oldest partner, which is the right one only if the earlier ones are taken.
        let mut earlier = Vec::new();
        if publish.parents().is_empty() {
            earlier.extend(meets.iter().filter_map(|name| self.earlier_answers.remove(name)).flatten().cloned());
        }
        let is_left_out = may_meet_new || answers.iter().chain(&earlier).any(|id| self.stale.contains(id));

        // Another publish is sure to be there, unless it is the one that this replies to.
        answers.retain(|id| {
            publish.parents().contains(id) || self.index.artifact(id).is_some_and(|it| !self.index.is_from_outside(it))
        });
        answers.extend(earlier);
        if is_left_out || !answers.is_empty() {
            for name in meets {
                self.earlier_answers.entry(name).or_default().push(id);
            }
        }
        if is_left_out {
            self.leave_out(publish);
            return;
        }
        if is_replaced {
            self.stale.insert(id);
            self.just_replaced.insert(id);
            self.make_anew([publish.type_name()]);
        }
        let pause = (self.pause.begins_turn || !answers.is_empty()).then(|| self.take_pause(publish));
        self.findings.publishes.push(PlannedPublish { original: id.clone(), answers, pause });
    }

    fn take_pause(&mut self, publish: &AnyArtifact) -> Pause {
        // One sign-off does not wait for another.
        let is_sign_off = self.awaited_types.contains(publish.type_name()) && !self.replaced.contains(publish.id());
        Pause {
            open_questions: self.open_questions.len(),
            sign_offs: if is_sign_off { 0 } else { self.awaited_sign_offs },
            ..std::mem::take(&mut self.pause)
        }
    }

    fn leave_out(&mut self, publish: &'a AnyArtifact) {
        let id = publish.id();
        self.stale.insert(id);
        self.findings.left_out.push(id.clone());
        if !publish.is_answer() && !self.index.consumers_of(id).is_empty() {
            self.awaited_sign_offs += 1;
            self.awaited_types.extend(self.sign_offs.types_it_brings(publish));
        }
        if self.replaced.contains(id) {
            self.findings.needless_replacements.push(id.clone());
        }
        add_with_downstream(self.index, &mut self.changes.readable, [publish.type_name()]);
    }

    /// The rerun may have runs that the original lacks: of a new agent, or one that was cancelled or still waits.
    fn note_runs_without_record(&mut self, artifact: &'a AnyArtifact) {
        let index = self.index;
        let has_consumed = |id, agent: &str| index.consumers_of(id).iter().any(|run| run.agent() == agent);
        if artifact.is_question()
            && !artifact.parents().iter().any(|input| has_consumed(input, artifact.produced_by()))
            && let Some(agent) = index.services.agent(artifact.produced_by())
        {
            self.make_anew(made_types(agent));
        }
        for accepted in index.matches_of(artifact.id()) {
            let agent = index.agent_of(accepted.gate);
            let name = &**agent.name();
            let is_new = self.request.runs_anew(name) && !self.have_run.contains(name);
            let would_fire = fires_on_each_input(index.services.plan.gates[accepted.gate].spec)
                && index.services.plan.races_of(accepted.gate).is_empty();
            if is_new || (would_fire && !has_consumed(artifact.id(), name)) {
                self.make_anew(made_types(agent));
            }
        }
    }

    /// The rerun has the retry's outputs at once, and so never gets the error.
    fn visit_mended_failure(&mut self, run: &'a RunRecord) {
        self.stale.extend(run.outputs());
        self.findings
            .needless_replacements
            .extend(run.outputs().iter().filter(|id| self.replaced.contains(id)).cloned());
        add_with_downstream(self.index, &mut self.changes.readable, [WorkflowError::NAME]);
    }

    fn visit_run(&mut self, run: &'a RunRecord) {
        let index = self.index;
        let agent = index.services.agent(run.agent());
        let has_stale_input = run.inputs().iter().any(|input| self.stale.contains(input));
        let reusable = agent
            .filter(|agent| !has_stale_input && !self.must_run_anew(run, agent))
            .and_then(|agent| Reusable::of(run, agent, index));
        let replaced = Vec::from_iter(run.outputs().iter().filter(|id| self.replaced.contains(id)));
        let type_of = |id| index.artifact(id).map(AnyArtifact::type_name);
        if reusable.is_some() {
            self.stale.extend(&replaced);
            self.make_anew(Vec::from_iter(replaced.into_iter().filter_map(type_of)));
        } else {
            self.findings.needless_replacements.extend(replaced.into_iter().cloned());
            self.stale.extend(run.outputs());
            self.stale.extend(index.questions_of(run).iter().map(|question| question.id()));
            self.changes.keys.extend(run.metadata.iter().flat_map(|it| it.state.keys()).map(String::as_str));
            self.changes.has_stale_run = true;
            let mut types = Vec::from_iter(run.outputs().iter().filter_map(type_of));
            types.extend(agent.into_iter().flat_map(|agent| made_types(agent)));
            self.make_anew(types);
        }
        self.findings.runs.insert(run_key(run.agent(), run.inputs().to_vec()), reusable);

        let gate = index.matcher.gate_of(run).map(|gate| index.services.plan.gates[gate].spec);
        self.pause.follows_timer |= gate.is_some_and(has_timer);
        self.let_publishers_know();
    }

    fn must_run_anew(&self, run: &'a RunRecord, agent: &RegisteredAgent) -> bool {
        let is_stale = |id: &ArtifactId| self.stale.contains(id);
        self.request.runs_anew(run.agent())
            || run.failure.is_some()
            || answers_awaited_by(agent, run.inputs()).iter().any(is_stale)
            || self.findings.races.calls_for_rerun(run, self.index, is_stale)
            || reads_of(run, agent).any(|read| self.has_changed(read, &self.changes.readable))
    }

    /// `changed` has the types whose artifacts may differ by now.
    fn has_changed(&self, read: &Read, changed: &Types<'_>) -> bool {
        let Changes { before_turn, keys, has_stale_run, .. } = &self.changes;
        let is_among = |types: &Types<'_>, name: &Option<String>| match name {
            Some(name) => types.contains(name.as_str()),
            None => !types.is_empty(),
        };
        match read {
            Read::EarlierTurns(name) => is_among(before_turn, name),
            Read::Artifacts(name) => is_among(changed, name),
            Read::State(key) => keys.contains(key.as_str()),
            Read::Anything => *has_stale_run || !changed.is_empty(),
        }
    }

    fn make_anew(&mut self, types: impl IntoIterator<Item = &'a str>) {
        if add_with_downstream(self.index, &mut self.changes.made_anew, types) {
            self.changes.readable.extend(&self.changes.made_anew);
        }
    }

    fn let_publishers_know(&mut self) {
        self.just_replaced.clear();
        if self.changes.answerable.len() < self.changes.made_anew.len() {
            self.changes.answerable.clone_from(&self.changes.made_anew);
        }
    }
}

/// The ids of the decisions about these inputs that the agent's `when(..)`s test, with those of people's answers.
pub(crate) fn answers_awaited_by(agent: &RegisteredAgent, inputs: &[ArtifactId]) -> Vec<ArtifactId> {
    let questions = agent.declared.gates.iter().flat_map(|gate| gate.when).map(|when| when.question.name);
    let first = questions.flat_map(|question| inputs.iter().map(move |input| input.first_answer_id(question)));
    first.flat_map(|id| [id.persons_answer_id(), id]).collect()
}

/// Adds types, and all that the wiring lets come of them. Returns whether any was new.
fn add_with_downstream<'a>(index: &Index<'_>, types: &mut Types<'a>, more: impl IntoIterator<Item = &'a str>) -> bool {
    let mut new = Vec::from_iter(more.into_iter().filter(|name| types.insert(name)));
    let has_grown = !new.is_empty();
    while let Some(name) = new.pop() {
        let takes_it = |gate: &GateSpec| {
            gate.slots.iter().any(|slot| slot.info.name == name) || gate.when.iter().any(|it| it.question.name == name)
        };
        for agent in index.agents().filter(|agent| agent.declared.gates.iter().any(takes_it)) {
            new.extend(made_types(agent).into_iter().filter(|name| types.insert(name)));
        }
    }
    has_grown
}

fn made_types<'a>(agent: &RegisteredAgent) -> Vec<&'a str> {
    agent.declared.made_types().map(|info| info.name).collect()
}

pub(super) fn reads_of<'a>(run: &'a RunRecord, agent: &RegisteredAgent) -> impl Iterator<Item = &'a Read> {
    run.metadata.as_ref().filter(|_| has_ctx(agent)).into_iter().flat_map(|metadata| metadata.reads.iter())
}

/// Whether any code of a run gets a `Ctx`, without which it can read nothing.
fn has_ctx(agent: &RegisteredAgent) -> bool {
    agent.with_backup().any(|it| it.behavior.uses_engine() || it.behavior.picker.is_some() || !it.components.is_empty())
}

fn fires_on_each_input(gate: &GateSpec) -> bool {
    matches!(gate.slots, [only] if only.take == Take::Count(1)) && gate.semantic.is_none()
}

fn has_timer(gate: &GateSpec) -> bool {
    gate.deadline.is_some() || gate.batch.is_some_and(|batch| batch.timeout.is_some())
}
