//! The spans of publishes, runs, model calls and tool calls, named as OpenTelemetry's GenAI conventions say.

use std::sync::Arc;

use serde_json::{Value, json};

use super::content::of_artifacts;
use super::scope::Scope;
use super::{Parent, Span, SpanContext, SpanError, SpanKind, Tracer};
use crate::agent::run::Run;
use crate::agent::services::Services;
use crate::base::clock::Clock;
use crate::{AnyArtifact, Charge, Ctx, FailureKind, Result, Visibility};

const MAX_LINKS: usize = 128;
const MAX_ERROR_BYTES: usize = 8192;

/// A span that ends when it is dropped: as cancelled, unless it was told otherwise.
pub struct OpenSpan {
    tracer: Arc<Tracer>,
    clock: Clock,
    span: Span,
    run: Option<Arc<Run>>,
    pub(super) scope: Option<Arc<Scope>>,
}

impl OpenSpan {
    pub(super) fn new(
        tracer: &Arc<Tracer>,
        clock: Clock,
        place: SpanContext,
        kind: SpanKind,
        name: String,
    ) -> Box<Self> {
        let SpanContext { trace_id, span_id, parent_id, depth, is_sampled } = place;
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

    /// Records the publish of `sent`, which may have given an artifact that had its id already.
    #[cold]
    pub(crate) fn publish(services: &Services, sent: &AnyArtifact, outcome: &Result<AnyArtifact>) {
        let (Some(tracer), Some(place)) = (&services.resources.tracer, sent.made_in()) else { return };
        let (artifact, name) = (outcome.as_ref().unwrap_or(sent), format!("publish {}", sent.type_name()));
        let mut open = Self::new(tracer, services.clock, place, SpanKind::Publish, name);
        open.span.started_at = sent.created_at();
        open.span.correlation_id = Some(artifact.correlation_id().to_string());
        open.set("flock.artifact.type", artifact.type_name());
        open.set("flock.artifact.id", artifact.id().to_string());
        open.input(|| of_artifacts([artifact]));
        open.span.visibility = artifact.visibility().clone();
        match outcome {
            Ok(_) => open.succeed(),
            Err(error) => {
                // It is on no blackboard, and its error may tell of another's artifact.
                open.span.visibility = Visibility::Private(Vec::new());
                open.fail("refused", error);
            }
        }
    }

    #[inline]
    pub(crate) fn run(ctx: &Ctx) -> Option<Box<Self>> {
        ctx.services.resources.tracer.as_ref().map(|tracer| Self::traced_run(tracer, ctx))
    }

    #[cold]
    fn traced_run(tracer: &Arc<Tracer>, ctx: &Ctx) -> Box<Self> {
        let first = ctx.run.inputs.first().and_then(AnyArtifact::made_in);
        let place = tracer.new_span_context(first.map(Parent::Local).or_else(Parent::current));
        _ = ctx.run.extras().place.set(place);
        let mut open = Self::in_run(tracer, ctx, place, SpanKind::Run, ("invoke_agent", ctx.agent()));
        for other in ctx.run.inputs.iter().filter_map(AnyArtifact::made_in).filter(|other| Some(*other) != first) {
            let (link, links) = ((other.trace_id, other.span_id), &mut open.span.links);
            if links.len() < MAX_LINKS && !links.contains(&link) {
                links.push(link);
            }
        }
        open.set("flock.run.id", ctx.run_id().to_string());
        open.input(|| of_artifacts(&ctx.run.inputs));
        open
    }

    fn in_run(tracer: &Arc<Tracer>, ctx: &Ctx, place: SpanContext, kind: SpanKind, name: (&str, &str)) -> Box<Self> {
        let mut open = Self::new(tracer, ctx.services.clock, place, kind, format!("{} {}", name.0, name.1));
        open.run = Some(ctx.run.clone());
        open.span.agent = Some(ctx.agent().to_owned());
        open.span.correlation_id = Some(ctx.correlation_id().to_string());
        open.set("gen_ai.operation.name", name.0);
        open.set("gen_ai.agent.name", ctx.agent());
        open
    }

    fn under_run(ctx: &Ctx, kind: SpanKind, name: (&str, &str)) -> Option<Box<Self>> {
        Some(Self::in_run(ctx.services.resources.tracer.as_ref()?, ctx, ctx.run.place()?.child(), kind, name))
    }

    pub(crate) fn tool(ctx: &Ctx, name: &str, arguments: &Value) -> Option<Box<Self>> {
        let mut open = Self::under_run(ctx, SpanKind::Tool, ("execute_tool", name))?;
        open.set("gen_ai.tool.name", name);
        open.set("gen_ai.tool.type", "function");
        open.input(|| arguments.clone());
        Some(open)
    }

    /// An engine of the user's tells nothing but the charge, so this one has not failed until it is told so.
    pub(crate) fn model(ctx: &Ctx, full_name: &str) -> Option<Box<Self>> {
        let (provider, model) = full_name.split_once('/').unwrap_or(("custom", full_name));
        let mut open = Self::under_run(ctx, SpanKind::Model, ("chat", model))?;
        let provider = match provider {
            "azure" => "azure.ai.openai",
            "bedrock" => "aws.bedrock",
            "gemini" => "gcp.gemini",
            "mistral" => "mistral_ai",
            "xai" => "x_ai",
            other => other,
        };
        open.set("gen_ai.provider.name", provider);
        open.set("gen_ai.request.model", model);
        open.succeed();
        Some(open)
    }

    pub(crate) fn end_model(&mut self, charge: Charge, cost: Option<f64>) {
        match charge {
            Charge::Tokens { input, output } => {
                self.set("gen_ai.usage.input_tokens", input);
                self.set("gen_ai.usage.output_tokens", output);
                self.set("flock.usage.cost", cost);
            }
            Charge::Nothing if self.span.error.is_none() => self.fail("error", "it was not sent, or was turned away"),
            _ => {}
        }
    }

    pub(crate) fn end_run<'a>(
        &mut self,
        attempts: u32,
        outcome: Result<impl Iterator<Item = &'a AnyArtifact>, (FailureKind, &str)>,
    ) {
        self.set("flock.run.attempts", attempts);
        match outcome {
            Ok(outputs) => {
                let outputs: Vec<_> = outputs.collect();
                self.span.content_visibility =
                    Visibility::All(outputs.iter().map(|it| it.visibility().clone()).collect());
                self.succeed_with(|| of_artifacts(outputs));
            }
            Err((kind, message)) => self.fail(json!(kind).as_str().unwrap_or("error"), message),
        }
    }

    /// Sets an attribute, unless it is null. Whoever sees the span sees it, so it must hold no content.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.span.attributes.extend(Some(value.into()).filter(|it| !it.is_null()).map(|it| (name.to_owned(), it)));
    }

    /// Names what a model is asked to do, if that is no chat.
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
        self.fail("cancelled", "it was cancelled or timed out");
    }

    /// `input` is called only if payloads are kept.
    pub fn input(&mut self, input: impl FnOnce() -> Value) {
        self.span.input = self.payload(input);
    }

    /// `output` is called only if payloads are kept.
    pub fn succeed_with(&mut self, output: impl FnOnce() -> Value) {
        self.span.output = self.payload(output);
        self.succeed();
    }

    pub(super) fn succeed(&mut self) {
        self.span.error = None;
    }

    /// `kind` is one of a few words.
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
        let (now, span) = (self.clock.now(), &mut self.span);
        span.duration = now.since(span.started_at.into());
        let mut content = vec![std::mem::take(&mut span.content_visibility)];
        match (&self.run, &self.scope) {
            // Its inputs were never published, so nobody has said who may see them.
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
        Scope::narrow_current(&span.visibility, now);
        span.attributes.extend(span.error.as_ref().map(|error| ("error.type".to_owned(), json!(error.kind))));
        let (input, output) = (span.input.take(), span.output.take());
        self.tracer.recorder.record(Span { input, output, ..span.clone() });
    }
}
