//! Seeded, through the whole runtime. `FLOCK_SEEDS=1000..5000` searches further.

use std::collections::BTreeSet;
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use super::graph::{Firing, Graph, Node};
use super::homes::{Home, InMemory, Restarting};
use super::oracle::{Meeting, Verdict};
use super::wiring::{ANSWER, EXTERNAL};
use super::world::World;

pub(super) fn seeds(default: Range<u64>) -> Range<u64> {
    std::env::var("FLOCK_SEEDS").map_or(default, |range| {
        let (from, to) = range.split_once("..").expect("FLOCK_SEEDS is a range, such as 0..1000");
        from.parse().unwrap()..to.parse().unwrap()
    })
}

/// Says which world it was if `check` fails.
fn in_world(world: &World, graph: &Graph, check: impl FnOnce()) {
    if let Err(panic) = catch_unwind(AssertUnwindSafe(check)) {
        println!("seed {} fails, with these agents:", world.seed);
        world.wiring.0.iter().for_each(|agent| println!("{agent:?}"));
        for (at, node) in graph.nodes.iter().enumerate() {
            let parents: Vec<_> = node.parents.iter().map(|parent| parent.0).collect();
            println!(
                "{at}: {} of {} in {}, grade {}, from {parents:?}",
                node.kind, node.producer, node.cascade, node.grade
            );
        }
        resume_unwind(panic);
    }
}

fn meeting<'a>(graph: &'a Graph, firing: &'a Firing) -> Meeting<'a> {
    Meeting { graph, agent: &firing.agent, gate: &firing.gate }
}

/// The paired inputs of each group of a run, and what it collected.
fn groups(graph: &Graph, firing: &Firing) -> (Vec<Vec<usize>>, Vec<usize>) {
    let is_collected = |it: &usize| firing.gate.collected == Some(&graph.nodes[*it].kind);
    let (collected, paired): (Vec<_>, Vec<_>) = firing.inputs.iter().copied().partition(is_collected);
    let count = paired.len() / firing.gate.paired.len();
    ((0..count).map(|nth| paired.iter().copied().skip(nth).step_by(count).collect()).collect(), collected)
}

fn no_rivals_have_paired(graph: &Graph) {
    for firing in &graph.firings {
        let (groups, collected) = groups(graph, firing);
        for group in &groups {
            let others = group.iter().chain(collected.iter().filter(|_| group.len() == 1));
            for (&x, &y) in group.iter().flat_map(|x| others.clone().map(move |y| (x, y))) {
                let is_apart =
                    graph.nodes[x].kind != graph.nodes[y].kind && meeting(graph, firing).judge(x, y) == Verdict::Apart;
                assert!(!is_apart, "{} paired {x} with {y}", firing.agent.name);
            }
        }
    }
}

/// What a gate has accepted, and has neither run on nor dropped.
fn unused(at: &Meeting<'_>) -> Vec<usize> {
    let is_here = |firing: &&Firing| firing.agent.name == at.agent.name && firing.gate.paired == at.gate.paired;
    let used: BTreeSet<_> = at.graph.firings.iter().filter(is_here).flat_map(|firing| &firing.inputs).collect();
    let is_dropped = |it: &usize| at.graph.dropped.contains(&(at.agent.name.to_owned(), *it));
    let accepted = (0..at.graph.nodes.len()).filter(|&it| at.accepts(&at.graph.nodes[it]));
    accepted.filter(|it| !used.contains(it) && !is_dropped(it)).collect()
}

fn rightful_group(at: &Meeting<'_>, chosen: Vec<usize>, among: &[usize]) -> Option<Vec<usize>> {
    let Some(kind) = at.gate.paired.get(chosen.len()) else { return Some(chosen) };
    let nodes = &at.graph.nodes;
    let fits = |&new: &usize| {
        let fits_with = |&old: &usize| match nodes[old].kind == *kind {
            true => old < new && nodes[old].cascade == nodes[new].cascade,
            false => at.judge(old, new) == Verdict::Together,
        };
        nodes[new].kind == *kind && chosen.iter().all(fits_with)
    };
    among.iter().copied().filter(fits).find_map(|new| rightful_group(at, [&chosen[..], &[new]].concat(), among))
}

fn nothing_rightful_waits(graph: &Graph) {
    for (agent, gate) in graph.wiring.gates() {
        let at = Meeting { graph, agent, gate };
        let unused = unused(&at);
        let lost = unused.iter().find(|&&it| !graph.waiting.contains(&(agent.name.to_owned(), it)));
        assert_eq!(lost, None, "{} has lost this", agent.name);

        let upstream = gate.collected.map(|kind| graph.wiring.upstream(agent, gate, kind)).unwrap_or_default();
        let has_failed = graph.firings.iter().any(|it| it.has_failed && upstream.contains(&it.agent.name));
        let is_held_up = has_failed || graph.waiting.iter().any(|(holder, _)| upstream.contains(&&**holder));
        if !is_held_up {
            assert_eq!(rightful_group(&at, Vec::new(), &unused), None, "{} leaves these waiting", agent.name);
        }
    }
}

/// Also what came of answers that were given later.
fn all_has_everything(graph: &Graph) {
    for firing in graph.firings.iter().filter(|firing| firing.gate.paired.len() == 1) {
        let (at, (groups, collected)) = (meeting(graph, firing), groups(graph, firing));
        let is_item = |it: &usize| {
            let node = &graph.nodes[*it];
            firing.gate.collected == Some(&node.kind) && node.producer != EXTERNAL && at.accepts(node)
        };
        let belongs = |it: &usize| at.judge(groups[0][0], *it) == Verdict::Together;
        // After an answer that named nothing, a second one is expected only where it could come alone.
        let is_unforeseen = |it: &usize| {
            let ancestors = &graph.nodes[*it].ancestors | &graph.nodes[groups[0][0]].ancestors;
            let answers: Vec<_> = ancestors.iter().map(|&it| &graph.nodes[it]).filter(|it| it.kind == ANSWER).collect();
            answers.len() > 1 && answers.iter().any(|answer| answer.parents.is_empty())
        };
        let missed = (0..graph.nodes.len())
            .filter(is_item)
            .filter(belongs)
            .find(|it| !collected.contains(it) && !is_unforeseen(it));
        assert_eq!(missed, None, "{} fired on {:?} without this", firing.agent.name, firing.inputs);
    }
}

/// `before` is the same world, at rest before its last answer.
fn no_answer_was_guessed(before: &Graph, after: &Graph) {
    let Some(answer) = (before.nodes.len()..after.nodes.len()).find(|&it| after.nodes[it].kind == ANSWER) else {
        return;
    };
    let is_unaddressed = after.nodes[answer].parents.is_empty();
    for firing in after.firings.iter().filter(|it| is_unaddressed && it.inputs.contains(&answer)) {
        let at = meeting(after, firing);
        let mut candidates = unused(&meeting(before, firing));
        candidates.retain(|&it| after.nodes[it].kind != ANSWER && at.judge(it, answer) == Verdict::Together);
        let partner = &after.nodes[firing.inputs[0]];
        candidates.retain(|&it| after.nodes[it].kind == partner.kind && after.nodes[it].producer != EXTERNAL);
        let is_guess = partner.producer != EXTERNAL && candidates.len() > 1;
        assert!(!is_guess, "{} took {answer} for one of {candidates:?}", firing.agent.name);
    }
}

fn check(world: &World, graphs: &[Graph]) {
    for (nth, graph) in graphs.iter().enumerate() {
        in_world(world, graph, || {
            nothing_rightful_waits(graph);
            no_answer_was_guessed(&graphs[nth.saturating_sub(1)], graph);
            if nth + 1 == graphs.len() {
                no_rivals_have_paired(graph);
                all_has_everything(graph);
            }
        });
    }
}

/// Whether some input could have had another partner, had runs ended in another order.
pub(super) fn has_race(graph: &Graph) -> bool {
    graph.wiring.gates().any(|(agent, gate)| {
        let (at, nodes) = (Meeting { graph, agent, gate }, &graph.nodes);
        let inputs: Vec<_> = (0..nodes.len()).filter(|&it| at.accepts(&nodes[it])).collect();
        let of = |kind: &'static str| inputs.iter().copied().filter(move |&it| nodes[it].kind == kind);
        let is_collected = |it: usize| gate.collected == Some(&nodes[it].kind);
        // Answers come one at a time. One that has a choice pairs with none, unless it meets what was made of it.
        let meets_its_own = |x: usize| inputs.iter().any(|&y| y != x && nodes[y].ancestors.contains(&x));
        let may_choose = |&x: &usize| !is_collected(x) && (nodes[x].kind != ANSWER || meets_its_own(x));
        let has_choice = |x: usize| {
            let mut kinds = gate.paired.iter().filter(|kind| **kind != nodes[x].kind && **kind != ANSWER);
            kinds.any(|kind| of(kind).filter(|&y| at.judge(x, y) != Verdict::Apart).count() > gate.count(kind))
        };
        let has_surplus = |kind: &&'static str| gate.count(kind) > 1 && of(kind).count() > gate.count(kind);
        (gate.batch.is_some() && !agent.answers_each())
            || gate.paired.iter().any(has_surplus)
            || inputs.iter().copied().filter(may_choose).any(has_choice)
    })
}

/// What the worlds must go on reaching, or these tests would pass for nothing.
fn features(graph: &Graph) -> impl Iterator<Item = &'static str> {
    let nodes = &graph.nodes;
    let joins = || graph.firings.iter().filter(|it| it.gate.paired.len() > 1 && !it.gate.has_count());
    let paired = || joins().flat_map(|firing| &firing.inputs).map(|&it| &nodes[it]);
    let repeats = |it: &Node| it.ancestors.iter().filter(|&&up| nodes[up].kind == it.kind).count();
    let has_namesake = |it: &Node| nodes.iter().any(|other| other.kind == it.kind && other.producer != it.producer);
    let features = [
        ("several producers", paired().any(has_namesake)),
        ("third round", paired().any(|it| repeats(it) > 2)),
        ("reply", paired().any(|it| it.kind == ANSWER && !it.parents.is_empty())),
        ("plain answer", paired().any(|it| it.kind == ANSWER && it.parents.is_empty())),
        ("dropped answer", !graph.dropped.is_empty()),
        ("set", paired().any(|it| it.has_set)),
        ("each", paired().any(|it| it.producer != EXTERNAL && graph.wiring.agent(&it.producer).answers_each())),
        ("all", graph.firings.iter().any(|it| it.gate.collected.is_some() && it.inputs.len() > 2)),
        ("failure", graph.firings.iter().any(|it| it.has_failed)),
    ];
    features.into_iter().filter_map(|(name, is_there)| is_there.then_some(name))
}

#[tokio::test(start_paused = true)]
async fn no_rivals_pair_and_no_rightful_group_waits() {
    let mut seen = BTreeSet::new();
    for seed in seeds(0..120) {
        let world = World::new(seed);
        let (graphs, _) = world.play(&mut InMemory, None).await;
        check(&world, &graphs);
        seen.extend(graphs.last().into_iter().flat_map(features));
    }
    assert_eq!(seen.len(), 9, "only {seen:?} came up");
}

/// Plays a world again, with other timings and in another home. False if it has a race, and is not compared.
pub(crate) async fn check_elsewhere(seed: u64, timing: u64, home: &mut impl Home) -> bool {
    let world = World::new(seed);
    let (expected, script) = world.play(&mut InMemory, None).await;
    let expected = &expected[expected.len() - 1];
    let (world, is_compared) = (world.with_timing(timing), !has_race(expected));
    let (graphs, _) = world.play(home, Some(if is_compared { &script } else { &[] })).await;
    check(&world, &graphs);
    let last = &graphs[graphs.len() - 1];
    in_world(&world, last, || assert!(!is_compared || last.outputs() == expected.outputs(), "the outputs differ"));
    is_compared
}

#[tokio::test(start_paused = true)]
async fn without_a_race_every_order_of_completion_gives_the_same_outputs() {
    let mut compared = 0;
    for seed in seeds(0..60) {
        for timing in 1..3 {
            compared += usize::from(check_elsewhere(seed, timing, &mut InMemory).await);
        }
    }
    assert!(compared > 40, "{compared}");
}

#[tokio::test(start_paused = true)]
async fn restarts_at_random_moments_change_nothing() {
    let mut compared = 0;
    for seed in seeds(60..120) {
        compared += usize::from(check_elsewhere(seed, 1, &mut Restarting::default()).await);
    }
    assert!(compared > 20, "{compared}");
}
