//! Hands each span to the places that want it.

use std::time::Duration;

use flock_core::unstable::trace::{Recorder, Span, SpanPayloads};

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
        let payloads = std::mem::take(&mut span.payloads);
        if let Some(otlp) = self.otlp.as_ref().filter(|_| span.is_sampled) {
            let payloads = if otlp.has_payloads { payloads.clone() } else { SpanPayloads::default() };
            otlp.queue.push(Span { payloads, ..span.clone() });
        }
        if let Some(console) = &self.console {
            console.push(span.clone());
        }
        if let Some(file) = &self.file
            && let Some(span) = file.admit(Span { payloads, ..span })
        {
            file.queue.push(span);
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
