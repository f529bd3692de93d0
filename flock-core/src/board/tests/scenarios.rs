//! Short histories of several agents, reduced from seeds on which the board and the reference model differed.

use std::rc::Rc;
use std::sync::Arc;

use super::events::{Driver, Event, Facts, Outcome, UNLIMITED};
use super::regressions::{named, second};
use super::workflow::Workflow;
use crate::base::const_text::hash_name;
use crate::data::lineage::Lineage;
use crate::spec::wiring::fixtures::{agent, gate, on, output, slot, step};
use crate::spec::{BatchSpec, GateSpec, SlotSpec, Take};

/// Numbers the artifacts from 0, and gives each to every gate that has its type.
struct Scenario<'a> {
    workflow: &'a Workflow,
    driver: Driver<'a>,
    artifacts: usize,
    second: usize,
}

impl<'a> Scenario<'a> {
    fn new(workflow: &'a Workflow) -> Self {
        Self { workflow, driver: Driver::new(workflow, UNLIMITED), artifacts: 0, second: 0 }
    }

    fn apply(&mut self, event: Event) -> Vec<Outcome> {
        self.driver.apply(second(self.second), &event)
    }

    fn artifact(&mut self, kind: &'static str, cascade: usize) -> Facts {
        let gates = (0..self.workflow.gates.len()).filter(|&nth| self.workflow.gates[nth].slot_of(kind).is_some());
        self.artifacts += 1;
        Facts { gates: gates.collect(), ..named(self.artifacts - 1, kind, cascade) }
    }

    fn publish(&mut self, kind: &'static str, cascade: usize) -> Vec<Outcome> {
        self.publish_with(kind, cascade, |_| ())
    }

    fn publish_with(&mut self, kind: &'static str, cascade: usize, change: impl FnOnce(&mut Facts)) -> Vec<Outcome> {
        let mut facts = self.artifact(kind, cascade);
        let (mut lineage, id) = (Lineage::clone(&facts.lineage), facts.id as u64);
        self.driver.board.plan.add_publish_branch(&mut lineage, hash_name(kind), id, id + 1);
        facts.lineage = Arc::new(lineage);
        change(&mut facts);
        self.apply(Event::Publish(Rc::new(facts)))
    }

    /// Ends the run on these inputs, with one output or none.
    fn finish(&mut self, inputs: &[usize], kind: Option<&'static str>) -> Vec<Outcome> {
        let (run, _, lineage, _) = self.driver.running.iter().find(|it| it.0.inputs == inputs).unwrap().clone();
        let (plan, agent, id) =
            (self.driver.board.plan.clone(), &self.workflow.agents[run.agent], self.artifacts as u64);
        let lineage = lineage.with_stand_in(|| format!("stand-in {id}").into()).map_or(lineage, Arc::new);
        let assigner = plan.branch_assigner(Default::default(), agent.name, agent.outputs, || (id + 1) << 32);
        let outputs = Vec::from_iter(kind.map(|kind| {
            let lineage = assigner.output_lineage(&lineage, hash_name(kind), None, id);
            Rc::new(Facts { is_publish: false, lineage, ..self.artifact(kind, 0) })
        }));
        self.apply(Event::Finish { run, failed: false, outputs })
    }
}

fn started(outcomes: Vec<Outcome>) -> Vec<Vec<usize>> {
    outcomes.into_iter().filter_map(|it| if let Outcome::Started(run) = it { Some(run.inputs) } else { None }).collect()
}

fn batch_of_two(kind: &'static str) -> GateSpec {
    GateSpec { batch: Some(BatchSpec { size: Some(2), timeout: None }), ..on(kind) }
}

#[test]
fn two_ambiguous_publishes_of_one_group_are_both_dropped() {
    let two = SlotSpec { take: Take::Count(2), ..slot("B") };
    let workflow = Workflow::of(vec![step("p", "A", "C"), agent("q", &[gate(&[two, slot("C")])], &[])]);
    let mut it = Scenario::new(&workflow);
    it.publish("A", 1);
    it.publish("A", 1);
    it.finish(&[0], Some("C"));
    it.publish_with("B", 1, |facts| facts.embargo = Some(second(1)));
    it.publish("B", 1);
    it.second = 1;
    assert_eq!(it.finish(&[1], Some("C")), [4, 3].map(|artifact| Outcome::Expired { agent: 1, artifact }));
}

#[test]
fn a_guess_waits_for_a_batch_that_another_cascade_leads() {
    let pair = gate(&[slot("B"), slot("C")]);
    let workflow = Workflow::of(vec![agent("p", &[batch_of_two("A")], &[output("B")]), agent("q", &[pair], &[])]);
    let mut it = Scenario::new(&workflow);
    it.publish("A", 1);
    it.publish("A", 1);
    it.finish(&[0, 1], Some("B"));
    it.publish("A", 2);
    it.publish("A", 1);
    assert_eq!(it.publish("C", 1), []);
    assert_eq!(started(it.finish(&[3, 4], None)), [[2, 5]]);
}

/// The runs that a second B starts, after the first has had a C that was then cancelled with a partner cascade.
fn runs_after_a_cancelled_partner(taken: SlotSpec) -> Vec<Vec<usize>> {
    let two = SlotSpec { take: Take::Count(2), ..slot("A") };
    let workflow = Workflow::of(vec![
        agent("p", &[gate(&[two])], &[output("C")]),
        agent("q", &[gate(&[slot("B"), taken])], &[]),
        agent("r", &[on("D")], &[]),
    ]);
    let mut it = Scenario::new(&workflow);
    it.publish_with("A", 1, |facts| facts.is_uncorrelated = true);
    it.publish_with("A", 2, |facts| facts.is_uncorrelated = true);
    it.finish(&[0, 1], Some("C"));
    assert_eq!(started(it.publish("B", 1)), [[3, 2]]);
    // Its run keeps the first cascade unfinished.
    it.publish("D", 1);
    it.apply(Event::Cancel(2));
    started(it.publish("B", 1))
}

#[test]
fn a_shared_offer_goes_with_a_cancelled_partner() {
    assert_eq!(runs_after_a_cancelled_partner(SlotSpec { take: Take::Maybe, ..slot("C") }), [[5]]);
    assert!(runs_after_a_cancelled_partner(SlotSpec { take: Take::First, ..slot("C") }).is_empty());
}
