//! Looks for the answer to a question in the journal, and else has the run wait for it.

use std::time::Duration;

use super::commit::journal_is_full;
use super::suspension::{QuestionWait, Wait};
use super::{Phase, canonical_json};
use crate::data::types::{TypeInfo, Value};
use crate::store::durable::journal::{EntryKey, JournalEntry};
use crate::{ArtifactId, Ctx, Error, Result, permanent};

/// What a run asks a person.
pub(crate) struct PersonQuestion {
    pub(crate) subject: Value,
    pub(crate) answer_type: &'static TypeInfo,
    /// The names and labels of which an answerer needs one, if any.
    pub(crate) answerers: Vec<String>,
    pub(crate) within: Option<Duration>,
}

/// How a question was closed.
pub(super) struct Reply {
    pub(super) question: ArtifactId,
    /// `None` if nobody has answered in time.
    pub(super) answer: Option<Value>,
    pub(super) by: Option<String>,
    position: i64,
}

/// What the journal has of a question.
pub(super) enum Lookup {
    NotAsked,
    Open(ArtifactId),
    Closed(Reply),
}

impl Ctx {
    /// Gives a person's answer, or `None` once the question's time has passed. Until then the run is suspended.
    pub(crate) async fn ask_person(&self, question: PersonQuestion) -> Result<Option<Value>> {
        self.services.validate(question.subject.info, &*question.subject.payload)?;
        let shown = canonical_json::of_value(&question.subject)?;
        let key = self.next_key(&["question", question.subject.info.name, question.answer_type.name, &shown]).key;
        self.act_on_answers();
        let open = match self.look_up(key, &shown, question.answer_type) {
            Lookup::Closed(reply) => {
                self.take_in_order(&reply.question, reply.position).await;
                return Ok(reply.answer);
            }
            Lookup::Open(id) => Some(id),
            Lookup::NotAsked => None,
        };
        self.check_can_wait().map_err(|error| Error::Other(permanent(error)))?;
        Err(self.wait(Wait::Question(QuestionWait { key, shown, open, question })).await)
    }

    /// An answer counts only for exactly what was `shown`, and only if it is still a valid value of its type.
    pub(super) fn look_up(&self, key: EntryKey, shown: &str, answer_type: &'static TypeInfo) -> Lookup {
        let question = match self.journal().get(key).as_deref() {
            Some(JournalEntry::Asked { question, subject }) if subject == shown => question.clone(),
            _ => return Lookup::NotAsked,
        };
        match self.journal().get(EntryKey::of_answer(&question)).as_deref() {
            None => Lookup::Open(question),
            Some(&JournalEntry::Expired { position }) => {
                Lookup::Closed(Reply { question, answer: None, by: None, position })
            }
            Some(JournalEntry::Answered { version, value, by, position }) => {
                let answer =
                    answer_type.read_stored(*version, value).map(|payload| Value { info: answer_type, payload });
                match answer.ok().filter(|answer| answer.validate().is_ok()) {
                    Some(answer) => {
                        Lookup::Closed(Reply { question, answer: Some(answer), by: by.clone(), position: *position })
                    }
                    None => Lookup::NotAsked,
                }
            }
            Some(_) => Lookup::NotAsked,
        }
    }

    pub(super) fn check_can_wait(&self) -> Result<()> {
        let agent = self.agent();
        if self.run.is_invoked() {
            return Err(Error::Unsupported(format!(
                "{agent} must wait for a person, which `invoke` cannot: publish its input"
            )));
        }
        if self.acting().behavior.best_of.is_some() {
            return Err(Error::Unsupported(format!(
                "{agent} has `best_of`, so each candidate would wait for a person or a workflow"
            )));
        }
        if self.journal().state().has_overflowed { Err(journal_is_full()) } else { Ok(()) }
    }

    /// Only a task that the agent has spawned gets the error. The agent's own future is dropped.
    pub(super) async fn wait(&self, wait: Wait) -> Error {
        self.journal().activity.wait(wait).await;
        self.execution_has_ended()
    }

    /// What a spawned task did now would get no entry, and the next execution would do it again.
    pub(super) fn check_not_suspended(&self) -> Result<()> {
        if self.journal().state().phase == Phase::Suspended { Err(self.execution_has_ended()) } else { Ok(()) }
    }

    pub(super) fn execution_has_ended(&self) -> Error {
        Error::Unsupported(format!("this task has outlived the execution of {} that spawned it", self.agent()))
    }
}
