//! The pairing rules of docs/gates.md, judged from the whole graph of parents.

use std::collections::BTreeSet;

use super::graph::{Graph, Node};
use super::wiring::{Agent, EXTERNAL, Gate};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Verdict {
    Together,
    Apart,
    /// The rules allow both, as for a set of which only some members are rivals.
    Open,
}

/// Two inputs of different types at one gate.
pub(super) struct Meeting<'a> {
    pub(super) graph: &'a Graph,
    pub(super) agent: &'a Agent,
    pub(super) gate: &'a Gate,
}

impl Meeting<'_> {
    pub(super) fn accepts(&self, node: &Node) -> bool {
        let passes = self.gate.filtered != Some(&node.kind) || node.grade > 0;
        self.gate.types().any(|kind| kind == node.kind) && self.agent.admits(self.gate, &node.producer) && passes
    }

    pub(super) fn judge(&self, x: usize, y: usize) -> Verdict {
        let (one, other) = (self.node(x), self.node(y));
        if one.cascade != other.cascade || !self.may_mean(x, y) || !self.may_mean(y, x) {
            return Verdict::Apart;
        }
        let (only_x, only_y) = (&one.ancestors - &other.ancestors, &other.ancestors - &one.ancestors);
        let has_rivals = only_x.iter().any(|&a| only_y.iter().any(|&b| self.are_rivals((a, x), (b, y))));
        let ahead = (self.is_ahead(x, y, true), self.is_ahead(y, x, true));
        if one.has_set || other.has_set {
            return match (has_rivals, ahead) {
                (true, _) if self.share_none_of_a_type(x, y) => Verdict::Apart,
                (false, (false, false)) if !self.repeats_a_type(x) && !self.repeats_a_type(y) => Verdict::Together,
                _ => Verdict::Open,
            };
        }
        match ahead {
            _ if has_rivals => Verdict::Apart,
            (false, false) => Verdict::Together,
            (true, true) if self.goes_round_twice(&only_x) || self.goes_round_twice(&only_y) => Verdict::Open,
            (true, true) => Verdict::Together,
            // An input that begins a round takes a partner of the last only if it gets none of its own.
            _ if self.is_ahead(x, y, false) == self.is_ahead(y, x, false) => Verdict::Open,
            _ => Verdict::Apart,
        }
    }

    /// A reply's partner must come of the reply's nearest ancestor that leads to that partner's slot.
    fn may_mean(&self, reply: usize, other: usize) -> bool {
        let (mine, theirs) = (self.node(reply), self.node(other));
        let [(named, None)] = mine.parents[..] else { return true };
        let ancestral = self.graph.wiring.ancestral_types(self.agent, self.gate, &theirs.kind);
        let leads_there = |kind: &str| ancestral.contains(&kind) && !self.graph.loops.contains_key(kind);
        let subjects: Vec<_> = match self.node(named).kind == theirs.kind {
            true => vec![named],
            false => {
                self.node(named).ancestors.iter().copied().filter(|&it| leads_there(&self.node(it).kind)).collect()
            }
        };
        let is_nearest =
            |it: &&usize| subjects.iter().all(|below| below == *it || !self.node(*below).ancestors.contains(it));
        mine.producer != EXTERNAL
            || subjects.is_empty()
            || mine.ancestors.contains(&other)
            || subjects.iter().filter(is_nearest).any(|subject| theirs.ancestors.contains(subject))
    }

    fn node(&self, at: usize) -> &Node {
        &self.graph.nodes[at]
    }

    /// Whether an artifact from `producer` could take the way that `ancestor` has taken to the input `end`.
    fn way_admits(&self, (ancestor, end): (usize, usize), producer: &str) -> bool {
        let links = self.node(end).ancestors.iter().flat_map(|&child| &self.node(child).parents);
        let mut ways = links.filter(|(parent, _)| *parent == ancestor).map(|(_, way)| way);
        if ancestor == end {
            return self.agent.admits(self.gate, producer);
        }
        ways.any(|way| way.as_ref().is_none_or(|(agent, gate)| agent.admits(gate, producer)))
    }

    fn are_rivals(&self, a: (usize, usize), b: (usize, usize)) -> bool {
        let (one, other) = (self.node(a.0), self.node(b.0));
        one.kind == other.kind
            && (self.way_admits(a, &other.producer) || self.way_admits(b, &one.producer))
            && !self.is_later_answer(a, b)
            && !self.is_later_answer(b, a)
    }

    fn is_later_answer(&self, (later, input): (usize, usize), (earlier, end): (usize, usize)) -> bool {
        let answer = self.node(later);
        let wiring = &self.graph.wiring;
        let partners = || self.gate.types().filter(|kind| *kind != answer.kind);
        let could_bring_one = |(agent, gate): (&Agent, &Gate)| {
            let is_this = agent.name == self.agent.name && gate.paired == self.gate.paired;
            let leads_here = partners().any(|kind| wiring.upstream(self.agent, self.gate, kind).contains(&agent.name));
            !is_this && leads_here && gate.types().any(|it| it == answer.kind) && agent.admits(gate, EXTERNAL)
        };
        let brings_a_relative = |(agent, gate): (&Agent, &Gate)| {
            could_bring_one((agent, gate)) && Meeting { agent, gate, ..*self }.accepts(answer)
        };
        let collects = self.gate.collected == Some(&self.node(end).kind);
        let is_in_turn = later > earlier || !wiring.gates().any(could_bring_one);
        let are_publishes = answer.producer == EXTERNAL && self.node(earlier).producer == EXTERNAL;
        let replies_to_it =
            |it: &Node| it.producer == EXTERNAL && it.kind != answer.kind && it.ancestors.contains(&earlier);
        let is_named = || self.node(end).ancestors.iter().any(|&it| replies_to_it(self.node(it)));
        later == input
            && !collects
            && is_in_turn
            && are_publishes
            && !is_named()
            && !wiring.gates().any(brings_a_relative)
    }

    /// Whether `x` descends from something that has replaced a common ancestor.
    fn is_ahead(&self, x: usize, y: usize, may_begin_round: bool) -> bool {
        let (mine, theirs) = (&self.node(x).ancestors, &self.node(y).ancestors);
        let common = mine & theirs;
        let is_below = |earlier: usize, it: &usize| *it != earlier && self.node(*it).ancestors.contains(&earlier);
        let replaces = |later: usize, earlier: usize| {
            let (new, old) = (self.node(later), self.node(earlier));
            if new.kind != old.kind || !is_below(earlier, &later) || self.is_later_answer((later, x), (earlier, y)) {
                return false;
            }
            let is_nearest = !common.iter().any(|it| is_below(earlier, it));
            let is_their_last = !theirs.iter().any(|it| self.node(*it).kind == old.kind && is_below(earlier, it));
            let begins_round = self.entry_of(later).is_some_and(|entry| self.way_admits((later, x), &entry.producer));
            let begins_round = begins_round && (may_begin_round || later != x);
            self.way_admits((earlier, y), &new.producer) && (is_nearest || (is_their_last && begins_round))
        };
        (mine - theirs).iter().any(|&later| common.iter().any(|&earlier| replaces(later, earlier)))
    }

    /// The ancestor of its type with which the work entered a loop.
    fn entry_of(&self, at: usize) -> Option<&Node> {
        let (loops, kind) = (&self.graph.loops, &self.node(at).kind);
        let its_loop = loops.get(kind.as_str())?;
        let is_in_loop = |it: &&usize| loops.get(self.node(**it).kind.as_str()) == Some(its_loop);
        let mut of_type = self.node(at).ancestors.iter().map(|&it| self.node(it)).filter(|it| it.kind == *kind);
        of_type.find(|it| it.ancestors.iter().filter(is_in_loop).count() == 1)
    }

    fn goes_round_twice(&self, nodes: &BTreeSet<usize>) -> bool {
        let made: BTreeSet<_> = nodes.iter().map(|&it| (&self.node(it).kind, &self.node(it).producer)).collect();
        made.len() < nodes.len()
    }

    fn repeats_a_type(&self, at: usize) -> bool {
        let ancestors = || self.node(at).ancestors.iter().copied();
        let repeats =
            |it: usize| self.node(it).ancestors.iter().any(|&up| up != it && self.node(up).kind == self.node(it).kind);
        ancestors().any(repeats)
    }

    /// Whether there is a type of which every ancestor of `x` is a rival of every ancestor of `y`.
    fn share_none_of_a_type(&self, x: usize, y: usize) -> bool {
        let of = |end: usize, kind: &str| {
            Vec::from_iter(self.node(end).ancestors.iter().copied().filter(|&it| self.node(it).kind == kind))
        };
        self.node(x).ancestors.iter().any(|&some| {
            let (mine, theirs) = (of(x, &self.node(some).kind), of(y, &self.node(some).kind));
            !theirs.is_empty()
                && mine.iter().all(|&a| theirs.iter().all(|&b| a != b && self.are_rivals((a, x), (b, y))))
        })
    }
}
