//! What `maybe(..)`, `first(..)` and `deadline` promise, checked against histories without the reference model.

use std::collections::BTreeSet;

use super::events::{Artifact, Descent, Event, Firing, Outcome};
use super::for_each_history;
use super::history::History;
use super::properties::{arrived, started};
use super::workflow::Gate;
use crate::spec::{Pairing, Take};

/// The gate of a run and its number, if its agent has no other and that one chooses. Then its required inputs.
fn choice_of<'a>(history: &History<'a>, run: &Firing) -> Option<(usize, &'a Gate, Vec<Artifact>)> {
    let mut gates = history.workflow.gates.iter().enumerate().filter(|(_, gate)| gate.agent == run.agent);
    let (nth, gate) = gates.next().filter(|(_, gate)| gate.has_choice() && !run.must_fail && gates.next().is_none())?;
    let inputs = run.inputs.iter().map(|&id| history.artifacts[id].clone());
    let required = inputs.filter(|input| matches!(gate.take_of(input.kind), Take::Count(_))).collect();
    Some((nth, gate, required))
}

fn has(history: &History<'_>, run: &Firing, kind: &str) -> bool {
    run.inputs.iter().any(|&id| history.artifacts[id].kind == kind)
}

#[test]
fn only_a_publish_brings_what_a_maybe_gate_has_fired_without() {
    let mut checked = 0;
    for_each_history(200, false, |history| {
        let mut gone_without: Vec<(usize, &str, Descent)> = Vec::new();
        for step in &history.steps {
            if matches!(step.event, Event::Publish(_) | Event::Cancel(_)) {
                gone_without.clear();
            }
            for (nth, kind, group) in &gone_without {
                let is_it =
                    |it: &&Artifact| it.kind == *kind && it.gates.contains(nth) && it.descent.cascades.len() == 1;
                let late = arrived(step).iter().filter(is_it).find(|it| it.descent.may_meet(group));
                assert!(late.is_none(), "gate {nth} fired before {late:?}");
                checked += 1;
            }
            for run in started(step) {
                let Some((nth, gate, required)) = choice_of(history, run) else { continue };
                let lacked = gate.chosen_kinds().into_iter().filter(|kind| !has(history, run, kind));
                // Beside an `all(..)`, the gate may have gone without before the last publish.
                let lacked = lacked.filter(|_| gate.spec.deadline.is_none() && !gate.has_collector());
                gone_without.extend(lacked.map(|kind| (nth, kind, Descent::of_run(&required, &[]))));
            }
        }
    });
    assert!(checked > 0, "no gate went without");
}

#[test]
fn a_gate_goes_without_a_publish_only_at_its_deadline() {
    let mut checked = 0;
    for_each_history(200, false, |history| {
        let arrival = |input: &Artifact| {
            let step = history.steps.iter().find(|step| arrived(step).iter().any(|it| it.id == input.id)).unwrap();
            input.embargo.unwrap_or(step.now)
        };
        for (before, step) in history.steps.iter().zip(&history.steps[1..]) {
            for run in started(step) {
                let Some((_, gate, required)) = choice_of(history, run) else { continue };
                let Some(wait) = gate.spec.deadline else { continue };
                let due = required.iter().map(arrival).max().unwrap().after(wait);
                let is_from_outside = |kind: &&str| gate.spec.pairing != Pairing::Cascade || gate.takes_answers(kind);
                if gate.chosen_kinds().into_iter().filter(is_from_outside).any(|kind| !has(history, run, kind)) {
                    assert!(due <= step.now, "{run:?} did not wait until {due:?}");
                    checked += 1;
                }
                // Pairing, an `all(..)` or a cancelled partner may rightly make it later.
                let is_prompt = required.len() == 1 && !gate.has_collector() && history.cancelled_before(step.now) == 0;
                assert!(!is_prompt || before.now < due, "{run:?} was due at {due:?}");
            }
        }
    });
    assert!(checked > 0, "no deadline passed");
}

#[test]
fn a_race_stops_the_runs_that_were_for_its_group_and_none_that_another_needs() {
    let mut seen = BTreeSet::new();
    for_each_history(400, false, |history| {
        let workflow = history.workflow;
        let mut running: Vec<&Firing> = Vec::new();
        for step in &history.steps {
            if let Event::Finish { run, .. } = &step.event {
                running.remove(running.iter().position(|it| *it == run).unwrap());
            }
            running.extend(started(step));
            for outcome in &step.outcomes {
                let Outcome::Aborted(run) = outcome else { continue };
                running.remove(running.iter().position(|it| *it == run).unwrap());
                if !matches!(step.event, Event::Cancel(_)) {
                    assert!((0..workflow.gates.len()).any(|gate| workflow.only_races_for(run.agent, gate)), "{run:?}");
                    seen.insert("stopped");
                }
            }
            for (nth, _, required) in started(step).filter_map(|run| choice_of(history, run)) {
                let group = Descent::of_run(&required, &[]);
                for run in &running {
                    let work = Descent::of_run(&history.inputs_of(run).0, &[]);
                    let was_for_it = work.may_meet(&group) && required.iter().any(|input| work.has_only(input));
                    assert!(!(was_for_it && workflow.only_races_for(run.agent, nth)), "{run:?} has lost");
                    seen.extend(was_for_it.then_some("spared"));
                }
            }
        }
    });
    assert_eq!(seen.len(), 2, "only {seen:?}");
}
