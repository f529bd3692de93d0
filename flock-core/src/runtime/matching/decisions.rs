//! Reads the answers about a subject for the rules in `board::when`, and keeps deciding runs from racing.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use super::Matcher;
use crate::agent::registered::RegisteredAgent;
use crate::board::Arrival;
use crate::board::when::Decisions;
use crate::store::{DecidedSubject, Query};
use crate::{AnyArtifact, Ctx, Result};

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
        let gates = self.subscriptions(subject.header().info).iter().filter(|gate| decisions.is_new_to(gate.spec));
        let matches = gates.filter_map(|gate| gate.match_with_answers(subject, decisions.answers()).ok()).collect();
        let arrival = Arrival { artifact: subject.clone(), is_uncorrelated: false, embargo: None, matches };
        Box::new(DecidedSubject { arrival, earlier_answers: decisions.earlier_count(), _guard: guard })
    }

    /// The first answer to each question that this flock asks about these artifacts.
    pub(crate) async fn answers_about(&self, subjects: &[AnyArtifact]) -> Result<Vec<AnyArtifact>> {
        let mut ids = Vec::new();
        for subject in subjects {
            let questions = self.questions_about(subject.header().info);
            ids.extend(questions.iter().map(|question| subject.id().first_answer_id(question)));
        }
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
        _ = ctx.run.extras().answers.set(answers.into_iter().map(|answer| (answer.id().clone(), answer)).collect());
        Ok(())
    }
}
