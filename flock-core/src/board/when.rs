//! The rules of `when(..)`: which answers count, and which gates they open.
//!
//! A `when` gate holds nothing. The run that gives the last answer that it needs passes it the subject, in the same
//! commit. Only the first answer to a question about a subject counts, and its id follows from those two, so a driver
//! finds the earlier answers without a search. If that answer is unsure, a person's can replace it, once.

use crate::data::visibility::Viewer;
use crate::spec::GateSpec;
use crate::{AnyArtifact, ArtifactId};

/// Why the `when(..)` of a gate does not hold.
pub(crate) enum UnmetCondition {
    Undecided { question: &'static str },
    DecidedOtherwise { condition: &'static str, answer: String },
}

/// The answers that count about one subject, as a run adds its own to them.
pub(crate) struct Decisions {
    subject: ArtifactId,
    /// The earlier answers, and then those of the run.
    answers: Vec<AnyArtifact>,
    /// How many of `answers` were there before the run.
    earlier: usize,
}

impl Decisions {
    pub(crate) fn new(subject: &AnyArtifact, earlier: Vec<AnyArtifact>) -> Self {
        Self { subject: subject.id().clone(), earlier: earlier.len(), answers: earlier }
    }

    pub(crate) fn answers(&self) -> &[AnyArtifact] {
        &self.answers
    }

    /// How many answers there were before the run.
    pub(crate) fn earlier_count(&self) -> usize {
        self.earlier
    }

    /// The id that makes an answer to `question` count. `None` if an earlier answer already has that id.
    pub(crate) fn id_of_first_answer(&self, question: &str) -> Option<ArtifactId> {
        let id = self.subject.first_answer_id(question);
        self.answers[..self.earlier].iter().all(|answer| *answer.id() != id).then_some(id)
    }

    /// Adds those of the run's outputs that count.
    pub(crate) fn add<'a>(&mut self, outputs: impl Iterator<Item = &'a AnyArtifact>) {
        let counts = |output: &&AnyArtifact| *output.id() == self.subject.first_answer_id(output.type_name());
        self.answers.extend(outputs.filter(counts).cloned());
    }

    /// Whether the run has answered a question of this gate. Only then is the gate matched, so it gets the subject
    /// once.
    pub(crate) fn is_new_to(&self, gate: &GateSpec) -> bool {
        self.answers[self.earlier..].iter().any(|answer| gate.tests_answer(answer))
    }
}

/// Whether a gate is matched against an artifact when that is published, and not when it is decided.
pub(crate) fn is_matched_on_publish(gate: &GateSpec) -> bool {
    gate.when.is_empty()
}

/// Checks every condition of a gate against the answers about one subject, ignoring those that `viewer` may not see.
pub(crate) fn check(gate: &GateSpec, viewer: &Viewer<'_>, answers: &[AnyArtifact]) -> Result<(), UnmetCondition> {
    for when in gate.when {
        let mut visible = answers.iter().filter(|answer| answer.visibility().admits(viewer));
        let decision = visible.find(|answer| answer.type_name() == when.question.name).and_then(AnyArtifact::answer);
        let Some((question, answer)) = decision else {
            return Err(UnmetCondition::Undecided { question: when.question.name });
        };
        if !(when.alternatives)().into_iter().any(|test| answer.meets(question, test)) {
            return Err(UnmetCondition::DecidedOtherwise { condition: when.source, answer: answer.describe(question) });
        }
    }
    Ok(())
}
