//! The spans of publishes, runs, model calls and tool calls, named as OpenTelemetry's GenAI conventions say.

use std::sync::Arc;

use serde_json::{Value, json};

use super::content::of_artifacts;
use super::scope::TraceScope;
use super::{ParentSpan, Span, SpanContext, SpanError, SpanKind, Tracer};
use crate::agent::journal::{Journal, Wait};
use crate::agent::run::Run;
use crate::agent::services::Services;
use crate::base::clock::Clock;
use crate::{AnyArtifact, Charge, Ctx, FailureKind, Result, Usage, Visibility};

const CANCELLED: &str = "cancelled";
const MAX_LINKS: usize = 128;
const MAX_ERROR_BYTES: usize = 8192;

/// A span that is recorded when it is dropped. It counts as cancelled unless it was given an outcome.
pub struct OpenSpan {
    tracer: Arc<Tracer>,
    clock: Clock,
    span: Span,
    /// The run that the span belongs to, which decides who may see the span.
    run: Option<Arc<Run>>,
    /// The scope of a custom span, which decides who may see the span.
    pub(super) scope: Option<Arc<TraceScope>>,
}

impl OpenSpan {
    pub(super) fn new(
        tracer: &Arc<Tracer>,
        clock: Clock,
        span_context: SpanContext,
        kind: SpanKind,
        name: String,
    ) -> Box<Self> {
        let SpanContext { trace_id, span_id, parent_id, depth, is_sampled } = span_context;
        let span = Span {
            trace_id,
            span_id,
            parent_id,
            depth,
            is_sampled,
            links: Vec::new(),
            kind,
            name,
            agent: None,
            correlation_id: None,
            started_at: clock.now().into(),
            duration: Default::default(),
            error: None,
            attributes: Default::default(),
            input: None,
            output: None,
            visibility: Visibility::Public,
            content_visibility: Visibility::Public,
        };
        let mut span = Box::new(Self { tracer: tracer.clone(), clock, span, run: None, scope: None });
        span.expect_outcome();
        span
    }

    /// Records the publish of `sent`. If its id was already taken, `outcome` may hold the earlier artifact.
    #[cold]
    pub(crate) fn publish(services: &Services, sent: &AnyArtifact, outcome: &Result<AnyArtifact>) {
        let Some(tracer) = &services.resources.tracer else { return };
        let Some(span_context) = sent.span_context() else { return };
        let artifact = outcome.as_ref().unwrap_or(sent);
        let name = format!("publish {}", sent.type_name());
        let mut open = Self::new(tracer, services.clock, span_context, SpanKind::Publish, name);
        open.span.started_at = sent.created_at();
        open.span.correlation_id = Some(artifact.correlation_id().to_string());
        open.set("flock.artifact.type", artifact.type_name());
        open.set("flock.artifact.id", artifact.id().to_string());
        open.input(|| of_artifacts([artifact]));
        open.span.visibility = artifact.visibility().clone();
        match outcome {
            Ok(_) => open.succeed(),
            Err(error) => {
                // The artifact was not committed, and the error may reveal another caller's artifact.
                open.span.visibility = Visibility::Private(Vec::new());
                open.fail("refused", error);
            }
        }
    }

    /// Opens the span of a run, under the span that made its first input. Returns `None` if tracing is off.
    #[inline]
    pub(crate) fn run(ctx: &Ctx) -> Option<Box<Self>> {
        ctx.services.resources.tracer.as_ref().map(|tracer| Self::traced_run(tracer, ctx))
    }

    #[cold]
    fn traced_run(tracer: &Arc<Tracer>, ctx: &Ctx) -> Box<Self> {
        let first = ctx.run.inputs.first().and_then(AnyArtifact::span_context);
        let calls_workflows = ctx.run.agent.with_backup().any(|agent| !agent.behavior.inner_workflows.is_empty());
        let span_context = match first.map(ParentSpan::Local).or_else(ParentSpan::current) {
            None if calls_workflows => tracer.root_for_run(&ctx.run_id()),
            parent => tracer.new_span_context(parent),
        };
        _ = ctx.run.extras().span_context.set(span_context);
        let mut open = Self::in_run(tracer, ctx, span_context, SpanKind::Run, "invoke_agent", ctx.agent());
        for other in ctx.run.inputs.iter().filter_map(AnyArtifact::span_context).filter(|other| Some(*other) != first) {
            let link = (other.trace_id, other.span_id);
            let links = &mut open.span.links;
            if links.len() < MAX_LINKS && !links.contains(&link) {
                links.push(link);
            }
        }
        open.set("flock.run.id", ctx.run_id().to_string());
        if ctx.services.is_sandbox() {
            open.set("flock.run.evaluated", true);
        }
        open.input(|| of_artifacts(&ctx.run.inputs));
        open
    }

    /// Opens a span with the attributes of the run. `target` names the agent, model or tool.
    fn in_run(
        tracer: &Arc<Tracer>,
        ctx: &Ctx,
        span_context: SpanContext,
        kind: SpanKind,
        operation: &str,
        target: &str,
    ) -> Box<Self> {
        let mut open = Self::new(tracer, ctx.services.clock, span_context, kind, format!("{operation} {target}"));
        open.run = Some(ctx.run.clone());
        open.span.agent = Some(ctx.agent().to_owned());
        open.span.correlation_id = Some(ctx.run.lineage.outermost().to_string());
        open.set("flock.call.id", ctx.run.lineage.is_inner().then(|| ctx.correlation_id().to_string()));
        open.set("gen_ai.operation.name", operation);
        open.set("gen_ai.agent.name", ctx.agent());
        open
    }

    /// Opens a child of the run's span. Returns `None` if tracing is off.
    fn under_run(ctx: &Ctx, kind: SpanKind, operation: &str, target: &str) -> Option<Box<Self>> {
        let tracer = ctx.services.resources.tracer.as_ref()?;
        let span_context = ctx.run.span_context()?.child();
        Some(Self::in_run(tracer, ctx, span_context, kind, operation, target))
    }

    pub(crate) fn tool(ctx: &Ctx, name: &str, arguments: &Value) -> Option<Box<Self>> {
        let mut open = Self::under_run(ctx, SpanKind::Tool, "execute_tool", name)?;
        open.set("gen_ai.tool.name", name);
        open.set("gen_ai.tool.type", "function");
        open.input(|| arguments.clone());
        Some(open)
    }

    /// Opens the span of a model call. It starts as successful, since a user's engine reports only the charge.
    pub(crate) fn model(ctx: &Ctx, full_name: &str) -> Option<Box<Self>> {
        let (provider, model) = full_name.split_once('/').unwrap_or(("custom", full_name));
        let mut open = Self::under_run(ctx, SpanKind::Model, "chat", model)?;
        let provider = match provider {
            "azure" => "azure.ai.openai",
            "bedrock_api" => "aws.bedrock",
            "gemini" => "gcp.gemini",
            "kimi" | "moonshot" => "moonshot_ai",
            "mistral" => "mistral_ai",
            "vertex" => "gcp.vertex_ai",
            "xai" => "x_ai",
            other => other,
        };
        open.set("gen_ai.provider.name", provider);
        open.set("gen_ai.request.model", model);
        open.succeed();
        Some(open)
    }

    pub(crate) fn end_model(&mut self, charge: Charge, usage: Usage) {
        match charge {
            Charge::Tokens { input, output } => {
                self.set("gen_ai.usage.input_tokens", input);
                self.set("gen_ai.usage.output_tokens", output);
                let part = |tokens: u64| (tokens > 0).then_some(tokens);
                self.set("gen_ai.usage.cache_read.input_tokens", part(usage.cached_tokens()));
                self.set("gen_ai.usage.cache_creation.input_tokens", part(usage.cache_write_tokens()));
                self.set("gen_ai.usage.reasoning.output_tokens", part(usage.reasoning_tokens()));
                self.set("flock.usage.cost", usage.cost());
            }
            Charge::Nothing if self.span.error.is_none() => self.fail("error", "it was not sent, or was turned away"),
            _ => {}
        }
    }

    pub(crate) fn end_run<'a>(
        &mut self,
        attempt: u32,
        outcome: Result<impl Iterator<Item = &'a AnyArtifact>, (FailureKind, &str)>,
    ) {
        self.set("flock.run.attempts", self.run.as_ref().map_or(attempt, |run| run.total_attempts(attempt)));
        if let Some(fallback) = self.run.as_ref().and_then(|run| run.fallback()).cloned() {
            self.set("flock.run.fallback.agent", fallback.agent());
            self.set("flock.run.fallback.cause", json!(fallback.kind()));
        }
        match outcome {
            Ok(outputs) => {
                let outputs: Vec<_> = outputs.collect();
                let visibilities = outputs.iter().map(|output| output.visibility().clone());
                self.span.content_visibility = Visibility::All(visibilities.collect());
                self.succeed_with(|| of_artifacts(outputs));
            }
            Err((kind, message)) => self.fail(json!(kind).as_str().unwrap_or("error"), message),
        }
    }

    /// Ends the span of an execution after which the run is suspended.
    pub(crate) fn end_execution(&mut self, attempt: u32, waits: &[Wait]) {
        let is_question = |wait: &Wait| matches!(wait, Wait::Question(_));
        self.set("flock.run.waiting", waits.iter().any(is_question).then_some(true));
        self.set("flock.run.calling", (!waits.iter().all(is_question)).then_some(true));
        self.end_run(attempt, Ok(std::iter::empty()));
    }

    /// Whether this is a tool that was dropped only because its run waits, and that the next execution calls again.
    fn is_suspended_tool(&self) -> bool {
        self.span.kind == SpanKind::Tool
            && self.span.error.as_ref().is_some_and(|error| error.kind == CANCELLED)
            && self.run.as_ref().and_then(|run| run.journal()).is_some_and(Journal::is_suspending)
    }

    /// Sets an attribute, unless it is null. Everybody who sees the span sees its attributes, so they must
    /// hold no content.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        let value = value.into();
        if !value.is_null() {
            self.span.attributes.insert(name.to_owned(), value);
        }
    }

    /// Renames the operation of a model call that is not a chat.
    pub fn set_operation(&mut self, operation: &str) {
        self.span.name = self.span.name.replacen("chat", operation, 1);
        self.set("gen_ai.operation.name", operation);
    }

    /// Keeps a secret out of every span of the flock that ends from now on.
    pub fn conceal(&self, secret: &str) {
        self.tracer.secrets.add(secret);
    }

    /// From now on, dropping it without [`succeed_with`](Self::succeed_with) or [`fail`](Self::fail) is a failure.
    pub fn expect_outcome(&mut self) {
        self.fail(CANCELLED, "it was cancelled or timed out");
    }

    /// Sets the span's input. `input` is called only if payloads are kept.
    pub fn input(&mut self, input: impl FnOnce() -> Value) {
        self.span.input = self.payload(input);
    }

    /// Marks the span as successful, and sets its output. `output` is called only if payloads are kept.
    pub fn succeed_with(&mut self, output: impl FnOnce() -> Value) {
        self.span.output = self.payload(output);
        self.succeed();
    }

    pub(super) fn succeed(&mut self) {
        self.span.error = None;
    }

    /// Marks the span as failed. `kind` is a fixed word such as `cancelled`, and must hold no content.
    pub fn fail(&mut self, kind: &str, message: impl ToString) {
        let mut message = self.tracer.secrets.redact(message.to_string());
        message.truncate(message.floor_char_boundary(MAX_ERROR_BYTES));
        self.span.error = Some(SpanError { kind: kind.to_owned(), message });
    }

    fn payload(&self, json: impl FnOnce() -> Value) -> Option<String> {
        self.tracer.recorder.wants_payloads(&self.span).then(|| self.tracer.secrets.payload(json()))
    }
}

impl Drop for OpenSpan {
    fn drop(&mut self) {
        if self.is_suspended_tool() {
            self.set("flock.tool.suspended", true);
            self.succeed();
        }
        let now = self.clock.now();
        let span = &mut self.span;
        span.duration = now.since(span.started_at.into());
        let mut content = vec![std::mem::take(&mut span.content_visibility)];
        match (&self.run, &self.scope) {
            // The inputs of an invoked run were never published, so nobody has said who may see them.
            (Some(run), _) if run.is_invoked() => span.visibility = Visibility::Private(Vec::new()),
            (Some(run), _) => {
                span.visibility = run.record_visibility(now);
                content.push(run.output_visibility(now));
            }
            (None, Some(scope)) => span.visibility = scope.visibility(),
            (None, None) => {}
        }
        content.push(span.visibility.clone());
        span.content_visibility = Visibility::All(content).resolve(now, &Visibility::Public);
        TraceScope::narrow_current(&span.visibility, now);
        if let Some(error) = &span.error {
            span.attributes.insert("error.type".to_owned(), json!(error.kind));
        }
        // Move the payloads out, so that the clone does not copy them.
        let input = span.input.take();
        let output = span.output.take();
        self.tracer.recorder.record(Span { input, output, ..span.clone() });
    }
}
