//! The stored format of a run's journal, and of its open questions. Both are unfinished work, and go with the run.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::{Arc, OnceLock};

use serde::{Deserialize, Serialize};
use uuid::Uuid;

use super::PendingWork;
use super::rows::{StoredToolCall, StoredVisibility};
use crate::base::clock::Time;
use crate::data::lineage::Lineage;
use crate::data::reads::Reads;
use crate::data::types::versions::StoredJson;
use crate::data::visibility::ReaderIdentity;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Fallback, RunId, Usage, Visibility};

/// Roughly what an entry takes beside its texts.
const BASE_BYTES: usize = 200;

/// Names an entry within its journal: a hash of what was done, and of its input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct EntryKey(u64, u64);

impl EntryKey {
    pub(crate) const PROGRESS: Self = Self(0, 1);

    /// The key of the entry that says how a question was closed.
    pub(crate) fn of_answer(question: &ArtifactId) -> Self {
        question.with_text(|id| Self::default().child("answer").child(id))
    }

    /// The key of the entry that says that a call has returned.
    pub(crate) fn of_return(call: &CorrelationId) -> Self {
        Self::of_answer(&call.awaited_id())
    }

    /// The key of something within this one. The same parts must give the same key in every release.
    pub(crate) fn child(self, part: impl AsRef<[u8]>) -> Self {
        let (high, low) = Uuid::new_v5(&self.to_uuid(), part.as_ref()).as_u64_pair();
        Self(high, low)
    }

    pub(crate) fn to_uuid(self) -> Uuid {
        Uuid::from_u64_pair(self.0, self.1)
    }
}

/// The cascade state that a step or a tool has set. To read its entry sets the state again.
pub(crate) type StateWrites = BTreeMap<String, StoredJson>;

/// One thing that a run has done.
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum JournalEntry {
    Progress(Progress),
    /// The result of a step, a model turn or an engine.
    Value {
        value: StoredJson,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        state: StateWrites,
    },
    ToolCall {
        /// Orders the calls of a run.
        number: usize,
        call: StoredToolCall,
        /// The JSON of the result, or the text of the error.
        result: Result<String, String>,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        state: StateWrites,
    },
    /// A person was asked. The question is open until the journal has an entry at [`EntryKey::of_answer`].
    Asked {
        question: ArtifactId,
        /// What they were shown, as canonical JSON. Their answer holds for exactly this.
        subject: String,
    },
    Answered {
        /// That of the answer's type.
        version: u32,
        value: StoredJson,
        by: Option<String>,
        /// Orders the closings of a run's questions. It is from [`OpenQuestion::next_position`].
        position: i64,
    },
    Expired {
        position: i64,
    },
    /// How many answers the run had taken before this one. That decides a `select!`, whatever the clocks say.
    Taken(u32),
    /// The question was taken back, as when it takes an answer that the program no longer has. Its run asks anew.
    Outdated,
    /// An inner workflow was called. It is under way until the journal has an entry at [`EntryKey::of_return`].
    Called {
        cascade: CorrelationId,
        /// The calls that began with one suspension share this number.
        stop: usize,
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        by_fallback: bool,
    },
    /// What has come of the call is in its cascade.
    Returned {
        position: i64,
        /// Spares the run's later executions in this process the read.
        #[serde(skip)]
        outputs: OnceLock<Vec<AnyArtifact>>,
    },
}

impl JournalEntry {
    pub(crate) fn expired(now: Time) -> Self {
        Self::Expired { position: OpenQuestion::next_position(now) }
    }

    pub(crate) fn returned(now: Time) -> Self {
        Self::Returned { position: OpenQuestion::next_position(now), outputs: OnceLock::new() }
    }

    pub(crate) fn call(&self) -> Option<&CorrelationId> {
        if let Self::Called { cascade, .. } = self { Some(cascade) } else { None }
    }

    /// The question or the call that this entry has begun.
    pub(crate) fn awaited_id(&self) -> Option<ArtifactId> {
        match self {
            Self::Asked { question, .. } => Some(question.clone()),
            Self::Called { cascade, .. } => Some(cascade.awaited_id()),
            _ => None,
        }
    }

    pub(crate) fn progress(&self) -> Option<&Progress> {
        if let Self::Progress(progress) = self { Some(progress) } else { None }
    }

    /// What the entry counts towards the limit of its journal.
    pub(crate) fn bytes(&self) -> usize {
        let of_state = |state: &StateWrites| state.iter().map(|(key, it)| key.len() + it.json.len()).sum::<usize>();
        let texts = match self {
            Self::Value { value, state } => value.json.len() + of_state(state),
            Self::ToolCall { call, result: Ok(text) | Err(text), state, .. } => {
                call.bytes() + text.len() + of_state(state)
            }
            Self::Asked { subject, .. } => subject.len(),
            Self::Answered { value, .. } => value.json.len(),
            Self::Progress(_) | Self::Expired { .. } | Self::Taken(_) | Self::Outdated => 0,
            Self::Called { .. } | Self::Returned { .. } => 0,
        };
        BASE_BYTES + texts
    }
}

/// Where a run stands. It is committed with each of its other entries.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) cascade: CorrelationId,
    /// In an inner workflow, the cascades of the callers, which the usage counts towards too.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) enclosing: Vec<CorrelationId>,
    pub(crate) attempt: u32,
    pub(crate) started_at: Time,
    /// It includes the estimates of the model calls that are in flight.
    pub(crate) usage: Usage,
    /// Who may see what the run has read, which its entries may quote.
    pub(crate) seen: StoredVisibility,
    /// Written even if it is empty, since a run that is resumed without it may have read anything.
    #[serde(default = "Reads::anything")]
    pub(crate) reads: Reads,
    /// Set once the agent's fallback has taken over. `attempt` is then one of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) fallback: Option<Box<Fallback>>,
    /// Whether the error in `fallback` quotes a model's reply.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) quotes_reply: bool,
    /// The questions and calls that the run has stopped for. It goes on once any of them is closed.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) awaited: Vec<ArtifactId>,
}

/// An entry as unfinished work.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredEntry {
    pub(crate) journal: RunId,
    pub(crate) key: EntryKey,
    pub(crate) entry: Arc<JournalEntry>,
}

/// The edit of the pending work that sets an entry, or removes it.
pub(crate) fn entry_edit(
    journal: &RunId,
    key: EntryKey,
    entry: Option<Arc<JournalEntry>>,
) -> (String, Option<PendingWork>) {
    let work = entry.map(|entry| PendingWork::Journal(StoredEntry { journal: journal.clone(), key, entry }));
    (format!("journal/{}", key.child(journal.to_string()).to_uuid().simple()), work)
}

/// A question in the inbox.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct OpenQuestion {
    /// That of the question's artifact, or of the unsure decision.
    pub(crate) id: ArtifactId,
    /// Orders the inbox.
    pub(crate) position: i64,
    pub(crate) asked_at: Time,
    /// The journal that the answer goes to. `None` for an unsure decision, for which no run waits.
    pub(crate) journal: Option<RunId>,
    pub(crate) agent: String,
    /// Those of the run that has asked. The first is the subject of a decision.
    pub(crate) inputs: Vec<ArtifactId>,
    pub(crate) lineage: Arc<Lineage>,
    pub(crate) visibility: StoredVisibility,
    pub(crate) question_type: String,
    pub(crate) answer_type: String,
    /// The names and labels of which an answerer needs one. Empty allows anybody who may see the question.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) answerers: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) deadline: Option<Time>,
}

impl OpenQuestion {
    /// A position that rises with each question, also while the clock stands still.
    pub(crate) fn next_position(now: Time) -> i64 {
        static LAST: AtomicI64 = AtomicI64::new(0);
        LAST.fetch_max(now.unix_micros(), Ordering::Relaxed);
        LAST.fetch_add(1, Ordering::Relaxed)
    }

    /// Asks a person what `decision` has left unsure. They are shown both, so they must be allowed to see both.
    pub(crate) fn of_unsure(decision: &AnyArtifact, subject: &AnyArtifact) -> Self {
        let asked_at = decision.header().created_at;
        Self {
            id: decision.id().clone(),
            position: Self::next_position(asked_at),
            asked_at,
            journal: None,
            agent: decision.produced_by().to_owned(),
            inputs: decision.parents().to_vec(),
            lineage: decision.header().lineage.clone(),
            visibility: (&Visibility::inherited_from([decision.visibility(), subject.visibility()], asked_at)).into(),
            question_type: subject.type_name().to_owned(),
            answer_type: decision.type_name().to_owned(),
            answerers: Vec::new(),
            deadline: None,
        }
    }

    /// The subject, if this is an unsure decision.
    pub(crate) fn undecided_subject(&self) -> Option<&ArtifactId> {
        self.inputs.first().filter(|_| self.journal.is_none())
    }

    /// Whether a run waits for it: the one that has asked, or the caller of the inner workflow that was unsure.
    pub(crate) fn is_awaited(&self) -> bool {
        self.journal.is_some() || self.lineage.is_inner()
    }

    /// The call that cannot return until this unsure decision has left the inbox.
    pub(crate) fn undecided_call(&self) -> Option<&CorrelationId> {
        (self.journal.is_none() && self.lineage.is_inner()).then_some(&self.lineage.cascade)
    }

    /// Its key in the pending work.
    pub(crate) fn key(id: &ArtifactId) -> String {
        format!("question/{id}")
    }

    pub(crate) fn is_seen_by(&self, reader: Option<&ReaderIdentity>) -> bool {
        reader.is_none_or(|reader| reader.sees(&self.visibility.clone().into()))
    }
}
