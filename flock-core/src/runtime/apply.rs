//! Moves the board by a committed change, and does what the board then asks for.

use std::sync::Arc;

use foldhash::HashSet;

use super::Locked;
use super::hooks::HookEvent;
use crate::agent::run::Run;
use crate::board::{Arrival, ArtifactRef, Effect, RunKey};
use crate::data::record::RunRecord;
use crate::store::{Change, ChangeKind, Receipt};
use crate::{AnyArtifact, CorrelationId, Event, Expired, Withheld};

const MAX_METERED: usize = 10_000;

impl Locked<'_> {
    pub(super) fn apply(&mut self, change: Change, receipt: &Receipt) {
        if !matches!(receipt, Receipt::Committed) || matches!(change.kind, ChangeKind::Import(_)) {
            return;
        }
        if let ChangeKind::Retry(start, _) = &change.kind {
            let (agent, inputs) =
                (self.runtime.agents[start.agent].name(), || start.inputs.iter().map(AnyArtifact::id));
            self.state
                .failures
                .retract(&start.lineage.cascade, |it| it.agent() == &**agent && inputs().eq(it.inputs()));
        }
        if self.runtime.driver().is_some() {
            return self.note_committed(&change);
        }
        let Change { mut arrivals, withheld, decided_subject, kind, .. } = change;
        withheld.into_iter().for_each(|withheld| self.report_withheld(withheld));
        for Arrival { artifact, .. } in &arrivals {
            self.report_published(artifact);
            self.tell_flock_components(|| HookEvent::Published(artifact.clone()));
        }
        let state = &mut *self.state;
        match kind {
            ChangeKind::Publish(_) => {
                for arrival in arrivals {
                    state.board.publish(arrival.artifact.header().created_at, arrival);
                }
            }
            ChangeKind::Finish(key, record) => {
                let run = state.scheduler.remove(key).filter(|run| !run.agent.components.is_empty());
                let landed = run.map(|run| (run, arrivals.iter().map(|arrival| arrival.artifact.clone()).collect()));
                // A run on several cascades outlives the cancellation of its subject's.
                let mut unwanted = None;
                match decided_subject.map(|decided_subject| decided_subject.arrival) {
                    Some(subject) if state.board.is_cancelled(subject.artifact.lineage()) => unwanted = Some(subject),
                    subject => arrivals.extend(subject),
                }
                state.board.finish(record.finished_at, key, record.failure.is_some(), arrivals);
                if let Some(Arrival { artifact, matches, .. }) = unwanted {
                    self.forget(matches.iter().flat_map(|it| self.runtime.release_input(it.gate, &artifact)).collect());
                }
                if let Some((run, outputs)) = landed {
                    self.tell(HookEvent::Landed(run, record.clone(), outputs));
                }
                self.note_finished(&record);
                self.report_finished(record);
            }
            ChangeKind::Claim(key) => state.claiming.remove(&key).into_iter().for_each(|run| self.enqueue(run)),
            ChangeKind::Retry(start, cancelled) => {
                let now = self.runtime.clock.now();
                state.board.retry(now, *start);
                cancelled.iter().for_each(|member| state.board.cancel(now, member));
            }
            ChangeKind::CancelEffects(_) => return state.uncommitted_cancel_effects -= 1,
            ChangeKind::Expire(_) | ChangeKind::Import(_) | ChangeKind::Bookkeeping => return,
            ChangeKind::Cancel(id) => {
                state.board.cancel(self.runtime.clock.now(), &id);
                let stranded = state.stranded.remove(&id).unwrap_or_default();
                state.events.emit(|| Event::Cancelled(id));
                self.forget(stranded.into_iter().map(|it| (it.key, None)).collect());
            }
        }
        self.take_effects();
        self.trim_store(false);
    }

    /// In the process that ran it.
    pub(super) fn note_finished(&mut self, record: &RunRecord) {
        if record.usage().calls() > 0 {
            if self.state.metered.len() == MAX_METERED {
                self.state.metered.pop_front();
            }
            self.state.metered.push_back(record.clone());
        }
        self.tell_flock_components(|| HookEvent::Finished(record.clone()));
    }

    pub(crate) fn report_finished(&mut self, record: RunRecord) {
        if let Some(failure) = &record.failure {
            self.state.failures.push(failure.clone(), record.lineage.clone());
        }
        self.state.events.tell_observers(|observer| observer.finished(&record));
        self.state.events.emit(|| Event::RunFinished(record));
    }

    pub(crate) fn report_published(&mut self, artifact: &AnyArtifact) {
        self.state.events.tell_observers(|observer| observer.published(artifact));
        self.state.events.emit(|| Event::Published(artifact.clone()));
    }

    pub(crate) fn report_expired(&mut self, expired: &Expired) {
        self.state.expiries.push(expired.clone(), expired.lineage.clone());
        self.state.events.emit(|| Event::Expired(expired.clone()));
    }

    pub(crate) fn report_withheld(&mut self, withheld: Withheld) {
        let lineage = withheld.lineage.clone();
        self.state.withheld.push(withheld, lineage);
    }

    pub(super) fn take_effects(&mut self) {
        let mut settled = Vec::new();
        while let Some(effect) = self.state.board.next_effect() {
            match effect {
                Effect::Start(start) => self.start(start),
                Effect::Abort(key) => {
                    self.forget(self.run(key).map(|run| self.runtime.release_run(run, false)).unwrap_or_default());
                    self.abort(key);
                }
                Effect::Expired { gate, artifact, reason, candidates } => {
                    let agent = self.runtime.agents[self.runtime.plan.gates[gate].agent].name().clone();
                    let candidates = candidates.iter().map(|candidate| candidate.id().clone()).collect();
                    let expired = Expired::new(agent, &artifact, reason, candidates, self.runtime.clock.now());
                    self.report_expired(&expired);
                    self.submit(Change::bare(ChangeKind::Expire(expired), self.runtime.release_input(gate, &artifact)));
                }
                Effect::Dropped(gate, artifact) => self.forget(self.runtime.release_input(gate, &artifact)),
                Effect::Settled(id) => {
                    self.state.watchers.remove(&id);
                    if self.runtime.services.resources.budgets.limits_anything() {
                        self.runtime.services.meters.forget(&id);
                    }
                    if self.state.events.has_subscribers() {
                        settled.push(id);
                    }
                }
                Effect::StandInSettled(id) => {
                    self.state.watchers.remove(&id);
                    if self.state.events.has_subscribers() {
                        settled.extend(self.state.board.stand_ins().behind(&id).into_iter().cloned());
                    }
                }
                Effect::CancelEffects(_) if self.is_reading() => {}
                Effect::CancelEffects(cancel_effects) => {
                    self.state.uncommitted_cancel_effects += 1;
                    self.submit(Change::bare(ChangeKind::CancelEffects(cancel_effects), Vec::new()));
                }
            }
        }
        if !settled.is_empty() {
            self.report_settled(&settled);
        }
    }

    /// A cascade has settled once its stand-ins have too.
    fn report_settled(&mut self, cascades: &[CorrelationId]) {
        let mut seen = HashSet::default();
        for id in cascades.iter().filter(|id| seen.insert(*id) && self.state.board.is_settled(id)) {
            self.state.events.emit(|| Event::Settled(id.clone()));
        }
    }

    /// A batch outlives some of its members, and what it has made for one of those does not land.
    pub(super) fn drop_cancelled_outputs(&self, change: &mut Change) {
        if matches!(&change.kind, ChangeKind::Finish(_, run) if run.lineage.is_shared()) {
            change.retain_outputs(|output| !self.state.board.is_cancelled(output.lineage()));
        }
    }

    pub(super) fn enqueue(&mut self, run: Arc<Run>) {
        self.tell_flock_components(|| HookEvent::Scheduled(run.clone()));
        self.state.scheduler.enqueue(run);
    }

    pub(super) fn abort(&mut self, key: RunKey) {
        self.state.claiming.remove(&key);
        if let Some(run) = self.state.scheduler.remove(key) {
            run.abort();
        }
    }
}
