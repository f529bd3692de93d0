//! Checks that each target of a hand-off can take the output, and that each `when(..)` can come true.

use super::feed::{Obstacle, obstacle};
use super::names::Names;
use super::report::{ProblemReport, ProblemSite};
use super::scratch::Arena;
use crate::QuestionKind;
use crate::data::types::TypeInfo;
use crate::spec::{AgentSpec, GateSpec, OutputSpec, WhenSpec};

/// Reports each target of a `hand_off` that does not exist or can never accept the output.
pub(super) const fn check_hand_offs(names: &Names<'_>, report: &mut ProblemReport<'_>) {
    each!((position, agent) in names.agents => {
        let [output @ OutputSpec { hand_off: [_, ..], .. }, ..] = agent.outputs else { continue };
        each!(name in output.hand_off => {
            // The end of the message, or `None` if there is no such agent.
            let rest = match names.agent(name) {
                None => None,
                Some(target) => Some(match nearest_obstacle(agent, output, target) {
                    None => continue,
                    Some(Obstacle::OtherType) => {
                        ", which does not consume it; give `{2}` a `consumes({1})`, or remove it from `to(..)`"
                    }
                    Some(Obstacle::OwnOutput) => {
                        ", which is itself; set `prevent_self_trigger = false`, or remove it from `to(..)`"
                    }
                    Some(Obstacle::Hidden) => {
                        ", which may never see it; a hand-off does not widen `visibility`, so change that"
                    }
                    Some(_) => {
                        ", whose `from(..)`, `tags(..)` or `watch(..)` never lets it in; change that, or remove it \
                         from `to(..)`"
                    }
                }),
            };
            let words = [agent.name, output.info.name, name];
            report.add(ProblemSite::Agent(position), "agent `{0}` hands `{1}` to `{2}`", &words);
            match rest {
                Some(rest) => report.append(rest, &words),
                None => names.append_unknown_agent(name, report),
            }
        });
    });
}

/// The obstacle of the slot of `target` that comes nearest to accepting `output`, or `None` if some slot accepts it.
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

/// The pairs of a question and a subject type that some agent decides, as a hash set with open addressing.
struct DecidedPairs<'a> {
    keys: &'a mut [usize],
}

impl DecidedPairs<'_> {
    /// The key of `question` about the type that `gate` consumes, which is never zero, and the index that the key has
    /// or would take.
    const fn find(&self, question: &TypeInfo, gate: &GateSpec) -> (usize, usize) {
        let key = (question.name_hash ^ gate.slots[0].info.name_hash.rotate_left(23)) as usize | 1;
        let mut index = key % self.keys.len();
        while self.keys[index] != 0 && self.keys[index] != key {
            index = (index + 1) % self.keys.len();
        }
        (key, index)
    }
}

/// Reports each `when(..)` condition whose question no agent decides, or that contradicts an earlier condition.
pub(super) const fn check_decisions(agents: &[AgentSpec<'_>], arena: &mut Arena<'_>, report: &mut ProblemReport<'_>) {
    let mut pairs = 0;
    each!(agent in agents => {
        if agent.threshold.is_some() {
            pairs += agent.gates.len() * agent.outputs.len();
        }
    });
    let decided = DecidedPairs { keys: arena.row(2 * pairs + 1) };
    each!(agent in agents => {
        let Some(_) = agent.threshold else { continue };
        each!(gate in agent.gates => {
            each!(output in agent.outputs => {
                // A gate that waits for the answer cannot be the one that gives it.
                if first_about(gate.when, output.info).is_none() {
                    let (key, index) = decided.find(output.info, gate);
                    decided.keys[index] = key;
                }
            });
        });
    });
    each!((position, agent) in agents => {
        each!(gate in agent.gates => {
            each!((nth, when) in gate.when => {
                let subject = gate.slots[0].info.name;
                let question = when.question.name;
                match first_about(gate.when.split_at(nth).0, when.question) {
                    None if decided.keys[decided.find(when.question, gate).1] == 0 => {
                        let problem = "agent `{0}` waits for `{1}`, but no agent decides `{2}` about `{3}`; add one \
                                       with `consumes({3}), decides({2})`";
                        let site = ProblemSite::Agent(position);
                        report.add(site, problem, &[agent.name, when.source, question, subject]);
                    }
                    Some(earlier) if exclude_each_other(earlier, when) => {
                        let problem = "agent `{0}` waits for both `{1}` and `{2}`, but `{3}` has only one answer; for \
                                       either, write `when({1} | {2})`";
                        let words = [agent.name, earlier.source, when.source, question];
                        report.add(ProblemSite::Agent(position), problem, &words);
                    }
                    _ => {}
                }
            });
        });
    });
}

/// The first of `conditions` that tests `question`.
const fn first_about<'a>(conditions: &'a [WhenSpec], question: &TypeInfo) -> Option<&'a WhenSpec> {
    each!(when in conditions => {
        if when.question.name_hash == question.name_hash {
            return Some(when);
        }
    });
    None
}

/// Whether two conditions on one question count as contradictory. A checklist can have several answers, and ranges can
/// overlap.
const fn exclude_each_other(one: &WhenSpec, other: &WhenSpec) -> bool {
    let is_checklist =
        matches!(one.question.question, Some(question) if matches!(question.kind, QuestionKind::Checklist));
    !is_checklist && !one.is_range && !other.is_range
}
