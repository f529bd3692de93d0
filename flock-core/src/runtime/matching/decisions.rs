//! Reads the answers about a subject for the rules in `board::when`, and keeps deciding runs from racing.

use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::{Mutex, OwnedMutexGuard};

use super::Matcher;
use crate::agent::registered::RegisteredAgent;
use crate::board::when::Decisions;
use crate::board::{Arrival, GateMatch};
use crate::store::durable::journal::OpenQuestion;
use crate::store::{DecidedSubject, Query};
use crate::{AnyArtifact, ArtifactId, Ctx, Result};

/// Subjects share this many locks, which is also the most that can be decided in one commit.
const STRIPES: usize = 1024;

/// Runs that decide about one subject commit one after the other. Otherwise each could miss the other's answer.
pub(super) struct SubjectLocks(Vec<Arc<Mutex<()>>>);

impl SubjectLocks {
    pub(super) fn new(agents: &[Arc<RegisteredAgent>]) -> Self {
        let some_agent_decides = agents.iter().any(|agent| agent.declared.threshold.is_some());
        let stripes = if some_agent_decides { STRIPES } else { 0 };
        Self((0..stripes).map(|_| Arc::default()).collect())
    }

    fn stripe_of(&self, subject: &AnyArtifact) -> Arc<Mutex<()>> {
        self.0[subject.id().fingerprint() as usize % STRIPES].clone()
    }
}

/// A deciding run's lock on its subject, and the answers that were committed before it got the lock.
pub(crate) struct SubjectLock {
    pub(crate) decisions: Decisions,
    guard: OwnedMutexGuard<()>,
}

impl Matcher {
    pub(crate) async fn lock_subject(&self, subject: &AnyArtifact) -> Result<SubjectLock> {
        let guard = self.subject_locks.stripe_of(subject).lock_owned().await;
        let earlier = self.answers_about(std::slice::from_ref(subject)).await?;
        Ok(SubjectLock { decisions: Decisions::new(subject, earlier), guard })
    }

    /// Matches a subject at the gates that the answers among a run's `outputs` have opened. The result keeps the lock.
    pub(crate) fn decided_subject<'a>(
        &self,
        SubjectLock { mut decisions, guard }: SubjectLock,
        subject: &AnyArtifact,
        outputs: impl Iterator<Item = &'a AnyArtifact>,
    ) -> Box<DecidedSubject> {
        decisions.add(outputs);
        let all_gates = self.subscriptions(subject);
        let gates = all_gates.iter().filter(|gate| decisions.is_new_to(gate.spec));
        let matches = gates.filter_map(|gate| gate.match_with_answers(subject, decisions.answers()).ok()).collect();
        let earlier_answers = decisions.earlier_count();
        // A person's answer can only route the subject, so nobody is asked if no gate would hear of it.
        let is_routed_on = |answer: &AnyArtifact| all_gates.iter().any(|gate| gate.spec.tests_answer(answer));
        let unsure = decisions.answers()[earlier_answers..].iter().filter(|it| it.is_unsure() && is_routed_on(it));
        let unsure = unsure.map(|decision| Arc::new(OpenQuestion::of_unsure(decision, subject))).collect();
        Box::new(DecidedSubject { arrival: arrival_of(subject, matches), earlier_answers, unsure, _guard: guard })
    }

    /// Matches a subject at the gates that a person's `answer` opens, and that the unsure one has not opened already.
    pub(crate) async fn decided_by_person(
        &self,
        subject: &AnyArtifact,
        answer: &AnyArtifact,
    ) -> Result<Box<DecidedSubject>> {
        let SubjectLock { decisions, guard } = self.lock_subject(subject).await?;
        let before = decisions.answers();
        let after = [std::slice::from_ref(answer), before].concat();
        let gates = self.subscriptions(subject).iter().filter(|gate| gate.spec.tests_answer(answer));
        let closed_gates = gates.filter(|gate| gate.match_with_answers(subject, before).is_err());
        let matches = closed_gates.filter_map(|gate| gate.match_with_answers(subject, &after).ok()).collect();
        let arrival = arrival_of(subject, matches);
        Ok(Box::new(DecidedSubject { arrival, earlier_answers: before.len(), unsure: Vec::new(), _guard: guard }))
    }

    /// The first answer to each question that this flock asks about these artifacts. Ahead of those come the answers
    /// with which people have replaced unsure ones, so that a search by question finds the one that counts.
    pub(crate) async fn answers_about(&self, subjects: &[AnyArtifact]) -> Result<Vec<AnyArtifact>> {
        let mut ids = Vec::new();
        for subject in subjects {
            let questions = self.questions_about(subject);
            ids.extend(questions.iter().map(|question| subject.id().first_answer_id(question)));
        }
        let first = self.with_ids(ids).await?;
        let unsure = first.iter().filter(|answer| answer.is_unsure());
        let mut answers = self.with_ids(unsure.map(|answer| answer.id().persons_answer_id()).collect()).await?;
        answers.extend(first);
        Ok(answers)
    }

    async fn with_ids(&self, ids: Vec<ArtifactId>) -> Result<Vec<AnyArtifact>> {
        if ids.is_empty() {
            return Ok(Vec::new());
        }
        self.services.store().artifacts(&Query::new().ids(ids).on_own_board()).await
    }

    /// The first answers about these artifacts, to the questions that some `when(..)` of this agent names.
    pub(crate) async fn answers_awaited_by(&self, agent: &str, subjects: &[AnyArtifact]) -> Result<Vec<AnyArtifact>> {
        let Some(agent) = self.services.agent(agent).filter(|agent| agent.declared.has_when_conditions()) else {
            return Ok(Vec::new());
        };
        let mut answers = self.answers_about(subjects).await?;
        answers.retain(|answer| agent.declared.gates.iter().any(|gate| gate.tests_answer(answer)));
        Ok(answers)
    }

    /// Puts the visible answers about a run's inputs into the run, so that the agent reads them without an `await`.
    ///
    /// Call it before anything can fail the run, so that the error inherits the visibility of the answers.
    pub(crate) async fn load_answers(&self, ctx: &Ctx) -> Result<()> {
        let mut answers = self.answers_about(&ctx.run.inputs).await?;
        let reader = ctx.reader();
        answers.retain(|answer| reader.sees(answer.visibility()));
        // The mere start of the run gives away the answers that its gate has waited for, so they count as read.
        if !ctx.run.is_invoked() {
            let gate = self.plan.gates[ctx.run.gate].spec;
            for answer in answers.iter().filter(|answer| gate.tests_answer(answer)) {
                ctx.note_seen(answer.visibility());
            }
        }
        let mut by_id: HashMap<_, _> = answers.into_iter().map(|answer| (answer.id().clone(), answer)).collect();
        for subject in &ctx.run.inputs {
            self.apply_replacements(ctx, subject, &mut by_id);
        }
        _ = ctx.run.extras().answers.set(by_id);
        Ok(())
    }

    /// Puts people's answers under the ids of the unsure ones, unless the run has started on an unsure one.
    fn apply_replacements(&self, ctx: &Ctx, subject: &AnyArtifact, by_id: &mut HashMap<ArtifactId, AnyArtifact>) {
        let questions = self.questions_about(subject).iter();
        let first: Vec<_> = questions.filter_map(|it| by_id.get(&subject.id().first_answer_id(it)).cloned()).collect();
        for unsure in first.iter().filter(|answer| answer.is_unsure()) {
            let Some(replacement) = by_id.remove(&unsure.id().persons_answer_id()) else { continue };
            let has_opened_gate = !ctx.run.is_invoked() && {
                let gate = self.plan.gates[ctx.run.gate].spec;
                let mut conditions = gate.when.iter().filter(|when| when.question.name == unsure.type_name());
                gate.tests_answer(unsure) && conditions.all(|when| unsure.meets_any((when.alternatives)()))
            };
            if !has_opened_gate {
                by_id.insert(unsure.id().clone(), replacement);
            }
        }
    }
}

fn arrival_of(subject: &AnyArtifact, matches: Vec<GateMatch>) -> Arrival<AnyArtifact> {
    Arrival { artifact: subject.clone(), is_uncorrelated: false, embargo: None, matches: matches.into() }
}
