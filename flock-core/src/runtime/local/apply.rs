//! Commits a change, moves the board by it, and does what the board then asks for.

use foldhash::HashSet;

use super::pending::{claim_run, release_input};
use crate::board::{Arrival, Effect, RunKey};
use crate::data::record::RunRecord;
use crate::runtime::{HookEvent, Locked, PendingReceipt};
use crate::store::{AnyStore, Change, ChangeKind, DecidedSubject, PendingWork, PublishDetails, Receipt};
use crate::{AnyArtifact, CorrelationId, Event, Expired};

impl Locked<'_> {
    /// The memory store takes a change at once. A durable one gets it from the writer.
    pub(super) fn submit_locally(&mut self, mut change: Change) -> PendingReceipt {
        self.submit_in_place(&mut change)
    }

    /// Like [`submit_locally`](Self::submit_locally), but the caller can drop what is left of the change after it has
    /// let go of the lock.
    pub(super) fn submit_in_place(&mut self, change: &mut Change) -> PendingReceipt {
        if let (ChangeKind::Publish(PublishDetails { chose_cascade: true, new_owner: None, .. }), [arrival]) =
            (&change.kind, &change.arrivals[..])
            && let Some(ambiguity) = self.state.local.board.ambiguity_of(arrival)
        {
            return PendingReceipt::Ambiguous(Box::new((arrival.artifact.clone(), ambiguity)));
        }
        // The board of a read-only flock asks for the same bookkeeping as that of the flock that writes.
        if self.is_read_only() {
            return PendingReceipt::Ready(Receipt::Committed);
        }
        match self.runtime.store() {
            AnyStore::Memory(_) if self.state.local.is_stale(change) => PendingReceipt::Ready(Receipt::Stale),
            AnyStore::Memory(memory) => {
                self.state.local.update_for_commit(change);
                self.add_deliveries(change);
                let receipt = memory.commit(change);
                if self.take_receipt(change, &receipt) {
                    self.apply(change);
                }
                PendingReceipt::Ready(receipt)
            }
            AnyStore::Durable(_) => {
                if let ChangeKind::Retry(retry) = &change.kind {
                    change.pending_edits = claim_run(self.runtime, &retry.start);
                }
                self.queue_for_writer(change.take())
            }
        }
    }

    /// Moves the board by a committed change. It takes out of the change what it keeps.
    pub(super) fn apply(&mut self, change: &mut Change) {
        for artifact in change.artifacts() {
            self.follow_clock_back(artifact.header().created_at);
            self.report_published(artifact);
            if !artifact.stays_inside() {
                self.queue_hook(|| HookEvent::Published(artifact.clone()));
            }
        }
        if !change.pending_edits.is_empty() || !change.withheld.is_empty() {
            self.pass_on_side_effects(change);
        }
        match &change.kind {
            ChangeKind::Publish(_) => {
                for arrival in &change.arrivals {
                    if self.may_wait_in_burst(arrival) {
                        self.state.local.burst.push(arrival);
                    } else {
                        self.end_burst();
                        self.state.local.board.publish(arrival.artifact.header().created_at, arrival);
                    }
                }
            }
            ChangeKind::Finish(key, record) => {
                self.finish_run(*key, record, &change.arrivals, change.decided_subject.take());
            }
            _ => return self.apply_other(change.take()),
        }
        self.handle_effects();
        self.trim_store();
    }

    /// Sends a change's webhook deliveries, and reports what it has withheld.
    fn pass_on_side_effects(&mut self, change: &mut Change) {
        for (_, work) in change.pending_edits.drain(..) {
            if let Some(PendingWork::Delivery(delivery)) = work {
                self.send_delivery(delivery);
            }
        }
        for withheld in change.withheld.drain(..) {
            self.report_withheld(withheld);
        }
    }

    /// Moves the board by any change but a publish or the end of a run, which make up nearly all.
    #[cold]
    fn apply_other(&mut self, change: Change) {
        let Change { arrivals, decided_subject, kind, .. } = change;
        let local = &mut self.state.local;
        match kind {
            ChangeKind::Claim(key) => {
                if let Some(run) = local.claiming.remove(&key) {
                    self.enqueue(run);
                }
            }
            ChangeKind::Retry(retry) => {
                let now = self.runtime.clock.now();
                local.board.retry(now, retry.start);
                for cascade in &retry.cancelled_cascades {
                    local.board.cancel(now, cascade);
                }
            }
            ChangeKind::Suspend(suspension) => self.suspend_run(*suspension, arrivals),
            ChangeKind::Return(returned) => self.wake_caller(*returned),
            ChangeKind::Close(closing) => {
                if let Some(subject) = decided_subject {
                    local.board.publish(self.runtime.clock.now(), &subject.arrival);
                }
                self.close_question(*closing);
            }
            ChangeKind::Cancel(cascade) | ChangeKind::Abandon(cascade) => {
                local.board.cancel(self.runtime.clock.now(), &cascade);
                let stranded = local.stranded.remove(&cascade).unwrap_or_default();
                self.withdraw_unsure(std::slice::from_ref(&cascade));
                self.state.events.emit(|| Event::Cancelled(cascade));
                self.commit_bookkeeping(stranded.into_iter().map(|input| (input.key, None)).collect());
                self.remove_unused_journals();
            }
            ChangeKind::CancelEffects(effects) => {
                local.uncommitted_cancel_effects -= 1;
                self.withdraw_unsure(&Vec::from_iter(effects.ended().cloned()));
                return;
            }
            ChangeKind::Abort(key, _) => {
                local.uncommitted_aborts.remove(&key);
                return;
            }
            ChangeKind::Publish(_)
            | ChangeKind::Finish(..)
            | ChangeKind::Expire(_)
            | ChangeKind::Lose(_)
            | ChangeKind::Import(_)
            | ChangeKind::Delivered(_)
            | ChangeKind::Journal(_)
            | ChangeKind::Bookkeeping => return,
        }
        self.handle_effects();
        self.trim_store();
    }

    #[inline]
    fn finish_run(
        &mut self,
        key: RunKey,
        record: &RunRecord,
        outputs: &[Arrival<AnyArtifact>],
        subject: Option<Box<DecidedSubject>>,
    ) {
        if let Some(run) = self.state.local.scheduler.remove(key) {
            self.state.local.withdraw_questions(&run);
            // An evaluation publishes nothing, and its failures must raise no alarm.
            if !run.components().is_empty() && !self.runtime.services.is_sandbox() {
                self.queue_agent_hooks(run, record, outputs.iter().map(|output| output.artifact.clone()).collect());
            }
        } else {
            self.state.local.uncommitted_aborts.remove(&key);
        }
        let subject = subject.map(|subject| {
            self.state.local.hold_calls_for(&subject.unsure);
            self.add_unsure(subject.unsure);
            subject.arrival
        });
        self.state.local.board.finish(record.finished_at, key, record.failure.is_some(), outputs, subject.as_ref());
        self.record_own_run(record);
        self.report_finished(record);
    }

    /// Does all that the board has asked for since the last call.
    #[inline]
    pub(super) fn handle_effects(&mut self) {
        if self.state.local.board.has_effects() {
            self.handle_each_effect();
        }
    }

    fn handle_each_effect(&mut self) {
        let runtime = self.runtime;
        // Collected only while somebody listens to events.
        let mut settled = Vec::new();
        // Their changes come back here, so they wait until no effect is left. Otherwise each would deepen the stack.
        let (mut returned, mut abandoned) = (Vec::new(), Vec::new());
        while let Some(effect) = self.state.local.board.next_effect() {
            match effect {
                Effect::Start(start) => self.start_run(start),
                Effect::Abort(key) => {
                    if let Some(run) = self.state.local.run(key).cloned() {
                        self.commit_abort(&run);
                        self.state.events.followers.note_aborted(&run);
                    }
                    self.state.local.abort(key);
                }
                Effect::Returned { caller, call } => returned.push((caller, call)),
                Effect::Abandoned(call) => abandoned.push(call),
                Effect::Expired { gate, artifact, reason, candidates } => {
                    let agent = runtime.agents[runtime.plan.gates[gate].agent].name().clone();
                    let candidates = candidates.iter().map(|candidate| candidate.id().clone()).collect();
                    let expired = Expired::new(agent, &artifact, reason, candidates, runtime.clock.now());
                    self.report_expired(&expired);
                    self.submit_locally(Change::without_artifacts(
                        ChangeKind::Expire(Box::new(expired)),
                        release_input(runtime, gate, &artifact),
                    ));
                }
                Effect::Lost(loss) => {
                    _ = self.submit_locally(Change::without_artifacts(ChangeKind::Lose(loss), Vec::new()))
                }
                Effect::Dropped(gate, artifact) => self.commit_bookkeeping(release_input(runtime, gate, &artifact)),
                Effect::Settled(cascade) => {
                    self.state.local.watchers.remove(&cascade);
                    // To restore a meter reads the journals of all the cascade's waiting runs.
                    if runtime.services.resources.budgets.limits_anything()
                        && !self.state.local.board.has_suspended_runs(&cascade)
                    {
                        runtime.services.meters.forget(&cascade);
                    }
                    if self.state.events.has_subscribers() {
                        settled.push(cascade);
                    }
                }
                Effect::StandInSettled(stand_in) => {
                    self.state.local.watchers.remove(&stand_in);
                    if self.state.events.has_subscribers() {
                        settled.extend(
                            self.state.local.board.stand_ins().real_cascades_behind(&stand_in).into_iter().cloned(),
                        );
                    }
                }
                Effect::CancelEffects(_) if self.is_read_only() => {}
                Effect::CancelEffects(effects) => {
                    self.state.local.uncommitted_cancel_effects += 1;
                    self.submit_locally(Change::without_artifacts(ChangeKind::CancelEffects(effects), Vec::new()));
                }
            }
        }
        for (caller, call) in returned {
            self.commit_return(caller, call);
        }
        for call in abandoned {
            self.record_abandoned(call);
        }
        if !settled.is_empty() {
            self.emit_settled(&settled);
        }
    }

    /// A cascade has settled only once its stand-ins have too.
    fn emit_settled(&mut self, cascades: &[CorrelationId]) {
        let mut seen = HashSet::default();
        for cascade in cascades {
            if seen.insert(cascade) && self.state.local.board.is_settled(cascade) {
                self.state.events.emit(|| Event::Settled(cascade.clone()));
            }
        }
    }
}
