//! The promises of the board. Only the first test uses the reference model.

use std::collections::BTreeSet;
use std::fmt::Debug;
use std::rc::Rc;
use std::sync::Arc;

use super::events::{Artifact, Descent, Driver, Event, Facts, Firing, Outcome};
use super::for_each_history;
use super::history::{History, Step};
use super::model::{Model, SharedWork};
use super::workflow::Gate;
use crate::data::lineage::Lineage;
use crate::spec::{Pairing, Take};

pub(super) fn started(step: &Step) -> impl Iterator<Item = &Firing> {
    step.outcomes.iter().filter_map(|outcome| if let Outcome::Started(firing) = outcome { Some(firing) } else { None })
}

pub(super) fn arrived(step: &Step) -> &[Artifact] {
    match &step.event {
        Event::Publish(artifact) => std::slice::from_ref(artifact),
        Event::Finish { outputs, .. } => outputs,
        _ => &[],
    }
}

/// The first way in which the board has departed from the model.
fn difference(history: &History<'_>, shared_work: SharedWork) -> Option<String> {
    fn compare<T: Debug + PartialEq>(what: &str, board: &T, model: &T) -> Option<String> {
        (board != model).then(|| format!("{what}\n  board: {board:?}\n  model: {model:?}"))
    }
    let mut model = Model::new(history.workflow, shared_work);
    history.steps.iter().enumerate().find_map(|(nth, step)| {
        let (mut actual, mut expected) = (step.outcomes.clone(), model.apply(step.now, &step.event));
        actual.sort();
        expected.sort();
        compare("outcomes", &actual, &expected)
            .or_else(|| compare("waiting inputs", &step.waiting, &model.waiting()))
            .or_else(|| compare("unfinished cascades", &step.unfinished, &model.unfinished()))
            .map(|difference| format!("step {nth} differs in its {difference}"))
    })
}

#[test]
fn the_board_does_what_the_reference_model_does() {
    for_each_history(320, false, |history| {
        if let Some(awaited) = difference(history, SharedWork::Awaited)
            && let Some(ignored) = difference(history, SharedWork::Ignored)
        {
            panic!("if shared work is awaited, {awaited}\nif it is ignored, {ignored}");
        }
    });
}

/// Whether the inputs have the shape that the gate declares, and each group in them belongs together.
fn could_fire(gate: &Gate, inputs: &[Artifact]) -> bool {
    let of = |kind| inputs.iter().filter(move |input| input.kind == kind);
    let counted =
        gate.spec.slots.iter().map(|slot| (slot.info.name, slot.take.paired_count())).filter(|slot| slot.1 > 0);
    let groups = counted.clone().map(|(kind, count)| of(kind).count() / count).max().unwrap();
    let belongs = |nth: usize| {
        let group: Vec<_> = counted.clone().flat_map(|(kind, count)| of(kind).skip(nth * count).take(count)).collect();
        let pairs = || group.iter().flat_map(|a| group.iter().map(move |b| (a, b)));
        let run = Descent::of_run(&group.iter().map(|&it| it.clone()).collect::<Vec<_>>(), &[]);
        let chosen = || inputs.iter().filter(|it| gate.chooses(it.kind));
        let with_chosen = Descent::of_run(&group.iter().copied().chain(chosen()).cloned().collect::<Vec<_>>(), &[]);
        match gate.spec.pairing {
            Pairing::Global => true,
            Pairing::Join(_) => pairs().all(|(a, b)| a.key == b.key) && chosen().all(|it| it.key == group[0].key),
            Pairing::Cascade
                if !chosen().all(|a| a.descent.may_meet(&run) && chosen().all(|b| a.descent.may_meet(&b.descent))) =>
            {
                false
            }
            Pairing::Cascade if gate.open && !gate.has_collector() && group.iter().all(|it| it.is_uncorrelated) => true,
            Pairing::Cascade => {
                group.iter().all(|it| it.descent.cascade() == run.cascade())
                    && pairs().all(|(a, b)| a.kind == b.kind || a.descent.may_meet(&b.descent))
                    && inputs.iter().filter(|it| gate.collects(it.kind)).all(|it| it.descent.may_meet(&with_chosen))
            }
        }
    };
    inputs.iter().all(|input| gate.slot_of(input.kind).is_some())
        && inputs.is_sorted_by_key(|input| gate.slot_of(input.kind))
        && (1..=gate.spec.batch.map_or(1, |batch| batch.size.unwrap_or(usize::MAX))).contains(&groups)
        && counted.clone().all(|(kind, count)| of(kind).count() == groups * count)
        && gate
            .chosen_kinds()
            .iter()
            .all(|kind| of(kind).count() == 1 || (of(kind).count() == 0 && gate.take_of(kind) == Take::Maybe))
        && (0..groups).all(belongs)
}

#[test]
fn no_run_mixes_cascades_branches_keys_or_tenants_or_breaks_an_embargo() {
    let mut seen = BTreeSet::new();
    for_each_history(160, true, |history| {
        for (step, run) in history.steps.iter().flat_map(|step| started(step).map(move |run| (step, run))) {
            let inputs: Vec<_> = run.inputs.iter().map(|&id| history.artifacts[id].clone()).collect();
            assert!(inputs.iter().all(|input| input.embargo.is_none_or(|end| end <= step.now)), "{run:?}");
            if run.must_fail {
                continue;
            }
            let gates = history.workflow.gates.iter().enumerate().filter(|(_, gate)| gate.agent == run.agent);
            let mut accepting = gates.filter(|(nth, _)| inputs.iter().all(|input| input.gates.contains(nth)));
            let Some((_, gate)) = accepting.find(|(_, gate)| could_fire(gate, &inputs)) else {
                panic!("no gate allows {run:?} on {inputs:#?}");
            };
            let mut tenants = inputs.iter().filter_map(|input| input.tenant).filter(|_| gate.per_tenant);
            assert!(tenants.all(|tenant| run.tenant.as_deref() == Some(tenant)), "{run:?} on {inputs:#?}");
            seen.extend(features(gate, run, &inputs));
        }
    });
    // The histories must go on reaching every kind of firing, or these tests would pass for nothing.
    assert_eq!(seen.len(), 14, "only {seen:?} fired");
}

fn features(gate: &Gate, run: &Firing, inputs: &[Artifact]) -> impl Iterator<Item = &'static str> {
    let several = inputs.len() > 1;
    let features = [
        ("count", gate.spec.slots.iter().any(|slot| matches!(slot.take, Take::Count(2..)))),
        ("all", inputs.iter().any(|input| gate.collects(input.kind))),
        ("empty all", gate.has_collector() && !several),
        ("maybe", inputs.iter().any(|input| gate.take_of(input.kind) == Take::Maybe)),
        ("empty maybe", gate.has_choice() && !several),
        ("maybe at a join", gate.has_choice() && several && gate.spec.pairing != Pairing::Cascade),
        ("first", inputs.iter().any(|input| gate.take_of(input.kind) == Take::First)),
        ("join", matches!(gate.spec.pairing, Pairing::Join(_))),
        ("global", gate.spec.pairing == Pairing::Global),
        ("batch of groups", gate.spec.batch.is_some() && gate.spec.slots.len() > 1),
        (
            "uncorrelated",
            gate.spec.pairing == Pairing::Cascade && several && inputs.iter().all(|input| input.is_uncorrelated),
        ),
        ("tenant", several && run.tenant.is_some()),
        ("embargo", several && inputs.iter().any(|input| input.embargo.is_some())),
        ("nested fan-out", gate.spec.slots.len() > 1 && inputs.iter().all(|input| input.descent.items.len() > 2)),
    ];
    features.into_iter().filter_map(|(name, present)| present.then_some(name))
}

#[test]
fn each_accepted_artifact_is_consumed_once_or_waits_or_is_reported() {
    for_each_history(50, true, |history| {
        let (mut accepted, mut settled, mut cancelled) = (Vec::new(), Vec::new(), Vec::new());
        let is_cancelled = |id: usize, cancelled: &[usize]| history.artifacts[id].descent.is_cancelled(cancelled);
        for (nth, step) in history.steps.iter().enumerate() {
            for artifact in arrived(step) {
                accepted.extend(artifact.gates.iter().map(|&gate| (history.workflow.gates[gate].agent, artifact.id)));
            }
            for outcome in &step.outcomes {
                match outcome {
                    Outcome::Started(run) => settled.extend(run.inputs.iter().map(|&input| (run.agent, input))),
                    Outcome::Expired { agent, artifact } => settled.push((*agent, *artifact)),
                    Outcome::Aborted(_) => {}
                }
            }
            if let Event::Cancel(cascade) = step.event {
                cancelled.push(cascade);
            }
            assert!(
                step.waiting.iter().all(|it| !is_cancelled(it.1, &cancelled)),
                "step {nth} keeps a cancelled input"
            );
            let known: BTreeSet<_> = settled.iter().chain(&step.waiting).collect();
            // The reference model checks which inputs a race may drop.
            let may_have_lost = |&(agent, id): &(usize, usize)| {
                let (workflow, kind) = (history.workflow, history.artifacts[id].kind);
                workflow.gates_of(agent).any(|gate| gate.shares(kind) && gate.take_of(kind) == Take::First)
                    || (0..workflow.gates.len()).any(|gate| workflow.only_races_for(agent, gate))
            };
            let lost =
                accepted.iter().find(|it| !known.contains(it) && !is_cancelled(it.1, &cancelled) && !may_have_lost(it));
            assert_eq!(lost, None, "step {nth} loses this artifact for this agent");
        }
        let times = |list: &[(usize, usize)], input| list.iter().filter(|it| *it == input).count();
        for input @ &(agent, id) in &settled {
            let kind = history.artifacts[id].kind;
            let collected = history.workflow.gates_of(agent).any(|gate| gate.collects(kind) || gate.shares(kind));
            // A group that has no tenant serves each tenant that it collects from.
            let shared = history.workflow.gates_of(agent).any(|gate| gate.has_collector() && gate.per_tenant);
            assert!(
                collected || shared || times(&settled, input) <= times(&accepted, input),
                "{input:?} is used twice"
            );
        }
    });
}

#[test]
fn only_a_publish_brings_what_an_all_gate_would_have_collected() {
    for_each_history(80, false, |history| {
        let mut fired: Vec<(usize, Descent)> = Vec::new();
        for step in &history.steps {
            if matches!(step.event, Event::Publish(_) | Event::Cancel(_)) {
                fired.clear();
                continue;
            }
            for (artifact, (nth, group)) in arrived(step).iter().flat_map(|it| fired.iter().map(move |one| (it, one))) {
                let wanted = artifact.gates.contains(nth) && history.workflow.gates[*nth].collects(artifact.kind);
                // Rule 2 may have let a publish of another cascade in, whose embargo had just ended.
                let wanted = wanted && artifact.descent.cascades.len() == 1;
                assert!(!(wanted && artifact.descent.may_meet(group)), "gate {nth} fired before {artifact:?}");
            }
            for run in started(step).filter(|run| !run.must_fail && history.workflow.gates_of(run.agent).count() == 1) {
                let nth = history.workflow.gates.iter().position(|gate| gate.agent == run.agent).unwrap();
                fired.push((nth, Descent::of_run(&history.inputs_of(run).0, &[])));
            }
        }
    });
}

/// As read back from a store: equal, and sharing nothing.
fn restored(event: &Event) -> Event {
    let copy = |it: &Artifact| Rc::new(Facts { lineage: Arc::new(Lineage::clone(&it.lineage)), ..Facts::clone(it) });
    match event {
        Event::Publish(artifact) => Event::Publish(copy(artifact)),
        Event::Finish { run, failed, outputs } => {
            Event::Finish { run: run.clone(), failed: *failed, outputs: outputs.iter().map(copy).collect() }
        }
        other => other.clone(),
    }
}

#[test]
fn the_same_events_give_the_same_runs_in_the_same_order() {
    for_each_history(50, true, |History { workflow, limits, steps, .. }| {
        let mut replay = Driver::new(workflow, *limits);
        for (nth, step) in steps.iter().enumerate() {
            assert_eq!(replay.apply(step.now, &restored(&step.event)), step.outcomes, "step {nth}");
        }
    });
}

#[test]
fn the_board_keeps_nothing_of_finished_cascades() {
    for_each_history(50, true, |history| {
        let board = &history.driver.board;
        let left = [board.cascades.len(), board.running.len(), board.held.len(), board.groups.len()];
        assert_eq!((left, [board.pools.len(), board.batches.len(), board.timers.len()]), ([0; 4], [0; 3]));
        assert!(board.stand_ins.is_empty() && board.deferred.is_empty() && board.deferred_by_run.is_empty());
        assert!(board.choices.is_empty());
        let holders = |artifact: &Artifact| Rc::strong_count(artifact);
        assert!(history.artifacts.iter().all(|it| holders(it) == 2), "only the history may hold an artifact");
    });
}
