//! Plays a random workflow on the board: publishes, completions in any order, failures, cancellations and time.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use fastrand::Rng;

use super::events::{Artifact, Descent, Driver, Event, Facts, Firing, Outcome, cascade_id};
use super::workflow::{TYPES, Workflow, seconds};
use crate::base::clock::Time;
use crate::base::const_text::hash_name;
use crate::board::Limits;
use crate::data::lineage::Lineage;
use crate::spec::Amount;

/// Runs make nothing once there are this many artifacts, which ends nested fan-outs.
const MAX_ARTIFACTS: usize = 150;

pub(super) struct Step {
    pub(super) now: Time,
    pub(super) event: Event,
    pub(super) outcomes: Vec<Outcome>,
    pub(super) waiting: Vec<(usize, usize)>,
    /// The cascades that the board still knows.
    pub(super) unfinished: Vec<usize>,
}

pub(super) struct History<'a> {
    pub(super) workflow: &'a Workflow,
    pub(super) limits: Limits,
    pub(super) driver: Driver<'a>,
    pub(super) artifacts: Vec<Artifact>,
    pub(super) steps: Vec<Step>,
    rng: Rng,
    now: Time,
    cascades: usize,
    cancelled: Vec<usize>,
    /// One in this many runs fails, or artifacts is embargoed. Some histories have next to none.
    odds: u8,
}

impl<'a> History<'a> {
    /// Ends with nothing running, no timer set, and every cascade that was left cancelled.
    pub(super) fn play(workflow: &'a Workflow, limits: Limits, mut rng: Rng) -> Self {
        let (driver, odds) = (Driver::new(workflow, limits), [5, 12, 255][rng.usize(..3)]);
        let (artifacts, steps, now, cancelled) = Default::default();
        let mut history = Self { workflow, limits, driver, artifacts, steps, rng, now, cascades: 1, cancelled, odds };
        let publishes = history.rng.u8(3..16);
        for _ in 0..history.rng.usize(10..70) {
            history.random_step(publishes);
        }
        history.run_dry();
        let mut left: Vec<_> = (0..history.cascades).collect();
        history.rng.shuffle(&mut left);
        for cascade in left {
            history.cancel(cascade);
            history.run_dry();
        }
        history
    }

    fn random_step(&mut self, publishes: u8) {
        if self.rng.u8(..5) == 0 {
            self.now = self.now.after(Duration::from_secs(self.rng.u64(1..4)));
        }
        match self.rng.u8(..30) {
            0 => {
                let cascade = self.rng.usize(self.cascades.saturating_sub(5)..self.cascades);
                self.cancel(cascade);
            }
            1 if self.rng.bool() => self.apply(Event::Flush),
            1 => self.apply(Event::Tick),
            roll if roll <= publishes || self.driver.running.is_empty() => self.publish(),
            _ => self.finish(),
        }
    }

    fn run_dry(&mut self) {
        loop {
            if !self.driver.running.is_empty() {
                self.finish();
            } else if let Some(deadline) = self.driver.board.next_deadline() {
                self.now = self.now.max(deadline);
                self.apply(Event::Tick);
            } else {
                return;
            }
        }
    }

    fn apply(&mut self, event: Event) {
        let outcomes = self.driver.apply(self.now, &event);
        let unfinished = (0..self.cascades).filter(|&it| self.driver.board.is_unfinished(&cascade_id(it))).collect();
        self.steps.push(Step { now: self.now, event, outcomes, waiting: self.driver.waiting(), unfinished });
    }

    /// As in the runtime, cancelling a finished cascade does not reach the board.
    fn cancel(&mut self, cascade: usize) {
        if self.driver.board.is_unfinished(&cascade_id(cascade)) && !self.cancelled.contains(&cascade) {
            self.cancelled.push(cascade);
            self.apply(Event::Cancel(cascade));
        }
    }

    fn publish(&mut self) {
        let is_uncorrelated = self.rng.u8(..4) == 0;
        let mut cascade = self.rng.usize(self.cascades.saturating_sub(3)..self.cascades);
        if is_uncorrelated || self.cancelled.contains(&cascade) || self.rng.u8(..10) == 0 {
            cascade = self.cascades;
            self.cascades += 1;
        }
        let among = [1, 2, 3, 3, 5][self.rng.usize(..5)];
        let (kind, id) = (self.rng.usize(..among), self.artifacts.len());
        let descent = Descent { cascades: vec![cascade], items: Vec::new(), groups: Rc::default() };
        let mut lineage = Lineage::new(cascade_id(cascade));
        self.driver.board.plan.add_publish_branch(&mut lineage, hash_name(TYPES[kind]), id as u64, id as u64 + 1);
        let artifact = self.artifact(TYPES[kind], descent, Arc::new(lineage), Some(is_uncorrelated), None);
        self.apply(Event::Publish(artifact));
    }

    fn finish(&mut self) {
        let (run, _, lineage, gate) = self.driver.running[self.rng.usize(..self.driver.running.len())].clone();
        let failed = run.must_fail || self.rng.u8(..self.odds) == 0;
        let (paired, collected) = self.inputs_of(&run);
        let mut descent = Descent::of_run_at(&self.workflow.gates[gate], &paired, &collected);
        let lineage =
            lineage.with_stand_in(|| format!("stand-in {}", self.steps.len()).into()).map_or(lineage, Arc::new);
        let (agent, nth) = (&self.workflow.agents[run.agent], self.steps.len());
        descent.items.push((format!("run of {}", agent.name), nth));
        let plan = self.driver.board.plan.clone();
        let assigner = plan.branch_assigner(Default::default(), agent.name, agent.outputs, || (nth as u64 + 1) << 32);
        let width = [0, 1, 2, 2, 3, 3, 4, 11][self.rng.usize(..8)];
        let mut outputs = Vec::new();
        // The store refuses the outputs of a run that has collected something cancelled.
        let makes_outputs = !failed && !descent.is_cancelled(&self.cancelled) && self.artifacts.len() < MAX_ARTIFACTS;
        for output in agent.outputs.iter().filter(|_| makes_outputs) {
            let items: Vec<_> = match output.amount {
                Amount::FanOut { .. } => (0..width).map(Some).collect(),
                Amount::Optional if self.rng.bool() => Vec::new(),
                _ => vec![None],
            };
            for item in items {
                let mut descent = descent.clone();
                descent.items.extend(item.map(|item| (format!("item of {}", agent.name), nth * 100 + item)));
                let lineage =
                    assigner.output_lineage(&lineage, output.info.name_hash, item, self.artifacts.len() as u64);
                outputs.push(self.artifact(output.info.name, descent, lineage, None, run.tenant.as_deref()));
            }
        }
        self.apply(Event::Finish { run, failed, outputs });
    }

    /// How many cancellations there have been by this time.
    pub(super) fn cancelled_before(&self, time: Time) -> usize {
        self.steps.iter().filter(|step| step.now <= time && matches!(step.event, Event::Cancel(_))).count()
    }

    /// Those that paired, and those that `all` collected.
    pub(super) fn inputs_of(&self, run: &Firing) -> (Vec<Artifact>, Vec<Artifact>) {
        let inputs = run.inputs.iter().map(|&id| self.artifacts[id].clone());
        inputs.partition(|input| {
            run.must_fail || !self.workflow.gates_of(run.agent).any(|gate| gate.collects(input.kind))
        })
    }

    /// `publish` says of a publish whether it is uncorrelated.
    fn artifact(
        &mut self,
        kind: &'static str,
        mut descent: Descent,
        lineage: Arc<Lineage>,
        publish: Option<bool>,
        served: Option<&str>,
    ) -> Artifact {
        let rng = &mut self.rng;
        let any_tenant = [Some("x"), Some("y"), None, None][rng.usize(..4)];
        let tenant = ["x", "y"].into_iter().find(|tenant| served == Some(tenant)).or(any_tenant);
        let embargo = (rng.u8(..self.odds) == 0).then(|| self.now.after(seconds(rng)));
        let consumers = self.workflow.gates.iter().enumerate().filter(|(_, gate)| gate.slot_of(kind).is_some());
        let gates: Vec<_> = consumers.map(|(nth, _)| nth).filter(|_| rng.u8(..12) > 0).collect();
        let faults = rng.choice(gates.iter().copied()).filter(|_| rng.u32(..4 * u32::from(self.odds)) == 0);
        let (id, key) = (self.artifacts.len(), rng.u8(..3));
        let (is_publish, is_uncorrelated) = (publish.is_some(), publish == Some(true));
        descent.items.push((kind.to_owned(), id));
        let earlier = self.artifacts.iter().filter(|it| it.descent.cascade() == descent.cascade());
        let kinds_before = earlier.map(|it| it.kind).collect();
        let facts = Facts {
            id,
            kind,
            descent,
            is_publish,
            is_uncorrelated,
            tenant,
            key,
            embargo,
            gates,
            faults,
            kinds_before,
            lineage,
        };
        self.artifacts.push(Rc::new(facts));
        self.artifacts[id].clone()
    }
}
