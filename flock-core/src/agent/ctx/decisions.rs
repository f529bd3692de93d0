//! Gives a run the answers that its `when(..)` has waited for.

use super::Ctx;
use super::observer::Action;
use crate::data::reads::Read;
use crate::{AnyArtifact, Artifact, Decision, Error, FlockType, Question, Result};

impl Ctx {
    /// The answer to `Q` about the artifact that passed `when(..)`. Every question that had been answered by then is
    /// available, even one that the `when` does not name.
    ///
    /// # Errors
    ///
    /// [`Error::NoDecision`] if `Q` had not been answered when the gate fired. Name it in `when(..)` to wait for it.
    pub fn decision<Q: Question>(&self) -> Result<Artifact<Decision<Q>>> {
        let missing = || Error::NoDecision { agent: self.agent().to_owned(), question: Decision::<Q>::NAME };
        self.decisions().into_iter().next().ok_or_else(missing)
    }

    /// Like [`decision`](Self::decision), for a batch: the answer about each input that has one, in their order.
    pub fn decisions<Q: Question>(&self) -> Vec<Artifact<Decision<Q>>> {
        self.tell_observer(Action::Other("read a decision"));
        let Some(answers) = self.run.extras().answers.get() else { return Vec::new() };
        // A rerun knows which decisions a `when(..)` has waited for.
        let mut conditions = self.run.agent.declared.gates.iter().flat_map(|gate| gate.when);
        if !conditions.any(|when| when.question.name == Q::INFO.name) {
            self.note_read(Read::Artifacts(Some(Q::INFO.name.to_owned())));
        }
        let answer_about = |input: &AnyArtifact| answers.get(&input.id().first_answer_id(Q::INFO.name))?.downcast();
        let mut decisions: Vec<Artifact<Decision<Q>>> = self.inputs().iter().filter_map(answer_about).collect();
        // They were loaded for the first agent.
        if self.is_backup {
            let reader = self.reader();
            decisions.retain(|decision| reader.sees(decision.visibility()));
        }
        for decision in &decisions {
            self.note_seen(decision.visibility());
        }
        decisions
    }
}
