//! What goes into a board and what comes out, in terms that the reference model shares.

use std::fmt;
use std::rc::Rc;
use std::sync::Arc;

use super::workflow::{Gate, Workflow};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::board::{Arrival, ArtifactRef, Board, Effect, GateMatch, Limits, MatchOutcome, Plan, RunKey};
use crate::data::lineage::Lineage;
use crate::spec::Pairing;

pub(super) const UNLIMITED: Limits =
    Limits { max_agent_iterations: 1000, max_waiting: None, max_wait: None, is_isolated: false };

/// Where something comes from, worked out without [`Lineage`].
#[derive(Clone)]
pub(super) struct Descent {
    /// Its own cascade comes first.
    pub(super) cascades: Vec<usize>,
    /// Itself and its ancestors, each as a kind and one of that kind. A run and an item of a fan-out are ancestors too.
    pub(super) items: Vec<(String, usize)>,
    /// The inputs of its run by group, or nothing for a publish.
    pub(super) groups: Rc<Vec<Vec<Descent>>>,
}

impl Descent {
    /// Rule 5. The branches of another cascade, and of what `all` collected, end here.
    pub(super) fn of_run(paired: &[Artifact], collected: &[Artifact]) -> Self {
        let mut run = paired[0].descent.clone();
        for input in paired.iter().chain(collected) {
            input.descent.cascades.iter().for_each(|cascade| push_new(&mut run.cascades, *cascade));
        }
        for input in paired.iter().filter(|input| input.descent.cascade() == paired[0].descent.cascade()) {
            input.descent.items.iter().for_each(|item| push_new(&mut run.items, item.clone()));
        }
        run
    }

    /// The same at `gate`, where a batch has the k-th of each type as one group.
    pub(super) fn of_run_at(gate: &Gate, paired: &[Artifact], collected: &[Artifact]) -> Self {
        let size: usize = gate.spec.slots.iter().map(|slot| slot.take.paired_count()).sum();
        let count = if gate.spec.batch.is_some() { (paired.len() / size).max(1) } else { 1 };
        let mut groups = vec![Vec::from_iter(collected.iter().map(|it| it.descent.clone())); count];
        for slot in gate.spec.slots {
            for (nth, input) in paired.iter().filter(|input| input.kind == slot.info.name).enumerate() {
                groups[nth / slot.take.paired_count().max(1)].push(input.descent.clone());
            }
        }
        let run = Self { groups: Rc::new(groups), ..Self::of_run(paired, collected) };
        if gate.spec.batch.is_some() { run.of_batch(paired) } else { run }
    }

    /// Work stops once each of its groups has an input that is cancelled.
    pub(super) fn is_cancelled(&self, cancelled: &[usize]) -> bool {
        if self.groups.is_empty() || !self.cascades.iter().any(|it| cancelled.contains(it)) {
            return cancelled.contains(&self.cascade());
        }
        self.groups.iter().all(|group| group.iter().any(|input| input.is_cancelled(cancelled)))
    }

    /// A batch descends only from what all its inputs do.
    fn of_batch(mut self, inputs: &[Artifact]) -> Self {
        let own: Vec<_> = inputs.iter().filter(|input| input.descent.cascade() == self.cascade()).collect();
        self.items.retain(|item| own.iter().all(|input| input.descent.items.contains(item)));
        self
    }

    pub(super) fn has(&self, artifact: &Facts) -> bool {
        self.items.contains(&(artifact.kind.to_owned(), artifact.id))
    }

    /// Whether it descends from this artifact, and from no other of its kind.
    pub(super) fn has_only(&self, artifact: &Facts) -> bool {
        self.has(artifact) && self.items.iter().filter(|item| item.0 == artifact.kind).count() == 1
    }

    pub(super) fn cascade(&self) -> usize {
        self.cascades[0]
    }

    /// Rule 1: one cascade, and an ancestor in common of every kind that both descend from.
    pub(super) fn may_meet(&self, other: &Self) -> bool {
        self.cascade() == other.cascade() && self.has_no_rival_of(other)
    }

    pub(super) fn has_no_rival_of(&self, other: &Self) -> bool {
        let shares_item = |kind: &str| self.items.iter().any(|item| item.0 == kind && other.items.contains(item));
        self.items.iter().all(|mine| other.items.iter().all(|it| it.0 != mine.0) || shares_item(&mine.0))
    }
}

impl fmt::Debug for Descent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cascades {:?} items {:?}", self.cascades, self.items)
    }
}

fn push_new<T: PartialEq>(list: &mut Vec<T>, item: T) {
    if !list.contains(&item) {
        list.push(item);
    }
}

pub(super) type Artifact = Rc<Facts>;

#[derive(Clone)]
pub(super) struct Facts {
    /// Lower is older.
    pub(super) id: usize,
    pub(super) kind: &'static str,
    pub(super) descent: Descent,
    pub(super) is_publish: bool,
    pub(super) is_uncorrelated: bool,
    pub(super) tenant: Option<&'static str>,
    pub(super) key: u8,
    pub(super) embargo: Option<Time>,
    /// The gates whose filters it passes.
    pub(super) gates: Vec<usize>,
    /// The one of them whose predicate panics.
    pub(super) faults: Option<usize>,
    /// The types that its cascade had when it came.
    pub(super) kinds_before: Vec<&'static str>,
    /// Only the board reads this.
    pub(super) lineage: Arc<Lineage>,
}

impl fmt::Debug for Facts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { id, kind, descent, is_uncorrelated, tenant, key, embargo, gates, faults, .. } = self;
        write!(
            f,
            "{kind}{id} {descent:?} uncorrelated {is_uncorrelated} {tenant:?} key {key} {embargo:?} \
             to {gates:?} faults {faults:?}"
        )
    }
}

impl ArtifactRef for Artifact {
    fn lineage(&self) -> &Arc<Lineage> {
        &self.lineage
    }

    fn fingerprint(&self) -> u64 {
        self.id as u64
    }
}

pub(super) fn cascade_id(cascade: usize) -> CorrelationId {
    cascade.to_string().into()
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Firing {
    pub(super) agent: usize,
    /// By slot, and then oldest first.
    pub(super) inputs: Vec<usize>,
    pub(super) tenant: Option<String>,
    pub(super) must_fail: bool,
}

#[derive(Clone, Debug)]
pub(super) enum Event {
    Publish(Artifact),
    Finish {
        run: Firing,
        failed: bool,
        outputs: Vec<Artifact>,
    },
    Cancel(usize),
    /// Starts every partial batch.
    Flush,
    Tick,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Outcome {
    Started(Firing),
    Aborted(Firing),
    Expired { agent: usize, artifact: usize },
}

/// Drives the real board.
pub(super) struct Driver<'a> {
    workflow: &'a Workflow,
    pub(super) board: Board<Artifact>,
    pub(super) running: Vec<(Firing, RunKey, Arc<Lineage>, usize)>,
}

impl<'a> Driver<'a> {
    pub(super) fn new(workflow: &'a Workflow, limits: Limits) -> Self {
        Self { workflow, board: Board::new(Arc::new(Plan::flat(&workflow.agents, None, limits))), running: Vec::new() }
    }

    pub(super) fn apply(&mut self, now: Time, event: &Event) -> Vec<Outcome> {
        self.feed(now, event);
        self.take_outcomes()
    }

    /// Leaves the effects on the board.
    pub(super) fn feed(&mut self, now: Time, event: &Event) {
        match event {
            Event::Publish(artifact) => self.board.publish(now, &self.arrival(artifact)),
            Event::Finish { run, failed, outputs } => {
                let (_, key, ..) = self.running.remove(self.running.iter().position(|it| it.0 == *run).unwrap());
                let outputs: Vec<_> = outputs.iter().map(|output| self.arrival(output)).collect();
                self.board.finish(now, key, *failed, &outputs, None);
            }
            Event::Cancel(cascade) => self.board.cancel(now, &cascade_id(*cascade)),
            Event::Flush => while self.board.flush(now) {},
            Event::Tick => self.board.tick(now),
        }
    }

    pub(super) fn take_outcomes(&mut self) -> Vec<Outcome> {
        let mut outcomes = Vec::new();
        while let Some(effect) = self.board.next_effect() {
            outcomes.extend(self.outcome(effect));
        }
        outcomes
    }

    fn outcome(&mut self, effect: Effect<Artifact>) -> Option<Outcome> {
        Some(match effect {
            Effect::Start(start) => {
                let gate = &self.workflow.gates[start.gate];
                let mut inputs = start.inputs.to_vec();
                for slot in inputs.chunk_by_mut(|a, b| a.kind == b.kind && gate.collects(a.kind)) {
                    slot.sort_by_key(|input| input.id);
                }
                let inputs = inputs.iter().map(|input| input.id).collect();
                let tenant = start.tenant.as_deref().map(str::to_owned);
                let firing = Firing { agent: start.agent, inputs, tenant, must_fail: start.forced_failure.is_some() };
                self.running.push((firing.clone(), start.key, start.lineage, start.gate));
                Outcome::Started(firing)
            }
            Effect::Abort(key) => {
                Outcome::Aborted(self.running.remove(self.running.iter().position(|it| it.1 == key).unwrap()).0)
            }
            Effect::Expired { gate, artifact, .. } => {
                Outcome::Expired { agent: self.workflow.gates[gate].agent, artifact: artifact.id }
            }
            Effect::Lost(_)
            | Effect::Dropped(..)
            | Effect::Settled(_)
            | Effect::StandInSettled(_)
            | Effect::Returned { .. }
            | Effect::Abandoned(_)
            | Effect::CancelEffects(_) => {
                return None;
            }
        })
    }

    fn arrival(&self, artifact: &Artifact) -> Arrival<Artifact> {
        let gate_match = |&nth: &usize| {
            let gate = &self.workflow.gates[nth];
            let outcome = match gate.spec.pairing {
                _ if artifact.faults == Some(nth) => MatchOutcome::Faulted("panicked".into()),
                Pairing::Join(_) => MatchOutcome::Keyed(vec![artifact.key].into()),
                _ => MatchOutcome::Accepted,
            };
            let tenant = artifact.tenant.filter(|_| gate.per_tenant).map(Into::into);
            let slot = gate.slot_of(artifact.kind).unwrap();
            let required = self.board.plan.type_before_late_offer(nth, slot);
            let follows_required = required.is_some_and(|kind| artifact.kinds_before.contains(&kind));
            GateMatch { follows_required, ..GateMatch::new(nth, slot, tenant, outcome) }
        };
        let matches = artifact.gates.iter().map(gate_match).collect();
        Arrival {
            artifact: artifact.clone(),
            is_uncorrelated: artifact.is_uncorrelated,
            embargo: artifact.embargo,
            matches,
        }
    }

    /// The agent and the artifact of every input that the report would show, sorted.
    pub(super) fn waiting(&self) -> Vec<(usize, usize)> {
        let stalls: Vec<_> = self.board.stalls(None).collect();
        let mut waiting: Vec<_> =
            stalls.iter().flat_map(|stall| stall.artifacts.iter().map(|artifact| (stall.agent, artifact.id))).collect();
        waiting.sort_unstable();
        waiting
    }
}
