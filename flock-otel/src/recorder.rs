//! Hands each span to the places that want it.

use std::time::Duration;

use flock_core::unstable::trace::{Recorder, Span};

use crate::file::TraceFile;
use crate::otlp::Otlp;
use crate::queue::Queue;

const LOCAL_PATIENCE: Duration = Duration::from_secs(10);
const NETWORK_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct Sinks {
    pub(crate) file: Option<TraceFile>,
    pub(crate) otlp: Option<Otlp>,
    pub(crate) console: Option<Queue>,
}

impl Recorder for Sinks {
    fn samples(&self, trace_id: u128, parent: Option<bool>) -> bool {
        self.otlp.as_ref().is_some_and(|otlp| otlp.samples(trace_id, parent))
    }

    fn wants_payloads(&self, span: &Span) -> bool {
        self.file.as_ref().is_some_and(|file| file.wants_payloads(span))
            || self.otlp.as_ref().is_some_and(|otlp| otlp.has_payloads && span.is_sampled)
    }

    fn record(&self, mut span: Span) {
        let payloads = (span.input.take(), span.output.take());
        let copy = |with_payloads: bool| {
            let (input, output) = if with_payloads { payloads.clone() } else { (None, None) };
            Span { input, output, ..span.clone() }
        };
        if let Some(file) = self.file.as_ref().filter(|file| file.wants(&span)) {
            let has_payloads = file.wants_payloads(&span);
            let mut stored = copy(has_payloads);
            // The text of an error may quote a payload.
            if let Some(error) = stored.error.as_mut().filter(|_| !has_payloads) {
                error.message.clone_from(&error.kind);
            }
            file.queue.push(stored);
        }
        if let Some(otlp) = self.otlp.as_ref().filter(|_| span.is_sampled) {
            otlp.queue.push(copy(otlp.has_payloads));
        }
        if let Some(console) = &self.console {
            console.push(span);
        }
    }

    fn flush(&self, last: bool) {
        self.file.iter().map(|file| &file.queue).chain(&self.console).for_each(|queue| queue.flush(LOCAL_PATIENCE));
        match &self.otlp {
            Some(otlp) if last => otlp.queue.flush(NETWORK_PATIENCE),
            Some(otlp) => otlp.queue.hurry(),
            None => {}
        }
    }
}
