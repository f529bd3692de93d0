//! Checks that each target of a hand-off can take the output, and that each `when(..)` can come true.

use super::feed::{Obstacle, obstacle};
use super::names::Names;
use super::report::{Report, Site};
use super::scratch::Arena;
use crate::QuestionKind;
use crate::data::types::TypeInfo;
use crate::spec::{AgentSpec, GateSpec, OutputSpec, WhenSpec};

pub(super) const fn check_hand_offs(names: &Names<'_>, report: &mut Report<'_>) {
    each!((position, agent) in names.agents => {
        let [output @ OutputSpec { hand_off: [_, ..], .. }, ..] = agent.outputs else { continue };
        each!(name in output.hand_off => {
            let rest = match names.agent(name) {
                None => None,
                Some(target) => Some(match nearest_obstacle(agent, output, target) {
                    None => continue,
                    Some(Obstacle::OtherType) => ", which does not consume it; give `{2}` a `consumes({1})`, or remove it from `to(..)`",
                    Some(Obstacle::OwnOutput) => ", which is itself; set `prevent_self_trigger = false`, or remove it from `to(..)`",
                    Some(Obstacle::Hidden) => ", which may never see it; a hand-off does not widen `visibility`, so change that",
                    Some(_) => ", whose `from(..)`, `tags(..)` or `watch(..)` never lets it in; change that, or remove it from `to(..)`",
                }),
            };
            let words = [agent.name, output.info.name, name];
            report.add(Site::Agent(position), "agent `{0}` hands `{1}` to `{2}`", &words);
            match rest {
                Some(rest) => report.append(rest, &words),
                None => names.append_unknown(name, report),
            }
        });
    });
}

/// `None` if some gate of `target` can take the output.
const fn nearest_obstacle(producer: &AgentSpec<'_>, output: &OutputSpec, target: &AgentSpec<'_>) -> Option<Obstacle> {
    let mut nearest = Obstacle::OtherType;
    each!(gate in target.gates => {
        each!(slot in gate.slots => {
            match obstacle(producer, output, target, gate, slot) {
                None => return None,
                Some(obstacle) if obstacle as u8 > nearest as u8 => nearest = obstacle,
                Some(_) => {}
            }
        });
    });
    Some(nearest)
}

/// The pairs of a question and a type that it is asked about, as a hash set with open addressing.
struct Decided<'a>(&'a mut [usize]);

impl Decided<'_> {
    /// The pair's key, which is never zero, and the place that it has or would take.
    const fn find(&self, question: &TypeInfo, gate: &GateSpec) -> (usize, usize) {
        let key = (question.name_hash ^ gate.slots[0].info.name_hash.rotate_left(23)) as usize | 1;
        let mut place = key % self.0.len();
        while self.0[place] != 0 && self.0[place] != key {
            place = (place + 1) % self.0.len();
        }
        (key, place)
    }
}

pub(super) const fn check_decisions(agents: &[AgentSpec<'_>], arena: &mut Arena<'_>, report: &mut Report<'_>) {
    let mut pairs = 0;
    each!(agent in agents => {
        if agent.threshold.is_some() {
            pairs += agent.gates.len() * agent.outputs.len();
        }
    });
    let decided = Decided(arena.row(2 * pairs + 1));
    each!(agent in agents => {
        let (Some(_), outputs) = (agent.threshold, agent.outputs) else { continue };
        each!(gate in agent.gates => {
            each!(output in outputs => {
                // A gate that waits for the answer cannot be the one that gives it.
                if first_about(gate.when, output.info).is_none() {
                    let (key, place) = decided.find(output.info, gate);
                    decided.0[place] = key;
                }
            });
        });
    });
    each!((position, agent) in agents => {
        each!(gate in agent.gates => {
            each!((nth, when) in gate.when => {
                let (subject, question) = (gate.slots[0].info.name, when.question.name);
                match first_about(gate.when.split_at(nth).0, when.question) {
                    None if decided.0[decided.find(when.question, gate).1] == 0 => {
                        let problem = "agent `{0}` waits for `{1}`, but no agent decides `{2}` about `{3}`; add one with \
                                       `consumes({3}), decides({2})`";
                        report.add(Site::Agent(position), problem, &[agent.name, when.source, question, subject]);
                    }
                    Some(earlier) if exclude_each_other(earlier, when) => {
                        let problem = "agent `{0}` waits for both `{1}` and `{2}`, but `{3}` has only one answer; for \
                                       either, write `when({1} | {2})`";
                        report.add(Site::Agent(position), problem, &[agent.name, earlier.source, when.source, question]);
                    }
                    _ => {}
                }
            });
        });
    });
}

const fn first_about<'a>(conditions: &'a [WhenSpec], question: &TypeInfo) -> Option<&'a WhenSpec> {
    each!(when in conditions => {
        if when.question.name_hash == question.name_hash {
            return Some(when);
        }
    });
    None
}

const fn exclude_each_other(one: &WhenSpec, other: &WhenSpec) -> bool {
    let is_checklist =
        matches!(one.question.question, Some(question) if matches!(question.kind, QuestionKind::Checklist));
    !is_checklist && !one.is_range && !other.is_range
}
