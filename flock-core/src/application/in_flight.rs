//! Collects what the flock commits for one request, and works out the request's outcome from it.

use std::sync::Arc;

use foldhash::HashSet;
use tokio::sync::{Notify, mpsc};

use super::{ApplicationSettings, Cause, Outcome};
use crate::base::clock::Time;
use crate::data::record::RunRecord;
use crate::data::visibility::ReaderIdentity;
use crate::{AnyArtifact, FailureKind, Usage};

/// The sending side of a request's `Response`, with what has happened so far.
pub(super) struct InFlightRequest {
    /// Decides which outputs the caller may see.
    caller: ReaderIdentity,
    outputs: mpsc::UnboundedSender<AnyArtifact>,
    /// Has the request's task end it early. The first outcome that is sent counts.
    stop: mpsc::Sender<Outcome>,
    /// Wakes the request's task while it waits for a person.
    progress: Arc<Notify>,
    sent_count: usize,
    sent_types: HashSet<&'static str>,
    /// Outputs that the caller may not see yet. They are tried again when the request ends.
    embargoed: Vec<AnyArtifact>,
    first_failure: Option<Cause>,
    usage: Usage,
}

impl InFlightRequest {
    pub(super) fn new(
        caller: ReaderIdentity,
        outputs: mpsc::UnboundedSender<AnyArtifact>,
        stop: mpsc::Sender<Outcome>,
        progress: Arc<Notify>,
    ) -> Self {
        Self {
            caller,
            outputs,
            stop,
            progress,
            sent_count: 0,
            sent_types: HashSet::default(),
            embargoed: Vec::new(),
            first_failure: None,
            usage: Usage::default(),
        }
    }

    pub(super) fn stop(&self, outcome: Outcome) {
        _ = self.stop.try_send(outcome);
    }

    pub(super) fn note_progress(&self) {
        self.progress.notify_one();
    }

    /// Sends an output to the caller, if the caller may see it `now`. One more than `max_outputs` fails the request.
    pub(super) fn deliver(&mut self, output: AnyArtifact, now: Time, max_outputs: usize) {
        self.caller.now = now;
        if !self.caller.sees(output.visibility()) {
            if output.visibility().embargo().is_some() {
                self.embargoed.push(output);
            }
        } else if self.sent_count == max_outputs {
            let cause = *self.first_failure.get_or_insert(Cause::OutputLimitExceeded);
            self.stop(Outcome::Failed(cause));
        } else {
            self.sent_count += 1;
            self.sent_types.insert(output.header().info.name);
            _ = self.outputs.send(output);
        }
    }

    pub(super) fn record_run(&mut self, run: &RunRecord) {
        self.note_progress();
        self.usage += run.usage();
        // The failure of an inner run is its caller's to pass on.
        if let Some(failure) = run.failure().filter(|_| !run.lineage.is_inner()) {
            self.first_failure.get_or_insert(match failure.kind() {
                FailureKind::Breaker => Cause::IterationLimitExceeded,
                FailureKind::Budget => Cause::BudgetExceeded,
                _ => Cause::AgentFailed,
            });
        }
    }

    /// Delivers the outputs whose embargo has ended, and closes the stream. `interruption` is why the request has ended
    /// before its cascade settled, if it has.
    pub(super) fn finish(
        mut self,
        interruption: Option<Outcome>,
        now: Time,
        settings: &ApplicationSettings,
    ) -> (Outcome, Usage) {
        for output in std::mem::take(&mut self.embargoed) {
            self.deliver(output, now, settings.max_outputs);
        }
        let lacks_output = settings.required.iter().any(|info| !self.sent_types.contains(info.name));
        let outcome = match (interruption, self.first_failure) {
            (Some(Outcome::Cancelled), _) => Outcome::Cancelled,
            (_, Some(cause)) => Outcome::Failed(cause),
            (Some(outcome), None) => outcome,
            (None, None) if lacks_output => Outcome::Failed(Cause::RequiredOutputMissing),
            (None, None) => Outcome::Succeeded,
        };
        (outcome, self.usage)
    }
}
