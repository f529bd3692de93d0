//! A bounded queue of spans, with a thread that delivers them in batches. Nothing that adds to it ever waits.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use flock_core::BoxError;
use flock_core::unstable::trace::{Span, SpanPayloads, warn_operator};
use parking_lot::{Condvar, Mutex, MutexGuard};

const MAX_SPANS: usize = 32_768;
const MAX_BYTES: usize = 64 << 20;
const BATCH_SPANS: usize = 512;
/// Under the 4 MiB that many collectors take in one request.
const BATCH_BYTES: usize = 3 << 20;
const LINGER: Duration = Duration::from_millis(500);
const BETWEEN_WARNINGS: Duration = Duration::from_secs(30);

pub(crate) struct Queue(Arc<Shared>);

struct Shared {
    destination: String,
    state: Mutex<State>,
    has_work: Condvar,
    has_delivered: Condvar,
}

#[derive(Default)]
struct State {
    spans: VecDeque<Span>,
    bytes: usize,
    /// How many spans were ever taken in. The next three count towards it.
    accepted: u64,
    handled: u64,
    urgent: u64,
    /// A flush has given up on these, so the next does not wait for them again.
    waived: u64,
    is_closed: bool,
    lost: usize,
    cause: String,
    warned_at: Option<Instant>,
}

fn weight(span: &Span) -> usize {
    let SpanPayloads { gist, input, request, output } = &span.payloads;
    let texts = [gist, input, request, output].into_iter().flatten().chain(&span.output_ids);
    let texts = texts.chain(span.error.as_ref().map(|error| &error.message));
    texts.map(String::len).sum::<usize>() + span.links.len() * 32 + 1024
}

impl Queue {
    pub(crate) fn start(
        destination: String,
        mut deliver: impl FnMut(Vec<Span>) -> Result<(), BoxError> + Send + 'static,
    ) -> std::io::Result<Self> {
        let (state, has_work, has_delivered) = Default::default();
        let shared = Arc::new(Shared { destination, state, has_work, has_delivered });
        let queue = Self(shared.clone());
        std::thread::Builder::new().name("flock-traces".to_owned()).spawn(move || {
            while let Some(batch) = shared.next_batch() {
                let (count, outcome) = (batch.len(), deliver(batch));
                if let Err(error) = outcome {
                    shared.state().lose(count, &error.to_string());
                }
                shared.report_losses(false);
                shared.state().handled += count as u64;
                shared.has_delivered.notify_all();
            }
            shared.report_losses(true);
        })?;
        Ok(queue)
    }

    pub(crate) fn push(&self, span: Span) {
        let (mut state, weight) = (self.0.state(), weight(&span));
        if state.spans.len() >= MAX_SPANS || state.bytes + weight > MAX_BYTES {
            return state.lose(1, "spans came faster than it took them");
        }
        state.spans.push_back(span);
        (state.bytes, state.accepted) = (state.bytes + weight, state.accepted + 1);
        if matches!(state.spans.len(), 1 | BATCH_SPANS) {
            self.0.has_work.notify_one();
        }
    }

    /// Has what is queued delivered without lingering.
    pub(crate) fn hurry(&self) {
        let mut state = self.0.state();
        state.urgent = state.accepted;
        self.0.has_work.notify_one();
    }

    /// Waits for what is queued now. If patience runs out, it gives the number of the last of those spans.
    pub(crate) fn catch_up(&self, patience: Duration) -> Option<u64> {
        let wanted = self.0.state().accepted;
        self.hurry();
        let is_behind = |state: &mut State| state.handled.max(state.waived) < wanted;
        let waited = self.0.has_delivered.wait_while_for(&mut self.0.state(), is_behind, patience);
        waited.timed_out().then_some(wanted)
    }

    pub(crate) fn flush(&self, patience: Duration) {
        if let Some(wanted) = self.catch_up(patience) {
            let mut state = self.0.state();
            let (behind, destination) = (wanted.saturating_sub(state.handled), &self.0.destination);
            state.waived = state.waived.max(wanted);
            drop(state);
            warn_operator(&format!(
                "{behind} spans have not reached {destination} after {patience:?}, and may be lost"
            ));
        }
        self.0.report_losses(true);
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.0.state().is_closed = true;
        self.0.has_work.notify_one();
    }
}

impl State {
    fn lose(&mut self, count: usize, cause: &str) {
        self.lost += count;
        cause.clone_into(&mut self.cause);
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// `None` once the queue is closed, and has nothing that was not given up on.
    fn next_batch(&self) -> Option<Vec<Span>> {
        let mut state = self.state();
        self.has_work.wait_while(&mut state, |state| state.spans.is_empty() && !state.is_closed);
        let lingers = |it: &mut State| it.spans.len() < BATCH_SPANS && it.urgent <= it.handled && !it.is_closed;
        self.has_work.wait_while_for(&mut state, lingers, LINGER);
        if state.is_closed && state.accepted <= state.handled.max(state.waived) {
            return None;
        }
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while let Some(span) = state.spans.pop_front_if(|_| batch.len() < BATCH_SPANS && bytes < BATCH_BYTES) {
            bytes += weight(&span);
            batch.push(span);
        }
        state.bytes -= bytes;
        Some(batch)
    }

    fn report_losses(&self, at_once: bool) {
        let mut state = self.state();
        if state.lost > 0 && (at_once || state.warned_at.is_none_or(|then| then.elapsed() > BETWEEN_WARNINGS)) {
            let (lost, cause) = (std::mem::take(&mut state.lost), std::mem::take(&mut state.cause));
            state.warned_at = Some(Instant::now());
            drop(state);
            warn_operator(&format!("{lost} spans were dropped on their way to {}: {cause}", self.destination));
        }
    }
}
