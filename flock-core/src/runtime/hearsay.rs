//! What a driver asks and tells the runtime of its process.

use std::sync::Arc;

use foldhash::HashMap;
use tokio::sync::oneshot;

use super::Locked;
use super::hooks::HookEvent;
use crate::agent::run::Run;
use crate::store::{Change, ChangeKind};
use crate::{CorrelationId, Event};

impl Locked<'_> {
    pub(crate) fn begin_doubting(&mut self) {
        self.state.doubts = Some(0);
    }

    /// To hand to [`end_doubts`](Self::end_doubts), if anybody waits for the flock to be idle.
    pub(crate) fn doubts(&self) -> Option<u64> {
        self.state.doubts.filter(|it| *it > 0 && (self.state.awaits_rest.is_some() || !self.state.hooks.are_done()))
    }

    pub(crate) fn end_doubts(&mut self, doubts: u64) {
        if self.state.doubts == Some(doubts) {
            self.state.doubts = Some(0);
        }
    }

    /// Dropping a sender ends a `wait`.
    pub(crate) fn take_watchers(&mut self) -> HashMap<CorrelationId, Vec<oneshot::Sender<()>>> {
        std::mem::take(&mut self.state.watchers)
    }

    pub(crate) fn note_started(&mut self, run: &Arc<Run>) {
        self.tell_flock_components(|| HookEvent::Scheduled(run.clone()));
        self.state.events.emit(|| Event::run_started(run));
    }

    pub(crate) fn note_landed(&mut self, run: &Arc<Run>, change: &Change) {
        self.note_committed(change);
        if let ChangeKind::Finish(_, record) = &change.kind {
            if !run.agent.components.is_empty() {
                self.tell(HookEvent::Landed(run.clone(), record.clone(), change.artifacts().cloned().collect()));
            }
            self.note_finished(record);
        }
    }
}
