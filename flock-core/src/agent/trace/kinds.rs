//! The spans of publishes, runs, attempts, model calls and tool calls, named as OpenTelemetry's GenAI conventions say.

use std::sync::Arc;

use serde_json::{Value, json};

use super::draft::Subject;
use super::{OpenSpan, ParentSpan, Span, SpanContext, SpanKind, Tracer};
use crate::agent::journal::Wait;
use crate::agent::services::Services;
use crate::base::clock::Time;
use crate::data::report::Fault;
use crate::{AnyArtifact, Charge, Ctx, FailureKind, Result, Usage, Visibility};

const MAX_LINKS: usize = 128;
const MAX_OUTPUT_IDS: usize = 1000;
pub(crate) const INVALID_ARGUMENTS: &str = "invalid_arguments";

impl OpenSpan {
    /// Records the publish of `sent`. If its id was already taken, `outcome` may hold the earlier artifact.
    #[cold]
    pub(crate) fn publish(services: &Services, sent: &AnyArtifact, outcome: &Result<AnyArtifact>) {
        let Some(tracer) = &services.resources.tracer else { return };
        let Some(span_context) = sent.span_context() else { return };
        let artifact = outcome.as_ref().unwrap_or(sent);
        let name = format!("publish {}", sent.type_name());
        let mut span = Span::new(span_context, SpanKind::Publish, name, sent.created_at());
        span.correlation_id = Some(artifact.correlation_id().to_string());
        // A refused artifact was not committed, and the error may reveal another caller's artifact.
        span.visibility = outcome.as_ref().map_or(Visibility::Private(Vec::new()), |it| it.visibility().clone());
        let open = Self::new(tracer, services.clock, span, Subject::Artifact);
        open.set("flock.artifact.type", artifact.type_name());
        open.set("flock.artifact.id", artifact.id().to_string());
        open.set_artifacts([artifact]);
        match outcome {
            Ok(_) => open.succeed(),
            Err(error) => open.fail("refused", error),
        }
    }

    /// Opens the span of a run, under the span that made its first input. Returns `None` if tracing is off.
    #[inline]
    pub(crate) fn run(ctx: &Ctx) -> Option<Self> {
        ctx.services.resources.tracer.as_ref().map(|tracer| Self::traced_run(tracer, ctx))
    }

    #[cold]
    fn traced_run(tracer: &Arc<Tracer>, ctx: &Ctx) -> Self {
        let first = ctx.run.inputs.first().and_then(AnyArtifact::span_context);
        let calls_workflows = ctx.run.agent.with_backup().any(|agent| !agent.behavior.inner_workflows.is_empty());
        let span_context = match first.map(ParentSpan::Local).or_else(ParentSpan::current) {
            None if calls_workflows => tracer.root_for_run(&ctx.run_id()),
            parent => tracer.new_span_context(parent),
        };
        _ = ctx.run.extras().span_context.set(span_context);
        let open = Self::in_run(tracer, ctx, span_context, SpanKind::Run, "invoke_agent", ctx.agent());
        for other in ctx.run.inputs.iter().filter_map(AnyArtifact::span_context).filter(|other| Some(*other) != first) {
            let link = (other.trace_id, other.span_id);
            let links = &mut open.state().span.links;
            if links.len() < MAX_LINKS && !links.contains(&link) {
                links.push(link);
            }
        }
        open.set("flock.run.id", ctx.run_id().to_string());
        open.set("flock.run.evaluated", ctx.services.is_sandbox().then_some(true));
        open.set_artifacts(&ctx.run.inputs);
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
    ) -> Self {
        let clock = ctx.services.clock;
        let mut span = Span::new(span_context, kind, format!("{operation} {target}"), clock.now().into());
        span.agent = Some(ctx.agent().to_owned());
        span.correlation_id = Some(ctx.run.lineage.outermost().to_string());
        let open = Self::new(tracer, clock, span, Subject::Run(ctx.run.clone()));
        open.set("flock.call.id", ctx.run.lineage.is_inner().then(|| ctx.correlation_id().to_string()));
        open.set("gen_ai.operation.name", (kind != SpanKind::Attempt).then_some(operation));
        open.set("gen_ai.agent.name", ctx.agent());
        open
    }

    /// Opens a child of the run's span. Returns `None` if tracing is off.
    fn under_run(ctx: &Ctx, kind: SpanKind, operation: &str, target: &str) -> Option<Self> {
        let tracer = ctx.services.resources.tracer.as_ref()?;
        let span_context = ctx.run.span_context()?.child();
        let open = Self::in_run(tracer, ctx, span_context, kind, operation, target);
        open.set("flock.run.attempt", ctx.run.total_attempts(ctx.attempt));
        Some(open)
    }

    /// Records the current attempt, which has failed, though its run may go on.
    pub(crate) fn failed_attempt(ctx: &Ctx, began: Time, fault: &Fault) {
        let number = ctx.run.total_attempts(ctx.attempt).to_string();
        if let Some(open) = Self::under_run(ctx, SpanKind::Attempt, "attempt", &number) {
            open.state().span.started_at = began.into();
            open.fail_as(fault.kind, &fault.message);
        }
    }

    pub(crate) fn tool(ctx: &Ctx, name: &str, arguments: &Value) -> Option<Self> {
        let open = Self::under_run(ctx, SpanKind::Tool, "execute_tool", name)?;
        open.set("gen_ai.tool.name", name);
        open.set("gen_ai.tool.type", "function");
        open.set_arguments(arguments);
        Some(open)
    }

    /// Records a call that an engine does not make, because its arguments are not what the tool takes.
    pub fn invalid_tool_call(ctx: &Ctx, tool: &str, arguments: &Value, fault: &str) {
        if let Some(open) = Self::tool(ctx, tool, arguments) {
            open.fail(INVALID_ARGUMENTS, fault);
        }
    }

    /// Records a call of a tool that does not exist. A model has made its name up, so that is content.
    pub fn unknown_tool_call(ctx: &Ctx, name: &str, arguments: &Value, fault: &str) {
        if let Some(open) = Self::tool(ctx, "(unknown)", &json!({ "tool": name, "arguments": arguments })) {
            open.fail("unknown_tool", fault);
        }
    }

    /// Opens the span of a model call. It starts as successful, since a user's engine reports only the charge.
    pub(crate) fn model(ctx: &Ctx, full_name: &str) -> Option<Self> {
        let (provider, model) = full_name.split_once('/').unwrap_or(("custom", full_name));
        let open = Self::under_run(ctx, SpanKind::Model, "chat", model)?;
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

    pub(crate) fn end_model(&self, charge: Charge, usage: Usage) {
        self.stop_clock();
        let has_failed = self.state().span.error.is_some();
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
            Charge::Unknown => self.set("flock.usage.uncounted", true),
            Charge::Nothing if has_failed => {}
            Charge::Nothing => self.fail("error", "it was not sent, or was turned away"),
        }
    }

    pub(crate) fn end_run<'a>(
        &self,
        attempt: u32,
        outcome: Result<impl Iterator<Item = &'a AnyArtifact>, (FailureKind, &str)>,
    ) {
        self.set("flock.run.attempts", self.own_run().map_or(attempt, |run| run.total_attempts(attempt)));
        if let Some(fallback) = self.own_run().and_then(|run| run.fallback()) {
            self.set("flock.run.fallback.agent", fallback.agent());
            self.set("flock.run.fallback.cause", json!(fallback.kind()));
        }
        match outcome {
            Ok(outputs) => {
                let outputs: Vec<_> = outputs.collect();
                self.set_published(&outputs);
                self.succeed_with_artifacts(&outputs);
            }
            Err((kind, message)) => self.fail_as(kind, message),
        }
    }

    /// Notes what a run has put on the blackboard, which for a failed one is its `WorkflowError`.
    pub(crate) fn set_published(&self, artifacts: &[&AnyArtifact]) {
        let span = &mut self.state().span;
        span.content_visibility = Visibility::All(artifacts.iter().map(|it| it.visibility().clone()).collect());
        span.output_ids = artifacts.iter().take(MAX_OUTPUT_IDS).map(|it| it.id().to_string()).collect();
    }

    /// Ends the span of an execution after which the run is suspended.
    pub(crate) fn end_execution(&self, attempt: u32, waits: &[Wait]) {
        let is_question = |wait: &Wait| matches!(wait, Wait::Question(_));
        self.set("flock.run.waiting", waits.iter().any(is_question).then_some(true));
        self.set("flock.run.calling", (!waits.iter().all(is_question)).then_some(true));
        self.end_run(attempt, Ok(std::iter::empty()));
    }

    fn fail_as(&self, kind: FailureKind, message: &str) {
        self.fail(json!(kind).as_str().unwrap_or("error"), message);
    }
}
