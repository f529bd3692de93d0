//! What is known so far of a span that is open, and the list of those from which a reader learns what is under way.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

use super::content::Form;
use super::scope::TraceScope;
use super::{Span, SpanKind, SpanPayloads, Tracer};
use crate::Visibility;
use crate::agent::run::Run;
use crate::base::clock::Time;

/// What decides who may see a span.
pub(super) enum Subject {
    /// The span of a publish, which has the visibility of its artifact.
    Artifact,
    Run(Arc<Run>),
    Scope(Arc<TraceScope>),
}

pub(super) struct Draft {
    pub(super) subject: Subject,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    /// Without its payloads, so that it is cheap to copy.
    pub(super) span: Span,
    pub(super) payloads: SpanPayloads,
    /// Gives the output as it stands, where that comes in pieces.
    pub(super) output_so_far: Option<Arc<dyn Fn() -> Value + Send + Sync>>,
    /// Set if the work has ended, and the span stays open for a verdict on it.
    pub(super) ended_at: Option<Time>,
}

/// By the order in which they were opened.
#[derive(Default)]
pub(super) struct Drafts(Mutex<BTreeMap<u64, Arc<Draft>>>);

impl Drafts {
    /// Gives the number by which to remove it.
    pub(super) fn add(&self, draft: Arc<Draft>) -> u64 {
        let mut drafts = self.0.lock();
        let number = drafts.last_key_value().map_or(0, |(last, _)| last + 1);
        drafts.insert(number, draft);
        number
    }

    pub(super) fn remove(&self, number: u64) {
        self.0.lock().remove(&number);
    }
}

impl Draft {
    /// The span as if it ended `now`. Of its payloads it has only the gist, unless `with_payloads` says so.
    pub(super) fn to_span(&self, tracer: &Tracer, now: Time, with_payloads: impl Fn(&Span) -> bool) -> Span {
        let (mut span, output_so_far) = {
            let state = self.state.lock();
            let mut span = state.span.clone();
            span.duration = state.ended_at.unwrap_or(now).since(span.started_at.into());
            span.payloads.gist.clone_from(&state.payloads.gist);
            let has_payloads = with_payloads(&span);
            if has_payloads {
                span.payloads = state.payloads.clone();
            }
            (span, state.output_so_far.clone().filter(|_| has_payloads))
        };
        if let Some(output) = output_so_far.map(|output| output()).filter(|output| !output.is_null()) {
            span.payloads.output = Some(Form::Messages.write(tracer.secrets.clean(output)));
        }
        // After the payloads, so that it covers all that the run had read by then.
        self.restrict(&mut span, now);
        span
    }

    fn restrict(&self, span: &mut Span, now: Time) {
        let mut content = vec![std::mem::take(&mut span.content_visibility)];
        match &self.subject {
            // The inputs of an invoked run were never published, so nobody has said who may see them.
            Subject::Run(run) if run.is_invoked() => span.visibility = Visibility::Private(Vec::new()),
            Subject::Run(run) => {
                span.visibility = run.record_visibility(now);
                content.push(run.output_visibility(now));
            }
            Subject::Scope(scope) => span.visibility = scope.visibility(),
            Subject::Artifact => {}
        }
        content.push(span.visibility.clone());
        span.content_visibility = Visibility::All(content).resolve(now, &Visibility::Public);
    }
}

impl Tracer {
    /// The spans that are open `now`, oldest first.
    pub(crate) fn spans_under_way(&self, now: Time, with_payloads: impl Fn(&Span) -> bool) -> Vec<Span> {
        let drafts: Vec<_> = self.drafts.0.lock().values().cloned().collect();
        let as_it_stands = |draft: Arc<Draft>| {
            let mut span = Span { error: None, ..draft.to_span(self, now, &with_payloads) };
            // The name of a scope may give away what is yet to be published in it.
            if !matches!(draft.subject, Subject::Run(_)) {
                span.visibility = Visibility::Private(Vec::new());
            }
            span
        };
        drafts.into_iter().map(as_it_stands).filter(|span| span.kind != SpanKind::Publish).collect()
    }
}
