//! The rules of docs/gates.md with plain lists and scans. It shares no code with the board, and is as slow as it likes.

mod all;
mod answers;
mod choices;
mod groups;

use std::mem::take;

use super::events::{Artifact, Descent, Event, Firing, Outcome};
use super::workflow::Workflow;
use crate::base::clock::Time;
use crate::spec::{Pairing, Window};

/// A moment, and then the order in which the deadlines for that moment were set.
type Deadline = (Time, usize);

/// An artifact that waits at a gate by itself.
struct Single {
    gate: usize,
    artifact: Artifact,
    state: State,
    deadline: Option<Deadline>,
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Embargoed,
    /// It came when the gate had accepted this many.
    Unpaired(u64),
    Uncollected,
    /// It is for a `maybe(..)` or a `first(..)`.
    Offered {
        is_late: bool,
    },
    /// It no longer waits, and another group may have it too.
    Collected,
}

/// Paired artifacts that wait in a batch, for offers, or for an `all(..)`.
struct Group {
    gate: usize,
    members: Vec<Artifact>,
    /// The timeout of its batch, or the deadline of its gate.
    deadline: Option<Deadline>,
    blocked: bool,
    is_choosing: bool,
}

struct Run {
    firing: Firing,
    work: all::Work,
}

/// Whether a guess or a late offer waits for work that counts towards its cascade but began in another.
///
/// The rules allow both. Such work seldom yields anything here, but it can: by a `join`, or with `fan_out = each`.
#[derive(Clone, Copy)]
pub(super) enum SharedWork {
    Awaited,
    Ignored,
}

pub(super) struct Model<'a> {
    workflow: &'a Workflow,
    shared_work: SharedWork,
    now: Time,
    deadlines_set: usize,
    accepted: Vec<u64>,
    singles: Vec<Single>,
    /// Each with its gate.
    undecided: Vec<(usize, Artifact)>,
    groups: Vec<Group>,
    runs: Vec<Run>,
    failures: Vec<all::Work>,
    chosen: Vec<choices::Chosen>,
    fired: Vec<(usize, Vec<usize>)>,
    cancelled: Vec<usize>,
    outcomes: Vec<Outcome>,
}

impl<'a> Model<'a> {
    pub(super) fn new(workflow: &'a Workflow, shared_work: SharedWork) -> Self {
        let (now, singles, undecided, groups, runs, failures, fired, cancelled, outcomes) = Default::default();
        let accepted = vec![0; workflow.gates.len()];
        Self {
            workflow,
            shared_work,
            now,
            deadlines_set: 0,
            accepted,
            singles,
            undecided,
            groups,
            runs,
            failures,
            chosen: Vec::new(),
            fired,
            cancelled,
            outcomes,
        }
    }

    pub(super) fn apply(&mut self, now: Time, event: &Event) -> Vec<Outcome> {
        self.pass_time(now);
        match event {
            Event::Publish(artifact) => self.arrive(artifact),
            Event::Finish { run, failed, outputs } => {
                let run = self.runs.remove(self.runs.iter().position(|it| it.firing == *run).unwrap());
                self.failures.extend(failed.then_some(run.work));
                outputs.iter().for_each(|output| self.arrive(output));
            }
            Event::Cancel(cascade) => self.cancel(*cascade),
            Event::Flush => {
                let batching = |gate: &usize| self.workflow.gates[*gate].spec.batch.is_some();
                for gate in (0..self.workflow.gates.len()).filter(batching).collect::<Vec<_>>() {
                    [None, Some("x"), Some("y")].into_iter().for_each(|tenant| self.start_batch(gate, tenant));
                }
            }
            Event::Tick => {}
        }
        self.come_to_rest();
        take(&mut self.outcomes)
    }

    pub(super) fn waiting(&self) -> Vec<(usize, usize)> {
        let mut waiting: Vec<_> = self.held().map(|(gate, it)| (self.workflow.gates[gate].agent, it.id)).collect();
        waiting.sort_unstable();
        waiting
    }

    pub(super) fn unfinished(&self) -> Vec<usize> {
        let descents = self.held().map(|(_, it)| &it.descent).chain(self.runs.iter().map(|run| &run.work.descent));
        let mut cascades: Vec<_> = descents.flat_map(|descent| &descent.cascades).copied().collect();
        let blocking = self.failures.iter().filter(|failure| self.blocks_a_gate(failure));
        cascades.extend(blocking.map(|failure| failure.descent.cascade()).filter(|it| !self.cancelled.contains(it)));
        cascades.sort_unstable();
        cascades.dedup();
        cascades
    }

    fn held(&self) -> impl Iterator<Item = (usize, &Artifact)> {
        let singles = self.singles.iter().filter(|it| it.state != State::Collected).map(|it| (it.gate, &it.artifact));
        singles.chain(self.groups.iter().flat_map(|group| group.members.iter().map(|member| (group.gate, member))))
    }

    fn may_yield_in(&self, work: &Descent, cascade: usize) -> bool {
        match self.shared_work {
            SharedWork::Awaited => work.cascades.contains(&cascade),
            SharedWork::Ignored => work.cascade() == cascade,
        }
    }

    fn come_to_rest(&mut self) {
        while self.stop_losers() {}
        self.decide();
        while self.stop_losers() {
            self.decide();
        }
        while self.resolve_one_choice() || self.resolve_one_all_gate() {}
        self.drop_late_offers();
        let unfinished = self.unfinished();
        self.forget_finished_choices(&unfinished);
        self.singles.retain(|it| unfinished.contains(&it.artifact.descent.cascade()));
        self.failures.retain(|it| unfinished.contains(&it.descent.cascade()));
    }

    fn deadline(&mut self, at: Time) -> Deadline {
        self.deadlines_set += 1;
        (at, self.deadlines_set)
    }

    fn pass_time(&mut self, until: Time) {
        loop {
            let deadlines = self.singles.iter().map(|it| it.deadline).chain(self.groups.iter().map(|it| it.deadline));
            let Some(due) = deadlines.flatten().filter(|(at, _)| *at <= until).min() else { break };
            self.now = due.0;
            if let Some(nth) = self.groups.iter().position(|it| it.is_choosing && it.deadline == Some(due)) {
                self.pass_deadline(nth);
            } else if let Some(group) = self.groups.iter().find(|it| it.deadline == Some(due)) {
                self.start_batch(group.gate, self.tenant(group.gate, &group.members));
            } else {
                let single = self.singles.remove(self.singles.iter().position(|it| it.deadline == Some(due)).unwrap());
                match single.state {
                    State::Embargoed => self.decided_subject(single.gate, &single.artifact),
                    _ => self.report_expired(&single),
                }
            }
            self.come_to_rest();
        }
        self.now = until;
    }

    fn report_expired(&mut self, single: &Single) {
        let agent = self.workflow.gates[single.gate].agent;
        self.outcomes.push(Outcome::Expired { agent, artifact: single.artifact.id });
    }

    fn arrive(&mut self, artifact: &Artifact) {
        for &gate in &artifact.gates {
            match artifact.embargo {
                _ if self.has_lost_race(gate, &artifact.descent) => {}
                Some(end) => self.hold(gate, artifact, State::Embargoed, Some(end)),
                None => self.decided_subject(gate, artifact),
            }
        }
    }

    fn hold(&mut self, gate: usize, artifact: &Artifact, state: State, until: Option<Time>) {
        let deadline = until.map(|at| self.deadline(at));
        self.singles.push(Single { gate, artifact: artifact.clone(), state, deadline });
    }

    fn decided_subject(&mut self, gate: usize, artifact: &Artifact) {
        if artifact.faults == Some(gate) {
            return self.start_forced_failure(gate, artifact);
        }
        if self.workflow.gates[gate].collects(artifact.kind) {
            return self.hold(gate, artifact, State::Uncollected, None);
        }
        if self.workflow.gates[gate].chooses(artifact.kind) {
            return self.offer(gate, artifact);
        }
        self.accepted[gate] += 1;
        let (pairing, accepted) = (self.workflow.gates[gate].spec.pairing, self.accepted[gate]);
        let group = self.oldest_group(gate, artifact);
        let is_guess = group.as_ref().is_some_and(|group| !self.guesses(gate, group).is_empty());
        if let Some(members) = group.filter(|_| !is_guess) {
            self.take_group(gate, members);
        } else {
            if is_guess || (artifact.is_publish && pairing == Pairing::Cascade && !self.workflow.gates[gate].open) {
                self.undecided.push((gate, artifact.clone()));
            }
            let until = if let Pairing::Join(Window::Time(time)) = pairing { Some(self.now.after(time)) } else { None };
            self.hold(gate, artifact, State::Unpaired(accepted), until);
        }
        if let Pairing::Join(Window::Count(within)) = pairing {
            let stale = |it: &mut Single| matches!(it.state, State::Unpaired(came) if it.gate == gate && accepted - came >= within);
            self.singles.extract_if(.., stale).collect::<Vec<_>>().iter().for_each(|it| self.report_expired(it));
        }
    }

    /// Rule 6: once for each set of inputs.
    fn start(&mut self, gate: usize, paired: &[Artifact], collected: &[Artifact]) {
        let declared = &self.workflow.gates[gate];
        let mut inputs = [paired, collected].concat();
        inputs.sort_by_key(|input| declared.slot_of(input.kind));
        let firing = self.firing(gate, &inputs, false);
        let mut set = (declared.agent, firing.inputs.clone());
        set.1.sort_unstable();
        if !self.fired.contains(&set) {
            self.fired.push(set);
            self.outcomes.push(Outcome::Started(firing.clone()));
            let descent = Descent::of_run_at(&self.workflow.gates[gate], paired, collected);
            self.runs.push(Run { firing, work: all::Work::of_agent(gate, descent) });
        }
    }

    fn start_forced_failure(&mut self, gate: usize, artifact: &Artifact) {
        let firing = self.firing(gate, std::slice::from_ref(artifact), true);
        self.outcomes.push(Outcome::Started(firing.clone()));
        self.runs.push(Run { firing, work: all::Work::of_input(gate, artifact) });
    }

    fn firing(&self, gate: usize, inputs: &[Artifact], must_fail: bool) -> Firing {
        let (agent, tenant) = (self.workflow.gates[gate].agent, self.tenant(gate, inputs).map(str::to_owned));
        Firing { agent, inputs: inputs.iter().map(|input| input.id).collect(), tenant, must_fail }
    }

    fn tenant(&self, gate: usize, inputs: &[Artifact]) -> Option<&'static str> {
        inputs.iter().find_map(|input| input.tenant).filter(|_| self.workflow.gates[gate].per_tenant)
    }

    /// Rules 5 and 11. What had paired with a cancelled input comes to its gate anew, oldest first.
    fn cancel(&mut self, cascade: usize) {
        self.cancelled.push(cascade);
        let cancelled = self.cancelled.clone();
        let is_cancelled = |descent: &Descent| descent.is_cancelled(&cancelled);
        self.singles.retain(|it| it.state == State::Collected || !is_cancelled(&it.artifact.descent));
        let aborted = self.runs.extract_if(.., |run| is_cancelled(&run.work.descent));
        self.outcomes.extend(aborted.map(|run| Outcome::Aborted(run.firing)));
        let broken = self.groups.extract_if(.., |group| group.members.iter().any(|it| is_cancelled(&it.descent)));
        let mut left: Vec<_> = broken.flat_map(|it| it.members.into_iter().map(move |one| (it.gate, one))).collect();
        left.retain(|(_, member)| !is_cancelled(&member.descent));
        left.sort_by_key(|(gate, member)| (member.id, *gate));
        left.iter().for_each(|(gate, member)| self.decided_subject(*gate, member));
    }
}
