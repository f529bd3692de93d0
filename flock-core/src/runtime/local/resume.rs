//! Takes up the unfinished work in a durable store.
//!
//! The store's pending list is first read and matched against the gates as they are now, without the runtime's lock.
//! The board is then restored from the result in one locked step.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::calls::abandoned_calls;
use super::past_choices::{self, PastChoice};
use super::suspended::journals_in;
use crate::board::{ArtifactRef, GateId, InputUse, RestoredInput, Start};
use crate::data::lineage::Lineage;
use crate::data::record::RunRecord;
use crate::runtime::{Locked, Runtime};
use crate::store::durable::CrashCount;
use crate::store::{DurableStore, History, PendingWork, ScheduleProgress};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, FailureKind, Result, Waiting};

/// An input that this flock cannot take up. It stays in the store for one that can, until its cascade is cancelled.
pub(super) struct StrandedInput {
    /// What reports say of the input.
    pub(super) waiting: Waiting,
    /// Its key in the pending list.
    pub(super) key: String,
}

/// All that a restart finds, ready for the board.
#[derive(Default)]
struct RecoveredWork {
    ended_runs: Vec<EndedRun>,
    /// The runs that had their inputs on record, and have not ended.
    claimed_runs: Vec<Start<AnyArtifact>>,
    past_choices: Vec<PastChoice>,
    /// In the store's order, each artifact with the gates that hold it.
    inputs: Vec<(AnyArtifact, Vec<RestoredInput>)>,
    /// How many inputs each gate with a count window has accepted.
    window_counts: Vec<(GateId, u64)>,
    unreadable_inputs: Vec<UnreadableInput>,
    stranded_inputs: Vec<StrandedInput>,
    stranded_calls: HashSet<CorrelationId>,
    cancelled: HashSet<CorrelationId>,
    /// By their keys in the pending list.
    crash_counts: HashMap<String, CrashCount>,
    /// The keys to remove from the pending list.
    obsolete_keys: Vec<String>,
}

struct EndedRun {
    gate: GateId,
    record: RunRecord,
    /// The run has failed and has not been retried, so it blocks the `all(..)` gates downstream.
    is_open_failure: bool,
}

/// A stranded input whose slot still exists. Like a failed run, it blocks the `all(..)` gates downstream.
struct UnreadableInput {
    gate: GateId,
    slot: usize,
    lineage: Arc<Lineage>,
}

/// Turns the pending list into [`RecoveredWork`].
struct Recovery<'a> {
    runtime: &'a Runtime,
    /// By the agent's name and the gate's shape, which is how the store names a gate.
    gates: HashMap<(&'a str, &'a str), GateId>,
    artifacts: HashMap<ArtifactId, AnyArtifact>,
    work: RecoveredWork,
}

/// Restores the board, and gives the progress of the schedules by their keys.
pub(super) async fn resume(runtime: &Arc<Runtime>) -> Result<HashMap<String, ScheduleProgress>> {
    let mut schedules = HashMap::default();
    let Some(store) = runtime.store().durable() else { return Ok(schedules) };
    let is_read_only = runtime.locked(|locked| locked.is_read_only());
    let pending = if is_read_only { store.own_pending().await? } else { store.lead().await? };
    let abandoned = abandoned_calls(&pending);
    let work = recover(runtime, store, &pending, &abandoned).await?;
    let losses = store.losses().await?;
    let journals = journals_in(&pending);
    let reruns = pending.iter().flat_map(|(_, work)| work.cascades()).filter(|cascade| cascade.is_rerun());
    runtime.reruns.resumed.lock().extend(HashSet::from_iter(reruns).into_iter().cloned());
    let mut deliveries = Vec::new();
    let mut unsure = Vec::new();
    for (key, entry) in pending {
        match entry {
            PendingWork::Schedule(progress) => _ = schedules.insert(key, progress),
            PendingWork::Question(question) if question.journal.is_none() => unsure.push(question),
            PendingWork::Budget(used) => runtime.services.meters.flock.restore(used),
            PendingWork::Delivery(delivery) if !is_read_only => deliveries.push(delivery),
            _ => {}
        }
    }
    // A crash may have come between a cancellation and the withdrawal of its decisions.
    let mut cancelled = store.cancelled_among(unsure.iter().flat_map(|it| it.lineage.cascades()).collect()).await?;
    cancelled.extend(abandoned.iter().cloned());
    let mut undecided = unsure.clone();
    undecided.retain(|decision| !decision.lineage.is_cancelled(|id| cancelled.contains(id)));
    runtime.locked(|locked| {
        locked.resume_deliveries(deliveries);
        locked.state.local.board.restore_losses(losses);
        locked.state.local.stored_journals = journals;
        locked.state.local.hold_calls_for(&undecided);
        locked.restore(work);
        abandoned.into_iter().for_each(|call| locked.record_abandoned(call));
        locked.remove_unused_journals();
        locked.add_unsure(unsure);
        locked.withdraw_unsure(&Vec::from_iter(cancelled));
        locked.expire_due_questions();
    });
    Ok(schedules)
}

/// Loads what the pending list refers to, and matches it against the gates.
async fn recover(
    runtime: &Arc<Runtime>,
    store: &DurableStore,
    pending: &[(String, PendingWork)],
    abandoned_calls: &HashSet<CorrelationId>,
) -> Result<RecoveredWork> {
    let mut input_ids = Vec::new();
    let mut claimed_lineages = Vec::new();
    let mut cascades = HashSet::default();
    let mut crash_counts = HashMap::default();
    for (key, entry) in pending.iter().filter(|(_, entry)| !matches!(entry, PendingWork::Delivery(_))) {
        cascades.extend(entry.cascades());
        match entry {
            PendingWork::Input { artifact, .. } => input_ids.push(artifact),
            PendingWork::Run { inputs, lineage, .. } => {
                input_ids.extend(inputs);
                claimed_lineages.push(lineage);
            }
            PendingWork::Failure(cascade) => _ = cascades.insert(cascade),
            PendingWork::Crashes(count) => _ = crash_counts.insert(key.clone(), *count),
            PendingWork::Unreadable(error) => tracing::error!(key, error, "the store has work that cannot be read"),
            PendingWork::Count(_)
            | PendingWork::Schedule(_)
            | PendingWork::Delivery(_)
            | PendingWork::Journal(_)
            | PendingWork::Question(_)
            | PendingWork::Budget(_)
            | PendingWork::OnTemporal(_) => {}
        }
    }
    let inputs = store.artifacts_by_ids(&input_ids).await?;
    store.load_members(claimed_lineages.clone()).await?;
    let input_lineages = inputs.iter().map(|input| &**input.lineage());
    cascades.extend(Lineage::real_cascades(input_lineages.chain(claimed_lineages)));
    let needs_history = runtime.locked(|locked| locked.state.local.board.needs_history());
    let runs = if needs_history { store.runs_of(cascades.iter().copied().collect()).await? } else { Vec::new() };
    let mut cancelled = store.cancelled_among(cascades).await?;
    cancelled.extend(abandoned_calls.iter().cloned());

    let mut recovery = Recovery {
        runtime,
        gates: store.gate_names.iter().enumerate().map(|(gate, name)| ((&*name.agent, &*name.shape), gate)).collect(),
        artifacts: inputs.iter().map(|artifact| (artifact.id().clone(), artifact.clone())).collect(),
        work: RecoveredWork { cancelled, crash_counts, ..RecoveredWork::default() },
    };
    // The runs come first, since they say which inputs have been used.
    recovery.add_ended_runs(runs, pending);
    recovery.add_claimed_runs(pending);
    recovery.add_inputs(inputs, pending);
    recovery.add_window_counts(store, pending);
    recovery.work.past_choices = past_choices::load(runtime, store, recovery.work.firings()).await?;
    Ok(recovery.work)
}

impl RecoveredWork {
    /// The gate and the inputs of each run on record. A run that only reports the fault of a gate is no firing.
    fn firings(&self) -> Vec<(GateId, Vec<ArtifactId>)> {
        let has_fired = |run: &&EndedRun| run.record.failure().is_none_or(|it| it.kind() != FailureKind::Predicate);
        let ended = self.ended_runs.iter().filter(has_fired).map(|run| (run.gate, run.record.inputs().to_vec()));
        let ids = |run: &Start<AnyArtifact>| run.inputs.iter().map(|input| input.id().clone()).collect();
        ended.chain(self.claimed_runs.iter().map(|run| (run.gate, ids(run)))).collect()
    }
}

impl Recovery<'_> {
    fn add_ended_runs(&mut self, runs: Vec<RunRecord>, pending: &[(String, PendingWork)]) {
        let history = History::of_runs(runs);
        let pending_keys: HashSet<_> = pending.iter().map(|(key, _)| key).collect();
        let mut open_failures = HashMap::default();
        for failure in history.unresolved_failures() {
            let is_being_retried = pending_keys.contains(&PendingWork::run_key(&failure.run_id()));
            if !is_being_retried {
                open_failures.insert(failure.run_id(), failure.correlation_id().clone());
            }
        }

        // The note of a failure is obsolete once the run has been retried, or its cascade cancelled.
        let failed_cascades: HashSet<_> =
            open_failures.values().filter(|cascade| !self.work.cancelled.contains(*cascade)).cloned().collect();
        for (key, entry) in pending {
            if matches!(entry, PendingWork::Failure(cascade) if !failed_cascades.contains(cascade)) {
                self.work.obsolete_keys.push(key.clone());
            }
        }

        for record in history.runs {
            // A run that has failed several times blocks only once.
            let is_open_failure = record.failure.is_some() && open_failures.remove(&record.id()).is_some();
            if let Some(gate) = self.runtime.matcher.gate_of(&record) {
                self.work.ended_runs.push(EndedRun { gate, record, is_open_failure });
            }
        }
    }

    /// A run that cannot start again is dropped. Its inputs are still pending one by one, so `add_inputs` reports them.
    fn add_claimed_runs(&mut self, pending: &[(String, PendingWork)]) {
        for (key, entry) in pending {
            let PendingWork::Run { agent, gate: shape, inputs, lineage } = entry else { continue };
            let inputs: Option<Vec<_>> = inputs.iter().map(|id| self.artifacts.get(id).cloned()).collect();
            if let Some(inputs) = inputs
                && let Some(gate) = self.gate_named(agent, shape)
                && let Ok(start) = self.runtime.matcher.rebuild_start(gate, inputs, Arc::new(lineage.clone()))
            {
                self.work.claimed_runs.push(start);
            } else {
                self.work.obsolete_keys.push(key.clone());
            }
        }
    }

    fn add_inputs(&mut self, in_store_order: Vec<AnyArtifact>, pending: &[(String, PendingWork)]) {
        let runtime = self.runtime;
        let uses = input_uses(&self.work.ended_runs, &self.work.claimed_runs);
        let mut by_artifact = HashMap::<_, Vec<RestoredInput>>::default();
        for (key, entry) in pending {
            let PendingWork::Input {
                artifact: id,
                agent,
                gate: shape,
                cascades,
                uncorrelated,
                faulted,
                publish_routes,
                ordinal,
            } = entry
            else {
                continue;
            };
            let artifact = self.artifacts.get(id);
            let gate = self.gate_named(agent, shape);
            let matched = match (artifact, gate) {
                (None, _) => Err(Error::UnknownArtifact(id.clone())),
                (_, None) if runtime.agent(agent).is_none() => Err(Error::UnknownAgent(agent.clone())),
                (_, None) => Err(Error::Incompatible(format!("it no longer has the gate `{shape}`"))),
                (Some(artifact), Some(gate)) => runtime.matcher.match_stored(gate, artifact, *faulted),
            };
            match matched {
                Ok((_, mut gate_match)) => {
                    gate_match.publish_routes = *publish_routes;
                    let used = uses.get(&(gate_match.gate, id)).copied().unwrap_or(InputUse::Unused);
                    if let Some(input) = runtime.plan.restored_input(gate_match, *uncorrelated, *ordinal, used) {
                        by_artifact.entry(id).or_default().push(input);
                    }
                }
                Err(_) if self.is_cancelled(artifact, &cascades[0]) => self.work.obsolete_keys.push(key.clone()),
                Err(error) => {
                    tracing::warn!(agent, artifact = %id, "unfinished work cannot be taken up");
                    if let (Some(artifact), Some(gate)) = (artifact, gate) {
                        self.work.unreadable_inputs.extend(UnreadableInput::new(runtime, gate, artifact));
                    }
                    let type_name = artifact.map_or("an artifact", |artifact| artifact.header().info.name);
                    let outermost = artifact.map_or(&cascades[0], AnyArtifact::outermost_correlation_id);
                    self.work.stranded_calls.extend(cascades.iter().filter(|it| it.is_call()).cloned());
                    let waiting = Waiting::stranded(agent, outermost, (type_name, id), error.to_string());
                    self.work.stranded_inputs.push(StrandedInput { waiting, key: key.clone() });
                }
            }
        }
        for artifact in in_store_order {
            if let Some(mut inputs) = by_artifact.remove(artifact.id()) {
                inputs.sort_by_key(|input| input.gate());
                self.work.inputs.push((artifact, inputs));
            }
        }
    }

    fn add_window_counts(&mut self, store: &DurableStore, pending: &[(String, PendingWork)]) {
        for (key, entry) in pending {
            if let PendingWork::Count(count) = entry
                && let Some(gate) = store.gate_names.iter().position(|name| name.count_key() == *key)
            {
                self.work.window_counts.push((gate, *count));
            }
        }
    }

    fn gate_named(&self, agent: &str, shape: &str) -> Option<GateId> {
        self.gates.get(&(agent, shape)).copied()
    }

    /// Whether a pending input is cancelled. If its artifact is missing, only its `cascade` is known.
    fn is_cancelled(&self, artifact: Option<&AnyArtifact>, cascade: &CorrelationId) -> bool {
        match artifact {
            Some(artifact) => artifact.lineage().is_cancelled(|cascade| self.work.cancelled.contains(cascade)),
            None => self.work.cancelled.contains(cascade),
        }
    }
}

/// The inputs that runs have taken, by gate and artifact. A claim counts for more than a run that has ended.
fn input_uses<'a>(
    ended_runs: &'a [EndedRun],
    claimed_runs: &'a [Start<AnyArtifact>],
) -> HashMap<(GateId, &'a ArtifactId), InputUse> {
    let mut uses = HashMap::default();
    for run in ended_runs {
        uses.extend(run.record.inputs().iter().map(|input| ((run.gate, input), InputUse::Consumed)));
    }
    for run in claimed_runs {
        uses.extend(run.inputs.iter().map(|input| ((run.gate, input.id()), InputUse::Claimed)));
    }
    uses
}

impl UnreadableInput {
    /// `None` if the gate has no slot for the artifact's type.
    fn new(runtime: &Runtime, gate: GateId, artifact: &AnyArtifact) -> Option<Self> {
        let slots = runtime.plan.gates[gate].spec.slots;
        let slot = slots.iter().position(|slot| slot.info.name == artifact.type_name())?;
        Some(Self { gate, slot, lineage: artifact.lineage().clone() })
    }
}

impl Locked<'_> {
    fn restore(&mut self, mut work: RecoveredWork) {
        let board = &mut self.state.local.board;
        let now = self.runtime.clock.now();
        for EndedRun { gate, record, is_open_failure } in work.ended_runs {
            let inputs: Vec<_> = record.inputs().iter().map(ArtifactId::fingerprint).collect();
            board.restore_ended_run(gate, &record.lineage, &inputs, record.is_reentry);
            if is_open_failure {
                board.restore_failure(gate, None, &record.lineage);
            }
        }
        for UnreadableInput { gate, slot, lineage } in &work.unreadable_inputs {
            board.restore_failure(*gate, Some(*slot), lineage);
        }
        for start in work.claimed_runs {
            let inputs: Vec<_> = start.inputs.iter().map(ArtifactRef::fingerprint).collect();
            board.restore_ended_run(start.gate, &start.lineage, &inputs, false);
            board.restore_run(start);
        }
        for inputs in work.past_choices {
            board.restore_choice(inputs);
        }
        for (artifact, inputs) in work.inputs {
            let arrived_at = artifact.header().created_at.min(now);
            board.restore_input(arrived_at, &artifact, artifact.visibility().embargo(), inputs);
        }
        for (gate, count) in work.window_counts {
            board.restore_count_window(gate, count);
        }
        board.end_restore(now, work.cancelled.into_iter().collect());
        self.state.local.stranded_calls = work.stranded_calls;
        for input in work.stranded_inputs {
            self.state.local.stranded.entry(input.waiting.correlation_id().clone()).or_default().push(input);
        }
        self.commit_bookkeeping(work.obsolete_keys.into_iter().map(|key| (key, None)).collect());
        self.state.local.quarantine.begin();
        self.handle_effects();
        if self.is_read_only() {
            return;
        }
        self.quarantine_suspects(&mut work.crash_counts);
        self.commit_bookkeeping(work.crash_counts.into_keys().map(|key| (key, None)).collect());
    }
}
