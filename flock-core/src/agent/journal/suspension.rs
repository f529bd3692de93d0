//! Makes the change with which a run stops executing, puts its questions into the inbox, and begins its calls.

use std::sync::Arc;

use foldhash::HashSet;

use super::call::NewCall;
use super::commit::EntryEdit;
use super::{PersonQuestion, Phase};
use crate::base::clock::Time;
use crate::data::artifact::{Header, Metadata, QUESTION_TAG};
use crate::store::durable::journal::{EntryKey, JournalEntry, OpenQuestion};
use crate::store::{Change, ChangeKind, PendingWork, Suspension};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Ctx, RunId};

/// What a run is waiting for.
pub(crate) enum Wait {
    Question(QuestionWait),
    NewCall(NewCall),
    /// An earlier execution has begun this call.
    OpenCall(CorrelationId),
}

pub(crate) struct QuestionWait {
    pub(super) key: EntryKey,
    /// The subject as canonical JSON.
    pub(super) shown: String,
    /// Its id, if an earlier execution has asked it.
    pub(super) open: Option<ArtifactId>,
    pub(super) question: PersonQuestion,
}

impl Ctx {
    /// Ends this execution of the run, which goes on once one of `waits` is closed. The inputs of new calls have yet
    /// to be matched.
    pub(crate) fn suspend(&self, waits: Vec<Wait>, now: Time) -> Change {
        let journal = self.journal();
        let owner = journal.state().owner(&self.run).clone();
        let mut awaited = Vec::new();
        let mut new_entries = Vec::<EntryEdit>::new();
        let mut artifacts = Vec::new();
        let mut asked = Vec::new();
        let mut calls = Vec::new();
        let mut inputs_of_calls = Vec::new();
        let stop = journal.state().calls().map(|(.., stop)| stop + 1).max().unwrap_or_default();
        for wait in waits {
            let QuestionWait { key, shown, open, question } = match wait {
                Wait::Question(question) => question,
                Wait::OpenCall(cascade) => {
                    awaited.push(cascade.awaited_id());
                    continue;
                }
                Wait::NewCall(call) => {
                    let cascade = CorrelationId::generate_for_call(now);
                    awaited.push(cascade.awaited_id());
                    let called = JournalEntry::Called { cascade: cascade.clone(), stop, by_fallback: self.is_backup };
                    new_entries.push((call.key, Some(Arc::new(called))));
                    inputs_of_calls.extend(self.inputs_of_call(call, &cascade, now));
                    calls.push(cascade);
                    continue;
                }
            };
            if let Some(id) = open {
                awaited.push(id);
                continue;
            }
            let (artifact, question) = self.new_question(question, owner.journal.clone(), now);
            awaited.push(question.id.clone());
            new_entries
                .push((key, Some(Arc::new(JournalEntry::Asked { question: question.id.clone(), subject: shown }))));
            artifacts.push(artifact);
            asked.push(Arc::new(question));
        }

        let _in_order = journal.commit_order.lock();
        let mut state = journal.state();
        artifacts.extend(inputs_of_calls);
        let known = state.entries.values().filter_map(|entry| entry.awaited_id()).collect();
        // A run that asks something new has no use for the questions that it has passed by: its program has changed.
        let still_awaited: HashSet<_> = awaited.iter().collect();
        let passed_by = state.open_questions().filter(|(_, id)| !asked.is_empty() && !still_awaited.contains(id));
        let (mut edits, withdrawn): (Vec<EntryEdit>, Vec<_>) =
            passed_by.map(|(key, id)| ((key, None), id.clone())).unzip();
        edits.retain(|(key, _)| new_entries.iter().all(|(replaced, _)| replaced != key));
        edits.extend(new_entries);
        state.withdrawn.clone_from(&withdrawn);

        let mut pending_edits = self.apply_with_progress(&mut state, edits, awaited);
        pending_edits.extend(withdrawn.iter().map(|id| (OpenQuestion::key(id), None)));
        pending_edits
            .extend(asked.iter().map(|it| (OpenQuestion::key(&it.id), Some(PendingWork::Question(it.clone())))));
        if state.phase == Phase::Executing {
            state.phase = Phase::Suspended;
        }
        state.used_keys = Default::default();
        drop(state);
        journal.activity.end();
        let kind = ChangeKind::Suspend(Box::new(Suspension { owner, asked, calls, withdrawn, known }));
        Change { pending_edits, ..Change::for_no_gate(artifacts, kind) }
    }

    /// The question descends from the run's inputs, and may quote all that the run has read.
    fn new_question(&self, question: PersonQuestion, journal: RunId, now: Time) -> (AnyArtifact, OpenQuestion) {
        let PersonQuestion { subject, answer_type, answerers, within } = question;
        let origin = Arc::new(self.run.origin());
        let visibility = self.run.visibility(now);
        let open = OpenQuestion {
            id: ArtifactId::generate(now),
            position: OpenQuestion::next_position(now),
            asked_at: now,
            journal: Some(journal),
            agent: origin.agent.to_string(),
            inputs: origin.inputs.to_vec(),
            lineage: self.run.lineage.clone(),
            visibility: (&visibility).into(),
            question_type: subject.info.name.to_owned(),
            answer_type: answer_type.name.to_owned(),
            answerers,
            deadline: within.map(|limit| now.after(limit)),
        };
        let metadata = Metadata { visibility, tags: vec![QUESTION_TAG.to_owned()], ..Metadata::default() };
        let header = Header {
            info: subject.info,
            id: open.id.clone(),
            created_at: now,
            lineage: open.lineage.clone(),
            origin: Some(origin),
            metadata: metadata.into_shared(),
        };
        (subject.into_artifact(header), open)
    }
}
