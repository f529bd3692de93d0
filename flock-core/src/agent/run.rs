//! One firing of a gate: its inputs, and what it has read and used so far.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::Poll;

use foldhash::HashMap;
use futures_util::task::AtomicWaker;
use parking_lot::{Mutex, MutexGuard};
use smallvec::SmallVec;

use super::registered::RegisteredAgent;
use crate::agent::budget::Meter;
use crate::agent::component::DynAgentComponent;
use crate::agent::ctx::PendingWrites;
use crate::agent::events::text::RunText;
use crate::agent::journal::Journal;
use crate::base::clock::Time;
use crate::board::{AgentId, ForcedFailure, GateId, RunKey, Start};
use crate::data::artifact::Origin;
use crate::data::lineage::{HandleLoop, Lineage, Round};
use crate::data::reads::Reads;
use crate::data::record::{RunMetadata, RunRecord};
use crate::data::span_context::SpanContext;
use crate::store::durable::CrashCount;
use crate::{AnyArtifact, ArtifactId, BudgetExceeded, CorrelationId, Fallback, RunId, Usage, Visibility};

/// The state of a run that all its attempts share. The fields that come from the board are described in [`Start`].
pub(crate) struct Run {
    pub(crate) key: RunKey,
    pub(crate) agent_id: AgentId,
    pub(crate) gate: GateId,
    pub(crate) is_claimed: bool,
    pub(crate) is_reentry: bool,
    pub(crate) agent: Arc<RegisteredAgent>,
    pub(crate) inputs: SmallVec<[AnyArtifact; 2]>,
    pub(crate) lineage: Arc<Lineage>,
    pub(crate) tenant: Option<Arc<str>>,
    pub(crate) forced_failure: Option<ForcedFailure>,
    aborted: AtomicBool,
    /// Wakes `unless_aborted` when the run is aborted.
    waker: AtomicWaker,
    /// Set once the run's future has been dropped.
    ended: AtomicBool,
    extras: OnceLock<Box<RunExtras>>,
}

/// The state that a run of a simple fn never needs, and that is therefore allocated on first use.
#[derive(Default)]
pub(crate) struct RunExtras {
    /// The inputs, after components have changed them.
    pub(crate) inputs: OnceLock<Vec<AnyArtifact>>,
    /// The same, after the components of the agent's fallback have changed them too.
    pub(crate) backup_inputs: OnceLock<Vec<AnyArtifact>>,
    /// Set once the run has fallen back. If it is set before the run executes, that goes straight to the backup.
    pub(crate) fallback: OnceLock<Fallback>,
    /// The decisions about the inputs, by their own ids, if the agent has a `when`.
    pub(crate) answers: OnceLock<HashMap<ArtifactId, AnyArtifact>>,
    /// The meter of the run's cascade, if cascades have a budget.
    pub(crate) meter: OnceLock<Arc<Meter>>,
    /// The ids of the run's span, if tracing is on.
    pub(crate) span_context: OnceLock<SpanContext>,
    /// Once the run has published through a handle: what those publishes carry, and the round that they begin.
    pub(crate) handle_loop: OnceLock<(Arc<HandleLoop>, u32)>,
    pub(crate) journal: Journal,
    /// Set by the run's first request to an engine.
    pub(crate) text: OnceLock<Box<Mutex<RunText>>>,
    resumed: OnceLock<Resumed>,
    /// Caches [`Run::output_lineage`]. `None` if that is the run's own.
    output_lineage: OnceLock<Option<Arc<Lineage>>>,
    totals: Mutex<RunTotals>,
}

/// What is known of a run that a restart has found unfinished.
#[derive(Clone, Copy)]
pub(crate) struct Resumed {
    pub(crate) crashes: CrashCount,
    /// Whether it starts without any other run that is suspected of a crash.
    pub(crate) is_alone: bool,
}

/// What accumulates over all attempts of a run.
#[derive(Default)]
pub(crate) struct RunTotals {
    pub(crate) usage: Usage,
    /// Why a model call was refused.
    pub(crate) exceeded: Option<BudgetExceeded>,
    /// Whether a budget has stopped an inner workflow that the run has called.
    pub(crate) has_call_over_budget: bool,
    /// Who may see everything that the run has read other than its inputs.
    pub(crate) seen: Visibility,
    pub(crate) reads: Reads,
    /// Whether an error quotes the model's reply, and so must be as restricted as the outputs.
    pub(crate) quotes_reply: bool,
}

impl Run {
    pub(crate) fn new(agent: Arc<RegisteredAgent>, start: Start<AnyArtifact>) -> Arc<Self> {
        let Start { key, agent: agent_id, gate, inputs, lineage, tenant, forced_failure, is_reentry, is_claimed } =
            start;
        Arc::new(Self {
            key,
            agent_id,
            gate,
            is_claimed,
            is_reentry,
            agent,
            inputs,
            lineage,
            tenant,
            forced_failure,
            aborted: AtomicBool::new(false),
            waker: AtomicWaker::new(),
            ended: AtomicBool::new(false),
            extras: OnceLock::new(),
        })
    }

    /// The same run for another execution, which takes over the journal of this suspended one.
    pub(crate) fn next_execution(&self) -> Arc<Self> {
        let start = Start {
            key: self.key,
            gate: self.gate,
            tenant: self.tenant.clone(),
            is_reentry: self.is_reentry,
            is_claimed: self.is_claimed,
            ..Start::new(self.agent_id, self.inputs.clone(), self.lineage.clone())
        };
        let next = Self::new(self.agent.clone(), start);
        next.restore_journal(self.id(), None, self.extras().journal.take_entries());
        next
    }

    /// `None` if the run has certainly not used its journal.
    #[inline]
    pub(crate) fn journal(&self) -> Option<&Journal> {
        Some(&self.extras.get()?.journal)
    }

    #[inline]
    pub(crate) fn is_waiting(&self) -> bool {
        self.journal().is_some_and(Journal::is_waiting)
    }

    #[inline]
    pub(crate) fn end_journal(&self) {
        if let Some(journal) = self.journal() {
            journal.end();
        }
    }

    /// Whether `invoke` started the run, and not the board.
    pub(crate) fn is_invoked(&self) -> bool {
        self.key == RunKey::default()
    }

    pub(crate) fn extras(&self) -> &RunExtras {
        self.extras.get_or_init(Box::default)
    }

    pub(crate) fn totals(&self) -> MutexGuard<'_, RunTotals> {
        self.extras().totals.lock()
    }

    pub(crate) fn changed_inputs(&self, is_backup: bool) -> Option<&[AnyArtifact]> {
        let extras = self.extras.get()?;
        Some(extras.backup_inputs.get().filter(|_| is_backup).or(extras.inputs.get())?)
    }

    /// Why the agent's fallback has taken over, if it has.
    #[inline]
    pub(crate) fn fallback(&self) -> Option<&Fallback> {
        self.extras.get()?.fallback.get()
    }

    /// How often the run has been tried, if whoever does its work now is in this `attempt`.
    #[inline]
    pub(crate) fn total_attempts(&self, attempt: u32) -> u32 {
        attempt.saturating_add(self.fallback().map_or(0, Fallback::attempts))
    }

    /// The components that hear how the run has ended.
    #[inline]
    pub(crate) fn components(&self) -> &[Arc<dyn DynAgentComponent>] {
        &self.agent.backup.as_ref().filter(|_| self.fallback().is_some()).unwrap_or(&self.agent).components
    }

    #[inline]
    pub(crate) fn resumed(&self) -> Option<Resumed> {
        self.extras.get()?.resumed.get().copied()
    }

    pub(crate) fn set_resumed(&self, resumed: Resumed) {
        _ = self.extras().resumed.set(resumed);
    }

    /// 0 if the run has not published through a handle.
    pub(crate) fn handle_loop_rounds(&self) -> u32 {
        self.extras.get().and_then(|extras| extras.handle_loop.get()).map_or(0, |(_, rounds)| *rounds)
    }

    pub(crate) fn span_context(&self) -> Option<SpanContext> {
        self.extras.get()?.span_context.get().copied()
    }

    /// Who may see everything that the run has read, within the tenant that it serves. Outputs and state inherit this.
    #[inline]
    pub(crate) fn visibility(&self, now: Time) -> Visibility {
        if self.is_trivially_public() { Visibility::Public } else { self.inherited_visibility(now) }
    }

    /// A cheap test for the common case: the inputs have default metadata, and there is no other read and no tenant.
    #[inline]
    fn is_trivially_public(&self) -> bool {
        self.tenant.is_none()
            && self.extras.get().is_none()
            && !self.has_unread_answers()
            && self.inputs.iter().all(|input| input.header().metadata.is_none())
    }

    fn inherited_visibility(&self, now: Time) -> Visibility {
        if self.has_unread_answers() {
            return Visibility::Private(Vec::new());
        }
        let totals = self.extras.get().map(|_| self.totals());
        let tenant = self.tenant.as_deref().map(Visibility::tenant);
        let inputs = self.inputs.iter().map(AnyArtifact::visibility);
        let other_reads = totals.as_ref().map(|totals| &totals.seen);
        Visibility::inherited_from(inputs.chain(other_reads).chain(&tenant), now)
    }

    /// Who may see both everything that the run has read and everything that it will publish.
    pub(crate) fn output_visibility(&self, now: Time) -> Visibility {
        let outputs = self.agent.declared.outputs.iter().map(|output| self.agent.behavior.visibility_of(output));
        Visibility::All(outputs.chain([Visibility::Inherit]).collect()).resolve(now, &self.visibility(now))
    }

    /// Who may see the run's record, which includes the text of its error.
    pub(crate) fn record_visibility(&self, now: Time) -> Visibility {
        let quotes_reply = self.extras.get().is_some() && self.totals().quotes_reply;
        if quotes_reply { self.output_visibility(now) } else { self.visibility(now) }
    }

    /// That a run exists gives away the answers that its gate has waited for. Until it has read those, nobody knows
    /// how hidden they are, so only an operator may know of it.
    fn has_unread_answers(&self) -> bool {
        let has_read = |extras: &RunExtras| extras.answers.get().is_some() || extras.journal.spending().is_some();
        self.agent.declared.has_when_conditions()
            && !self.is_invoked()
            && !self.extras.get().is_some_and(|extras| has_read(extras))
    }

    /// The metadata for the run's record, or `None` if it is the default.
    #[inline]
    pub(crate) fn metadata(&self, writes: Option<PendingWrites>, now: Time) -> Option<Arc<RunMetadata>> {
        if writes.is_none() && self.is_trivially_public() {
            return None;
        }
        self.collect_metadata(writes.unwrap_or_default(), now)
    }

    fn collect_metadata(&self, writes: PendingWrites, now: Time) -> Option<Arc<RunMetadata>> {
        let PendingWrites { state, reasoning, .. } = writes;
        let visibility = self.record_visibility(now);
        let state_visibility = self.visibility(now);
        let (usage, fallback) = (self.totals().usage, self.fallback().cloned().map(Box::new));
        let tool_calls = self.journal().map(Journal::tool_calls).unwrap_or_default();
        let reads = self.totals().reads.clone();
        let metadata = RunMetadata {
            tool_calls,
            usage,
            reasoning,
            fallback,
            visibility,
            state,
            state_visibility,
            reads,
            reused_from: None,
        };
        (metadata != RunMetadata::default()).then(|| Arc::new(metadata))
    }

    /// The record of a run that the board stops now, with what it has done so far.
    pub(crate) fn record_of_abort(&self, is_started: bool, now: Time) -> RunRecord {
        let journal = self.journal();
        let metadata = self.metadata(None, now);
        let attempts = self.total_attempts(journal.map_or(0, Journal::attempt).max(is_started.into()));
        let started_at = journal.and_then(Journal::started_at);
        let record = RunRecord::unfinished(Arc::new(self.origin()), self.lineage.clone(), started_at, now);
        RunRecord { attempts, metadata, ..record }
    }

    /// `None` outside a loop.
    pub(crate) fn round(&self) -> Option<Round> {
        self.lineage.round_of_run(self.agent.name(), self.inputs.iter().map(|input| &*input.header().lineage))
    }

    /// The lineage that the outputs extend: the run's own, with its round, and with a stand-in cascade in place of a
    /// long list of cascades.
    pub(crate) fn output_lineage(&self, now: Time) -> &Arc<Lineage> {
        if !self.lineage.may_span_cascades() && self.lineage.extras.cycle_entry.is_none() {
            return &self.lineage;
        }
        let extend = || match (self.lineage.with_stand_in(|| CorrelationId::generate(now)), self.round()) {
            (lineage, None) => lineage.map(Arc::new),
            (lineage, Some(round)) => {
                Some(Arc::new(lineage.unwrap_or_else(|| Lineage::clone(&self.lineage)).in_round(round)))
            }
        };
        self.extras().output_lineage.get_or_init(extend).as_ref().unwrap_or(&self.lineage)
    }

    pub(crate) fn id(&self) -> RunId {
        self.agent.run_namespace.run_id(self.inputs.iter().map(AnyArtifact::id))
    }

    #[inline]
    pub(crate) fn origin(&self) -> Origin {
        let mut inputs = SmallVec::with_capacity(self.inputs.len());
        for input in &self.inputs {
            inputs.push(input.id().clone());
        }
        Origin { agent: self.agent.name().clone(), inputs }
    }

    pub(crate) fn abort(&self) {
        self.aborted.store(true, Ordering::SeqCst);
        self.waker.wake();
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.aborted.load(Ordering::SeqCst)
    }

    pub(crate) fn mark_ended(&self) {
        self.ended.store(true, Ordering::Release);
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }

    /// Awaits `work`, or returns `None` as soon as the run is aborted.
    ///
    /// Aborting the tokio task instead would end the worker, which has other runs to execute.
    pub(crate) async fn unless_aborted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        std::future::poll_fn(|context| {
            if !self.is_aborted() {
                if let Poll::Ready(output) = work.as_mut().poll(context) {
                    return Poll::Ready(Some(output));
                }
                self.waker.register(context.waker());
            }
            // Check again, since an abort before `register` has woken nobody.
            if self.is_aborted() { Poll::Ready(None) } else { Poll::Pending }
        })
        .await
    }
}
