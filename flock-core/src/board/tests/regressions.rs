//! The smallest form of each mistake that the properties have found.

use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use super::events::{Descent, Driver, Event, Facts, Outcome, UNLIMITED, cascade_id};
use super::workflow::Workflow;
use crate::base::clock::Time;
use crate::data::lineage::Lineage;
use crate::spec::wiring::fixtures::{agent, gate, slot};
use crate::spec::{BatchSpec, GateSpec, Pairing};

pub(super) fn named(id: usize, kind: &'static str, cascade: usize) -> Facts {
    let descent = Descent { cascades: vec![cascade], items: Vec::new(), groups: Rc::default() };
    let lineage = Arc::new(Lineage::new(cascade_id(cascade)));
    Facts {
        id,
        kind,
        descent,
        is_publish: true,
        is_uncorrelated: false,
        tenant: None,
        key: 0,
        embargo: None,
        gates: vec![0],
        faults: None,
        kinds_before: Vec::new(),
        lineage,
    }
}

fn publish(facts: Facts) -> Event {
    Event::Publish(Rc::new(facts))
}

pub(super) fn second(nth: usize) -> Time {
    Time::default().after(Duration::from_secs(nth as u64))
}

/// The inputs of each run of an agent with this gate, when one event comes each second.
fn runs(gate: GateSpec, events: &[Event]) -> Vec<Vec<usize>> {
    let workflow = Workflow::of(vec![agent("p", &[gate], &[])]);
    let mut driver = Driver::new(&workflow, UNLIMITED);
    let outcomes = events.iter().enumerate().flat_map(|(nth, event)| driver.apply(second(nth), event));
    outcomes.filter_map(|outcome| if let Outcome::Started(run) = outcome { Some(run.inputs) } else { None }).collect()
}

#[test]
fn an_embargoed_uncorrelated_publish_meets_the_rest_of_its_cascade() {
    let uncorrelated = publish(Facts { is_uncorrelated: true, embargo: Some(second(2)), ..named(0, "A", 1) });
    let events = [uncorrelated, publish(named(1, "B", 1)), Event::Tick, publish(named(2, "C", 1))];
    assert_eq!(runs(gate(&[slot("A"), slot("B")]), &events[..3]), [[0, 1]]);
    assert_eq!(runs(gate(&[slot("A"), slot("B"), slot("C")]), &events), [[0, 1, 2]]);
}

#[test]
fn the_partner_of_a_cancelled_input_does_not_pair_with_another_of_that_cascade() {
    let batch = Some(BatchSpec { size: Some(2), timeout: None });
    let gate = GateSpec { pairing: Pairing::Global, batch, ..gate(&[slot("A"), slot("B")]) };
    let [a0, b1, a2, a3] = [named(0, "A", 1), named(1, "B", 2), named(2, "A", 1), named(3, "A", 3)].map(publish);
    assert_eq!(runs(gate, &[a0, b1, a2, Event::Cancel(1), a3, Event::Flush]), [[3, 1]]);
}
