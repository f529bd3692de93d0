//! Takes up the unfinished work in a durable store.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::board::{ArtifactRef, GateId, InputUse, RestoredInput, Start};
use crate::data::lineage::Lineage;
use crate::data::record::RunRecord;
use crate::runtime::{Locked, Runtime};
use crate::store::{Durable, History, Pending, Progress};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result, Waiting};

/// Work that this flock cannot take up. It stays in the store, for a flock that can, until its cascade is cancelled.
pub(super) struct Stranded {
    pub(super) waiting: Waiting,
    pub(super) key: String,
}

/// All that a restart finds, judged and ready for the board.
#[derive(Default)]
struct Found {
    ended: Vec<(GateId, RunRecord, bool)>,
    claimed: Vec<Start<AnyArtifact>>,
    inputs: Vec<(AnyArtifact, Vec<RestoredInput>)>,
    counts: Vec<(GateId, u64)>,
    unreadable: Vec<(GateId, usize, Arc<Lineage>)>,
    stranded: Vec<Stranded>,
    cancelled: HashSet<CorrelationId>,
    obsolete: Vec<String>,
}

struct Resuming<'a> {
    runtime: &'a Runtime,
    gates: HashMap<(&'a str, &'a str), GateId>,
    artifacts: HashMap<ArtifactId, AnyArtifact>,
    found: Found,
}

/// Gives where the schedules stand, by key.
pub(super) async fn resume(runtime: &Arc<Runtime>) -> Result<HashMap<String, Progress>> {
    let Some(store) = runtime.store().durable() else { return Ok(HashMap::default()) };
    let is_reading = runtime.locked(|locked| locked.is_read_only());
    let pending = if is_reading { store.own_pending().await? } else { store.lead().await? };
    let found = find(runtime, store, &pending).await?;
    runtime.locked(|locked| locked.restore(found));
    let schedules =
        pending.into_iter().filter_map(|(key, it)| if let Pending::Schedule(at) = it { Some((key, at)) } else { None });
    Ok(schedules.collect())
}

async fn find(runtime: &Arc<Runtime>, store: &Durable, pending: &[(String, Pending)]) -> Result<Found> {
    let (mut ids, mut cascades) = (Vec::new(), HashSet::default());
    for (key, work) in pending {
        cascades.extend(work.cascades());
        match work {
            Pending::Input { artifact, .. } => ids.push(artifact),
            Pending::Run { inputs, .. } => ids.extend(inputs),
            Pending::Failure(cascade) => _ = cascades.insert(cascade),
            Pending::Broken(error) => tracing::error!(key, error, "the store has work that cannot be read"),
            Pending::Count(_) | Pending::Schedule(_) | Pending::Elsewhere(_) => {}
        }
    }
    let in_order = store.by_ids(&ids).await?;
    let claimed =
        pending.iter().filter_map(|(_, it)| if let Pending::Run { lineage, .. } = it { Some(lineage) } else { None });
    store.load_members(claimed.clone().collect()).await?;
    cascades.extend(Lineage::real_cascades(in_order.iter().map(|input| &**input.lineage()).chain(claimed)));
    let needs_history = runtime.locked(|locked| locked.state.local.board.needs_history());
    let runs = if needs_history { store.runs_of(cascades.iter().copied().collect()).await? } else { Vec::new() };
    let cancelled = store.cancelled_among(cascades).await?;

    let gates = store.gates.iter().enumerate().map(|(id, name)| ((&*name.agent, &*name.shape), id)).collect();
    let artifacts = in_order.iter().map(|artifact| (artifact.id().clone(), artifact.clone())).collect();
    let mut resuming = Resuming { runtime, gates, artifacts, found: Found { cancelled, ..Found::default() } };
    resuming.ended_runs(runs, pending);
    resuming.claimed_runs(pending);
    resuming.inputs(in_order, pending);
    for (key, count) in
        pending.iter().filter_map(|(key, it)| if let Pending::Count(n) = it { Some((key, *n)) } else { None })
    {
        resuming
            .found
            .counts
            .extend(store.gates.iter().position(|it| it.count_key() == *key).map(|gate| (gate, count)));
    }
    Ok(resuming.found)
}

impl Resuming<'_> {
    fn ended_runs(&mut self, runs: Vec<RunRecord>, pending: &[(String, Pending)]) {
        let history = History { runs, ..History::default() };
        let retried: HashSet<_> = pending.iter().map(|(key, _)| key).collect();
        let open = history.open_failures().into_iter().filter(|it| !retried.contains(&Pending::run_key(&it.run_id())));
        let mut open: HashMap<_, _> = open.map(|it| (it.run_id(), it.correlation_id().clone())).collect();
        let failed: HashSet<_> = open.values().filter(|id| !self.found.cancelled.contains(*id)).cloned().collect();
        let mended = pending.iter().filter(|(_, it)| matches!(it, Pending::Failure(id) if !failed.contains(id)));
        self.found.obsolete.extend(mended.map(|(key, _)| key.clone()));
        for run in history.runs {
            let blocks = run.failure.is_some() && open.remove(&run.id()).is_some();
            self.found.ended.extend(self.runtime.matcher.gate_of(&run).map(|gate| (gate, run, blocks)));
        }
    }

    /// If one cannot start again, its inputs are still pending one by one, and are reported there.
    fn claimed_runs(&mut self, pending: &[(String, Pending)]) {
        for (key, work) in pending {
            let Pending::Run { agent, gate, inputs, lineage } = work else { continue };
            let inputs: Option<Vec<_>> = inputs.iter().map(|id| self.artifacts.get(id).cloned()).collect();
            let gate = self.gates.get(&(agent.as_str(), gate.as_str()));
            match gate
                .zip(inputs)
                .map(|(gate, inputs)| self.runtime.matcher.start_again(*gate, inputs, Arc::new(lineage.clone())))
            {
                Some(Ok(start)) => self.found.claimed.push(start),
                _ => self.found.obsolete.push(key.clone()),
            }
        }
    }

    fn inputs(&mut self, in_order: Vec<AnyArtifact>, pending: &[(String, Pending)]) {
        let Self { runtime, gates, artifacts, found } = self;
        let claimed = found.claimed.iter().flat_map(|run| run.inputs.iter().map(|input| (run.gate, input.id())));
        let claimed: HashSet<_> = claimed.collect();
        let ended = found.ended.iter().flat_map(|(gate, run, _)| run.inputs().iter().map(|input| (*gate, input)));
        let ended: HashSet<_> = ended.collect();
        let mut holds = HashMap::<_, Vec<RestoredInput>>::default();
        for (key, work) in pending {
            let Pending::Input { artifact: id, agent, gate: shape, cascades, plain, faulted, company, ordinal } = work
            else {
                continue;
            };
            let (artifact, gate) = (artifacts.get(id), gates.get(&(agent.as_str(), shape.as_str())).copied());
            let judged = match (artifact, gate) {
                (None, _) => Err(Error::UnknownArtifact(id.clone())),
                (_, None) if runtime.agent(agent).is_none() => Err(Error::UnknownAgent(agent.clone())),
                (_, None) => Err(Error::Incompatible(format!("it no longer has the gate `{shape}`"))),
                (Some(artifact), Some(gate)) => runtime.matcher.judge_again(gate, artifact, *faulted),
            };
            let is_cancelled = |id: &CorrelationId| found.cancelled.contains(id);
            let is_cancelled =
                artifact.map_or(is_cancelled(&cascades[0]), |it| it.lineage().is_cancelled(is_cancelled));
            match judged {
                Ok((_, mut gate_match)) => {
                    gate_match.company = *company;
                    let at = (gate_match.gate, id);
                    let used = match (claimed.contains(&at), ended.contains(&at)) {
                        (true, _) => InputUse::Claimed,
                        (false, true) => InputUse::Consumed,
                        (false, false) => InputUse::Unused,
                    };
                    if let Some(input) = runtime.plan.restored_input(gate_match, *plain, *ordinal, used) {
                        holds.entry(id).or_default().push(input);
                    }
                }
                Err(_) if is_cancelled => found.obsolete.push(key.clone()),
                Err(error) => {
                    tracing::warn!(agent, artifact = %id, "unfinished work cannot be taken up");
                    if let Some((artifact, gate)) = artifact.zip(gate) {
                        let slot = runtime.plan.gates[gate]
                            .spec
                            .slots
                            .iter()
                            .position(|it| it.info.name == artifact.type_name());
                        found.unreadable.extend(slot.map(|slot| (gate, slot, artifact.lineage().clone())));
                    }
                    let type_name = artifact.map_or("an artifact", |artifact| artifact.header().info.name);
                    let waiting = Waiting::stranded(agent, &cascades[0], (type_name, id), error.to_string());
                    found.stranded.push(Stranded { waiting, key: key.clone() });
                }
            }
        }
        for artifact in in_order {
            if let Some(mut holds) = holds.remove(artifact.id()) {
                holds.sort_by_key(|kept| kept.gate());
                found.inputs.push((artifact, holds));
            }
        }
    }
}

impl Locked<'_> {
    fn restore(&mut self, found: Found) {
        let (board, now) = (&mut self.state.local.board, self.runtime.clock.now());
        for (gate, run, blocks) in found.ended {
            let inputs: Vec<_> = run.inputs().iter().map(ArtifactId::fingerprint).collect();
            board.restore_ended(gate, &run.lineage, &inputs, run.is_reentry);
            if blocks {
                board.restore_failure(gate, None, &run.lineage);
            }
        }
        found.unreadable.iter().for_each(|(gate, slot, lineage)| board.restore_failure(*gate, Some(*slot), lineage));
        for start in found.claimed {
            board.restore_ended(
                start.gate,
                &start.lineage,
                &Vec::from_iter(start.inputs.iter().map(ArtifactRef::fingerprint)),
                false,
            );
            board.restore_run(start);
        }
        for (artifact, holds) in found.inputs {
            board.restore_input(
                artifact.header().created_at.min(now),
                &artifact,
                artifact.visibility().embargo(),
                holds,
            );
        }
        found.counts.into_iter().for_each(|(gate, count)| board.restore_count(gate, count));
        board.end_restore(now, found.cancelled.into_iter().collect());
        for stranded in found.stranded {
            self.state.local.stranded.entry(stranded.waiting.correlation_id().clone()).or_default().push(stranded);
        }
        self.commit_bookkeeping(found.obsolete.into_iter().map(|key| (key, None)).collect());
        self.handle_effects();
    }
}
