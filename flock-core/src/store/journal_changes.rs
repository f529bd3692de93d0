//! The changes that write to a run's journal, and that open and close its questions.

use std::sync::Arc;

use foldhash::HashSet;

use super::durable::journal::{EntryKey, JournalEntry, OpenQuestion, entry_edit};
use super::{Change, ChangeKind};
use crate::board::{Arrival, RunKey};
use crate::data::lineage::Lineage;
use crate::{AnyArtifact, ArtifactId, CorrelationId, RunId};

/// The run that a journal belongs to.
#[derive(Clone)]
pub(crate) struct JournalOwner {
    pub(crate) key: RunKey,
    pub(crate) journal: RunId,
    pub(crate) lineage: Arc<Lineage>,
    /// On Temporal, the id of the record that shows that the run has ended.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    pub(crate) receipt: Option<String>,
}

/// A run stops executing, and waits for people or inner workflows.
pub(crate) struct Suspension {
    pub(crate) owner: JournalOwner,
    /// The new questions, in the order of the change's artifacts.
    pub(crate) asked: Vec<Arc<OpenQuestion>>,
    /// The new calls. Their inputs are the change's other artifacts.
    pub(crate) calls: Vec<CorrelationId>,
    /// The earlier questions that the run no longer asks.
    pub(crate) withdrawn: Vec<ArtifactId>,
    /// All earlier questions and calls that this execution knows of. On Temporal, another may have asked more.
    #[cfg_attr(not(feature = "cluster"), expect(dead_code))]
    pub(crate) known: HashSet<ArtifactId>,
}

/// A question leaves the inbox, and the run that waits for it goes on.
pub(crate) struct Closing {
    pub(crate) question: Arc<OpenQuestion>,
    /// What the run's journal gets.
    pub(crate) outcome: Arc<JournalEntry>,
}

/// An inner workflow is over, and its caller goes on.
pub(crate) struct CallReturn {
    pub(crate) call: CorrelationId,
    pub(crate) journal: RunId,
    /// What that journal gets.
    pub(crate) entry: Arc<JournalEntry>,
}

impl Change {
    /// `answer` is the artifact that goes with [`JournalEntry::Answered`].
    pub(crate) fn closing(question: Arc<OpenQuestion>, outcome: JournalEntry, answer: Option<AnyArtifact>) -> Self {
        let outcome = Arc::new(outcome);
        let mut pending_edits = vec![(OpenQuestion::key(&question.id), None)];
        if let Some(journal) = &question.journal {
            pending_edits.push(entry_edit(journal, EntryKey::of_answer(&question.id), Some(outcome.clone())));
        }
        let kind = ChangeKind::Close(Box::new(Closing { question, outcome }));
        Self { pending_edits, ..Self::for_no_gate(answer, kind) }
    }

    /// A change whose artifacts trigger nothing, as questions and answers do not.
    pub(crate) fn for_no_gate(artifacts: impl IntoIterator<Item = AnyArtifact>, kind: ChangeKind) -> Self {
        let arrival =
            |artifact| Arrival { artifact, is_uncorrelated: false, embargo: None, matches: [].into_iter().collect() };
        Self::new(artifacts.into_iter().map(arrival).collect(), kind)
    }

    /// The question that this change closes.
    pub(crate) fn closed_question(&self) -> Option<&ArtifactId> {
        if let ChangeKind::Close(closing) = &self.kind { Some(&closing.question.id) } else { None }
    }
}
