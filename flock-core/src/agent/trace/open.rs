//! A span that has begun, and what can be said of it until it is recorded.

use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;

use super::content::{Form, of_artifacts};
use super::draft::{Draft, State, Subject};
use super::scope::TraceScope;
use super::{Span, SpanError, SpanKind, SpanPayloads, Tracer};
use crate::AnyArtifact;
use crate::agent::journal::Journal;
use crate::agent::run::Run;
use crate::base::clock::Clock;
use crate::data::gist::gist;

const CANCELLED: &str = "cancelled";
const MAX_ERROR_BYTES: usize = 8192;

/// A span that is recorded when its last clone is dropped. It counts as cancelled unless it was given an outcome.
#[derive(Clone)]
pub struct OpenSpan(Arc<Owner>);

/// Apart from the draft, which a reader may hold for a moment, so that the span ends on the task of its work.
struct Owner {
    tracer: Arc<Tracer>,
    clock: Clock,
    draft: Arc<Draft>,
    number: u64,
}

impl OpenSpan {
    pub(super) fn new(tracer: &Arc<Tracer>, clock: Clock, span: Span, subject: Subject) -> Self {
        let state = State { span, payloads: SpanPayloads::default(), output_so_far: None, ended_at: None };
        let draft = Arc::new(Draft { subject, state: Mutex::new(state) });
        let number = tracer.drafts.add(draft.clone());
        let open = Self(Arc::new(Owner { tracer: tracer.clone(), clock, draft, number }));
        open.expect_outcome();
        open
    }

    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        self.0.draft.state.lock()
    }

    pub(super) fn own_run(&self) -> Option<&Run> {
        if let Subject::Run(run) = &self.0.draft.subject { Some(run) } else { None }
    }

    /// Sets an attribute, unless it is null. Everybody who sees the span sees its attributes, so they must
    /// hold no content.
    pub fn set(&self, name: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            self.state().span.attributes.insert(name.to_owned(), value);
        }
    }

    /// Renames the operation of a model call that is not a chat.
    pub fn set_operation(&self, operation: &str) {
        let name = self.state().span.name.replacen("chat", operation, 1);
        self.state().span.name = name;
        self.set("gen_ai.operation.name", operation);
    }

    /// Keeps a secret out of every payload and error that a span of the flock gets from now on.
    pub fn conceal(&self, secret: &str) {
        self.0.tracer.secrets.add(secret);
    }

    /// From now on, dropping it without [`succeed`](Self::succeed) or [`fail`](Self::fail) is a failure.
    pub fn expect_outcome(&self) {
        self.fail(CANCELLED, "it was cancelled or timed out");
    }

    /// Whether it is worth describing what the span has taken and given.
    pub fn keeps_payloads(&self) -> bool {
        self.0.tracer.recorder.wants_payloads(&self.state().span)
    }

    /// Sets the messages that a model is sent, and the rest of the request.
    pub fn set_request(&self, messages: Value, request: Value) {
        let (messages, request) = (self.write(messages, Form::Messages), self.write(request, Form::Request));
        self.state().payloads = SpanPayloads { input: Some(messages), request: Some(request), ..Default::default() };
    }

    /// `reply` gives the messages that the model has answered so far, or null. It is asked when the span ends, however
    /// it does, and whenever somebody looks at it before that.
    pub fn follow_reply(&self, reply: impl Fn() -> Value + Send + Sync + 'static) {
        self.state().output_so_far = Some(Arc::new(reply));
    }

    pub(super) fn set_artifacts<'a>(&self, inputs: impl IntoIterator<Item = &'a AnyArtifact>) {
        if self.keeps_payloads() {
            let inputs = of_artifacts(&Vec::from_iter(inputs), &self.0.tracer.secrets);
            self.set_input(gist(&inputs[0]["payload"]), inputs.to_string());
        }
    }

    pub(super) fn set_arguments(&self, arguments: &Value) {
        if self.keeps_payloads() {
            let arguments = self.0.tracer.secrets.clean(arguments.clone());
            self.set_input(gist(&arguments), Form::Plain.write(arguments));
        }
    }

    fn set_input(&self, gist: Option<String>, input: String) {
        self.state().payloads = SpanPayloads { gist, input: Some(input), ..SpanPayloads::default() };
    }

    pub(super) fn succeed_with_artifacts(&self, outputs: &[&AnyArtifact]) {
        let output = self.keeps_payloads().then(|| of_artifacts(outputs, &self.0.tracer.secrets).to_string());
        self.state().payloads.output = output;
        self.succeed();
    }

    /// Marks the span as successful, and sets its output. `output` is called only if payloads are kept.
    pub(crate) fn succeed_with(&self, output: impl FnOnce() -> Value) {
        let output = self.keeps_payloads().then(|| self.write(output(), Form::Plain));
        self.state().payloads.output = output;
        self.succeed();
    }

    /// Marks the span as successful.
    pub fn succeed(&self) {
        self.state().span.error = None;
    }

    /// Marks the span as failed. `kind` is a fixed word such as `cancelled`, and must hold no content.
    pub fn fail(&self, kind: &str, message: impl ToString) {
        let mut message = self.0.tracer.secrets.redact(message.to_string());
        message.truncate(message.floor_char_boundary(MAX_ERROR_BYTES));
        self.state().span.error = Some(SpanError { kind: kind.to_owned(), message });
    }

    /// Fixes the span's duration, however long it stays open.
    pub(super) fn stop_clock(&self) {
        self.state().ended_at = Some(self.0.clock.now());
    }

    fn write(&self, json: Value, form: Form) -> String {
        form.write(self.0.tracer.secrets.clean(json))
    }
}

impl Owner {
    /// Whether this is a tool that was dropped only because its run waits, and that the next execution calls again.
    fn is_suspended_tool(&self, span: &Span) -> bool {
        span.kind == SpanKind::Tool
            && span.error.as_ref().is_some_and(|error| error.kind == CANCELLED)
            && matches!(&self.draft.subject, Subject::Run(run) if run.journal().is_some_and(Journal::is_suspending))
    }
}

impl Drop for Owner {
    fn drop(&mut self) {
        let now = self.clock.now();
        let mut span = self.draft.to_span(&self.tracer, now, |_| true);
        if self.is_suspended_tool(&span) {
            span.attributes.insert("flock.tool.suspended".to_owned(), true.into());
            span.error = None;
        }
        TraceScope::narrow_current(&span.visibility, now);
        if let Some(error) = &span.error {
            span.attributes.insert("error.type".to_owned(), error.kind.clone().into());
        }
        // In this order, so that a reader never misses it.
        self.tracer.recorder.record(span);
        self.tracer.drafts.remove(self.number);
    }
}
