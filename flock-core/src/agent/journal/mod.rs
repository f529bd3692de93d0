//! A run's journal: what it has done, so that a retry, a wait or a crash repeats none of it.
//!
//! To go on, a run executes again from its start, and each step, model turn, tool call and question finds its entry.
//!
//! | File | Job |
//! |---|---|
//! | `keys`, `canonical_json` | Name an entry by what was done and with which input |
//! | `commit` | Adds entries, and commits them with the run's progress |
//! | `step`, `turn`, `tool_call`, `question` | Four kinds of work that a journal keeps |
//! | `call`, `call_result` | The fifth: an inner workflow, and what has come of it |
//! | `note` | Keeps what a test's recording engine knows of a request |
//! | `answers` | Chooses the model's answers that a retry asks for anew |
//! | `answer_order` | Gives a run the answers of people in the same order in every execution |
//! | `activity`, `suspension` | Notice that a run can only wait, and make the change that suspends it |

mod activity;
mod answer_order;
mod answers;
mod call;
mod call_result;
pub(crate) mod canonical_json;
mod commit;
mod keys;
mod note;
mod question;
mod step;
mod suspension;
mod tool_call;
mod turn;

use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use parking_lot::{Mutex, MutexGuard};

use self::activity::Activity;
pub(crate) use self::activity::Interruption;
use self::answers::RecentAnswers;
pub(crate) use self::commit::JournalStore;
pub(crate) use self::keys::Scope;
use self::keys::UsedKeys;
pub(crate) use self::question::PersonQuestion;
pub(crate) use self::suspension::Wait;
use crate::agent::run::Run;
use crate::base::clock::Time;
use crate::store::durable::journal::{EntryKey, JournalEntry, OpenQuestion, Progress, entry_edit};
use crate::store::{JournalOwner, PendingWork};
use crate::{ArtifactId, CorrelationId, Ctx, Fallback, RunId, ToolCallRecord, Usage};

/// How much a journal may hold. docs/waiting.md states it.
const MAX_BYTES: usize = 64 << 20;

pub(crate) type Entries = HashMap<EntryKey, Arc<JournalEntry>>;

/// The journal of one execution of a run. A run that is woken starts with the entries of the last.
#[derive(Default)]
pub(crate) struct Journal {
    state: Mutex<JournalState>,
    activity: Activity,
    /// Held from reading the progress until it is queued, so that an older one never replaces a newer.
    commit_order: Mutex<()>,
}

#[derive(Default)]
struct JournalState {
    phase: Phase,
    /// Worked out on first use, unless the driver has set it.
    owner: Option<JournalOwner>,
    entries: Entries,
    /// The entries and questions that this execution has taken back. A cancellation may overtake that commit.
    removed: HashSet<EntryKey>,
    withdrawn: Vec<ArtifactId>,
    bytes: usize,
    /// An entry was left out for lack of room, so to execute again would repeat its work.
    has_overflowed: bool,
    /// That of the agent, or of its fallback. The `Ctx` of a spawned task may be of an earlier one.
    attempt: u32,
    /// When the run's first execution began.
    started_at: Option<Time>,
    tool_calls: Vec<ToolCallRecord>,
    /// Where `tool_calls` has each call that this execution has begun.
    tool_call_positions: HashMap<EntryKey, usize>,
    /// The estimates of the model calls in flight.
    estimates: Vec<Usage>,
    used_keys: UsedKeys,
    recent_answers: RecentAnswers,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Phase {
    #[default]
    Executing,
    /// Only the answers to its questions and the returns of its calls are added.
    Suspended,
    Ended,
}

impl JournalState {
    fn insert(&mut self, key: EntryKey, entry: Arc<JournalEntry>) {
        self.bytes += entry.bytes();
        self.bytes -= self.entries.insert(key, entry).map_or(0, |replaced| replaced.bytes());
    }

    fn remove(&mut self, key: EntryKey) {
        self.removed.insert(key);
        self.bytes -= self.entries.remove(&key).map_or(0, |removed| removed.bytes());
    }

    fn progress(&self) -> Option<&Progress> {
        self.entries.get(&EntryKey::PROGRESS)?.progress()
    }

    fn is_open(&self, question: &ArtifactId) -> bool {
        !self.entries.contains_key(&EntryKey::of_answer(question))
    }

    /// Each with the key of its entry.
    fn questions(&self) -> impl Iterator<Item = (EntryKey, &ArtifactId)> {
        self.entries.iter().filter_map(|(key, entry)| match &**entry {
            JournalEntry::Asked { question, .. } => Some((*key, question)),
            _ => None,
        })
    }

    fn open_questions(&self) -> impl Iterator<Item = (EntryKey, &ArtifactId)> {
        self.questions().filter(|(_, question)| self.is_open(question))
    }

    /// Those that the inbox may still have.
    fn listed_questions(&self) -> impl Iterator<Item = &ArtifactId> {
        self.open_questions().map(|(_, id)| id).chain(&self.withdrawn)
    }

    fn owner(&mut self, run: &Run) -> &JournalOwner {
        self.owner.get_or_insert_with(|| run.as_journal_owner(run.id(), None))
    }
}

impl Journal {
    fn state(&self) -> MutexGuard<'_, JournalState> {
        self.state.lock()
    }

    fn get(&self, key: EntryKey) -> Option<Arc<JournalEntry>> {
        self.state().entries.get(&key).cloned()
    }

    /// Whether the run has stopped for questions or calls, of which none has been closed since.
    pub(crate) fn is_waiting(&self) -> bool {
        let state = self.state();
        let awaited = state.progress().map_or(&[][..], |progress| &progress.awaited);
        !awaited.is_empty() && awaited.iter().all(|question| state.is_open(question))
    }

    pub(crate) fn listed_questions(&self) -> Vec<ArtifactId> {
        self.state().listed_questions().cloned().collect()
    }

    pub(crate) fn has_open_question(&self) -> bool {
        self.state().open_questions().next().is_some()
    }

    /// The calls that have not returned.
    pub(crate) fn open_calls(&self) -> Vec<CorrelationId> {
        let state = self.state();
        let calls = state.calls().map(|(_, cascade, _)| cascade);
        let mut open: Vec<_> = calls.filter(|cascade| state.is_open(&cascade.awaited_id())).cloned().collect();
        open.sort_unstable();
        open
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.state().phase == Phase::Ended
    }

    /// Adds how a question or a call was closed. False if the run has ended, and takes nothing more.
    pub(crate) fn close_question(&self, question: &ArtifactId, outcome: Arc<JournalEntry>) -> bool {
        let mut state = self.state();
        let has_ended = state.phase == Phase::Ended;
        if !has_ended {
            state.insert(EntryKey::of_answer(question), outcome);
        }
        !has_ended
    }

    /// When the run began and what it has used, as far as the journal has that.
    pub(crate) fn spending(&self) -> Option<(Time, Usage)> {
        self.state().progress().map(|progress| (progress.started_at, progress.usage))
    }

    pub(crate) fn started_at(&self) -> Option<Time> {
        self.state().started_at
    }

    /// The attempt that the run is in, or has stopped in. 0 before its first.
    pub(crate) fn attempt(&self) -> u32 {
        let state = self.state();
        state.attempt.max(state.progress().map_or(0, |progress| progress.attempt))
    }

    pub(crate) fn tool_calls(&self) -> Vec<ToolCallRecord> {
        self.state().tool_calls.clone()
    }

    /// Takes the entries of a suspended run, for its next execution.
    pub(crate) fn take_entries(&self) -> Entries {
        std::mem::take(&mut self.state().entries)
    }

    /// The run is over. A task that it has left behind can add nothing.
    pub(crate) fn end(&self) {
        self.state().phase = Phase::Ended;
        self.activity.end();
    }

    /// The edits that remove the journal and its open questions from a durable store. Call [`end`](Self::end) first.
    pub(crate) fn removal(&self) -> Vec<(String, Option<PendingWork>)> {
        let state = self.state();
        let Some(owner) = &state.owner else { return Vec::new() };
        let removed = state.removed.iter().filter(|key| !state.entries.contains_key(key));
        let entries = state.entries.keys().chain(removed).map(|key| entry_edit(&owner.journal, *key, None));
        entries.chain(state.listed_questions().map(|id| (OpenQuestion::key(id), None))).collect()
    }
}

impl Run {
    fn as_journal_owner(&self, journal: RunId, receipt: Option<String>) -> JournalOwner {
        JournalOwner { key: self.key, journal, lineage: self.lineage.clone(), receipt }
    }

    /// Gives a run that has yet to execute what its earlier executions have done.
    pub(crate) fn restore_journal(&self, journal: RunId, receipt: Option<String>, entries: Entries) {
        let mut state = self.extras().journal.state();
        state.owner = Some(self.as_journal_owner(journal, receipt));
        state.bytes = entries.values().map(|entry| entry.bytes()).sum();
        state.tool_calls = tool_call::recorded_in(&entries);
        state.entries = entries;
        let entry = state.entries.get(&EntryKey::PROGRESS).cloned();
        let Some(progress) = entry.as_deref().and_then(JournalEntry::progress) else { return };
        state.started_at = Some(progress.started_at);
        if let Some(fallback) = &progress.fallback {
            _ = self.extras().fallback.set(Fallback::clone(fallback));
        }
        let mut totals = self.totals();
        totals.usage = progress.usage;
        totals.seen = progress.seen.clone().into();
        totals.reads.clone_from(&progress.reads);
        totals.quotes_reply = progress.quotes_reply;
    }
}

impl Ctx {
    pub(crate) fn journal(&self) -> &Journal {
        &self.run.extras().journal
    }

    /// Begins an execution, in the attempt in which the last one stopped.
    pub(crate) fn resume_from_journal(&mut self) {
        let mut state = self.run.extras().journal.state();
        state.started_at.get_or_insert_with(|| self.services.clock.now());
        match state.progress() {
            Some(progress) if progress.fallback.is_some() => self.attempt = progress.attempt,
            // On Temporal, the activity may know of a later one.
            Some(progress) => self.attempt = self.attempt.max(progress.attempt),
            None => {}
        }
        state.attempt = self.attempt;
    }
}
