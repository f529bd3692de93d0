//! Brings a subject to the gates that wait for answers about it.
//!
//! A `when` gate holds nothing. The run that gives the last answer that it needs offers it the subject, in the same
//! commit. Only the first answer to a question about a subject counts, and its id follows from those two, so earlier
//! answers are found without a search.

use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

use crate::agent::registered::RegisteredAgent;
use crate::agent::run::Run;
use crate::board::Arrival;
use crate::runtime::{Mismatch, Runtime};
use crate::spec::WhenSpec;
use crate::store::{DecidedSubject, Query};
use crate::{AnyArtifact, ArtifactId, Ctx, Result};

/// So many subjects can be decided in one commit.
const TURNS: usize = 1024;

/// Runs that decide about one subject land one after the other. Otherwise each could miss the other's answer.
pub(crate) struct SubjectLocks(Vec<Arc<Mutex<()>>>);

impl SubjectLocks {
    pub(crate) fn new(agents: &[Arc<RegisteredAgent>]) -> Self {
        let decides = agents.iter().any(|agent| agent.declared.threshold.is_some());
        Self((0..if decides { TURNS } else { 0 }).map(|_| Arc::default()).collect())
    }
}

/// A deciding run's turn at its subject, and the answers that came before it.
pub(crate) struct SubjectLock {
    earlier: Vec<AnyArtifact>,
    guard: OwnedMutexGuard<()>,
}

impl SubjectLock {
    pub(crate) async fn take(runtime: &Runtime, subject: &AnyArtifact) -> Result<Self> {
        let guard = runtime.turns.0[subject.id().fingerprint() as usize % TURNS].clone().lock_owned().await;
        Ok(Self { earlier: runtime.answers_about(std::slice::from_ref(subject)).await?, guard })
    }

    /// The id of the first answer to a question, if that is still to be given.
    pub(crate) fn first_id(&self, question: &str, subject: &AnyArtifact) -> Option<ArtifactId> {
        Some(subject.id().of_answer(question)).filter(|id| self.earlier.iter().all(|earlier| earlier.id() != id))
    }

    pub(crate) fn decided_subject<'a>(
        self,
        runtime: &Runtime,
        run: &Run,
        outputs: impl Iterator<Item = &'a AnyArtifact>,
    ) -> Box<DecidedSubject> {
        let (Self { earlier: mut answers, guard }, subject) = (self, &run.inputs[0]);
        let known = answers.len();
        answers.extend(outputs.filter(|it| *it.id() == subject.id().of_answer(it.type_name())).cloned());
        let is_new = |when: &WhenSpec| answers[known..].iter().any(|new| new.type_name() == when.question.name);
        let gates = runtime.matcher.subscriptions(subject.header().info).iter();
        let opened = gates.filter(|gate| gate.spec.when.iter().any(is_new));
        let matches = opened.filter_map(|gate| gate.judge_decided(subject, &answers).ok()).collect();
        let arrival = Arrival { artifact: subject.clone(), plain: false, embargo: None, matches };
        Box::new(DecidedSubject { arrival, known, _guard: guard })
    }
}

impl WhenSpec {
    /// `answers` are about one subject.
    pub(super) fn check(&self, answers: &[&AnyArtifact]) -> Result<(), Mismatch> {
        let answer = answers.iter().find(|it| it.type_name() == self.question.name).and_then(|it| it.answer());
        let (question, answer) = answer.ok_or(Mismatch::Undecided(self.question.name))?;
        if (self.alternatives)().into_iter().any(|test| answer.meets(question, test)) {
            return Ok(());
        }
        Err(Mismatch::Decided { condition: self.source, answer: answer.describe(question) })
    }
}

impl Runtime {
    /// The first answer to each question that this flock asks about these artifacts.
    pub(crate) async fn answers_about(&self, subjects: &[AnyArtifact]) -> Result<Vec<AnyArtifact>> {
        let ids = subjects.iter().flat_map(|subject| {
            self.matcher.questions_about(subject.header().info).iter().map(|question| subject.id().of_answer(question))
        });
        let ids: Vec<_> = ids.collect();
        if ids.is_empty() {
            Ok(Vec::new())
        } else {
            self.store().artifacts(&Query::new().ids(ids).on_own_board()).await
        }
    }

    /// Those of them that some `when(..)` of this agent names.
    pub(crate) async fn answers_awaited_by(&self, agent: &str, subjects: &[AnyArtifact]) -> Result<Vec<AnyArtifact>> {
        let Some(agent) = self.agent(agent).filter(|agent| agent.declared.awaits_answers()) else {
            return Ok(Vec::new());
        };
        let mut answers = self.answers_about(subjects).await?;
        answers.retain(|answer| agent.declared.gates.iter().any(|gate| gate.awaits(answer)));
        Ok(answers)
    }
}

impl Runtime {
    /// Before anything can fail the run, so that its error inherits from them, and reading one takes no `await`.
    pub(crate) async fn load_answers(&self, ctx: &Ctx) -> Result<()> {
        let (mut answers, reader) = (self.answers_about(&ctx.run.inputs).await?, ctx.reader());
        answers.retain(|answer| reader.sees(answer.visibility()));
        // That the run fires at all tells it the answers that its gate has waited for.
        if !ctx.run.is_invoked() {
            let gate = self.plan.gates[ctx.run.gate].spec;
            answers.iter().filter(|answer| gate.awaits(answer)).for_each(|answer| ctx.note_seen(answer.visibility()));
        }
        _ = ctx.run.extras().answers.set(answers.into_iter().map(|it| (it.id().clone(), it)).collect());
        Ok(())
    }
}
