//! Functions that a model may call.

use std::any::Any;
use std::fmt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;
use tracing::Instrument;

use crate::agent::AgentFuture;
use crate::agent::behavior::StateNeed;
use crate::agent::callee::DeclaredWorkflow;
use crate::agent::trace::{INVALID_ARGUMENTS, OpenSpan};
use crate::base::causes::{panic_message, with_causes};
use crate::base::unwind::catch_panics;
use crate::data::types::validate::validate;
use crate::data::types::{Payload, TypeInfo};
use crate::spec::WorkflowSpec;
use crate::{ApprovalRule, BoxError, Ctx, FlockType, Workflow};

type ToolFn = dyn Fn(Ctx, Value) -> BoxFuture<'static, Result<Value, BoxError>> + Send + Sync;

type Annotate = dyn Fn(&mut Value) + Send + Sync;

type TakesArguments = dyn Fn(&Value) -> bool + Send + Sync;

type CompleteArguments = fn(&Value) -> Result<Value, BoxError>;

/// A function that a model may call, from `#[flock_tool]` or from a [`ToolServer`]. Cloning it is cheap.
#[derive(Clone)]
pub struct Tool {
    name: Arc<str>,
    description: Arc<str>,
    parameters: Arc<Value>,
    is_parallel: bool,
    approval: Option<ApprovalRule>,
    /// Checks arguments, and gives them as the fn will get them, with its defaults. Only a typed tool can.
    complete_arguments: Option<CompleteArguments>,
    /// Whether `call` can read these arguments, if that is known without calling it.
    pub(super) takes_arguments: Option<Arc<TakesArguments>>,
    call: Arc<ToolFn>,
    /// Adds to the arguments of a call what its record should say as well.
    annotate: Option<Arc<Annotate>>,
    /// Whether its fn has a `Ctx` parameter, through which it may read and change its run.
    pub(crate) takes_ctx: bool,
}

impl Tool {
    /// A tool that is known only at run time. `parameters` is the JSON Schema of the object that `call` gets.
    pub fn new<F, Fut>(name: &str, description: &str, parameters: Value, call: F) -> Self
    where
        F: Fn(Ctx, Value) -> Fut + Send + Sync + 'static,
        Fut: Future<Output = Result<Value, BoxError>> + Send + 'static,
    {
        let call = Arc::new(move |ctx, arguments| call(ctx, arguments).boxed());
        let parameters = Arc::new(parameters);
        Self {
            name: name.into(),
            description: description.into(),
            parameters,
            is_parallel: false,
            approval: None,
            complete_arguments: None,
            takes_arguments: None,
            call,
            annotate: None,
            takes_ctx: false,
        }
    }

    /// Says whether a call may run beside others of the same reply, as one that only reads can. By default the calls
    /// of a reply run in order.
    #[must_use]
    pub fn parallel(self, is_parallel: bool) -> Self {
        Self { is_parallel, ..self }
    }

    /// Has the calls that `rule` names wait for a person's [`Approval`](crate::Approval).
    #[must_use]
    pub fn approval(self, rule: ApprovalRule) -> Self {
        Self { approval: Some(rule), ..self }
    }

    pub(crate) fn annotating(self, annotate: impl Fn(&mut Value) + Send + Sync + 'static) -> Self {
        Self { annotate: Some(Arc::new(annotate)), ..self }
    }

    /// The arguments as the record of their call has them.
    pub(crate) fn annotated(&self, mut arguments: Value) -> Value {
        if let Some(annotate) = &self.annotate {
            annotate(&mut arguments);
        }
        arguments
    }

    pub(crate) fn approval_rule(&self) -> Option<&ApprovalRule> {
        self.approval.as_ref()
    }

    /// The arguments as a person would be shown them, and whether one must approve. It fails if they are invalid.
    pub(crate) fn review(&self, arguments: &Value) -> Result<(Value, bool), BoxError> {
        let review = || {
            let shown =
                self.complete_arguments.map_or_else(|| Ok(arguments.clone()), |complete| complete(arguments))?;
            let applies = |rule: &ApprovalRule| rule.condition.as_ref().is_none_or(|condition| condition(arguments));
            Ok((shown, self.approval.as_ref().is_some_and(applies)))
        };
        catch_unwind(AssertUnwindSafe(review)).unwrap_or_else(|panic| Err(panicked(&*panic)))
    }

    /// Whether a call may run beside others of the same reply.
    pub fn is_parallel(&self) -> bool {
        self.is_parallel
    }

    /// The name by which a model calls the tool.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What the tool does, as the model is told.
    pub fn description(&self) -> &str {
        &self.description
    }

    /// The JSON Schema of its arguments.
    pub fn parameters(&self) -> &Value {
        &self.parameters
    }

    /// What [`call`](Self::call) does once it is clear that the call is to be made.
    pub(crate) async fn execute(&self, ctx: &Ctx, arguments: Value) -> Result<Value, BoxError> {
        let traced = OpenSpan::tool(ctx, self.name(), &arguments).map(|span| (span, arguments.clone()));
        let call = catch_panics(async { (self.call)(ctx.clone(), arguments).await });
        let outcome = call.instrument(tracing::info_span!("tool", tool = self.name())).await;
        let outcome = outcome.unwrap_or_else(|panic| Err(panicked(&*panic)));
        if let Some((span, arguments)) = traced {
            match &outcome {
                Ok(result) => span.succeed_with(|| result.clone()),
                Err(error) => span.fail(self.kind_of_error(&arguments, "error"), error),
            }
        }
        outcome
    }

    /// How a span names the error of a call: as `usual`, unless the arguments are at fault.
    pub(crate) fn kind_of_error<'a>(&self, arguments: &Value, usual: &'a str) -> &'a str {
        let is_refused = || self.takes_arguments.as_ref().is_some_and(|takes| !takes(arguments));
        if catch_unwind(AssertUnwindSafe(is_refused)).unwrap_or(false) { INVALID_ARGUMENTS } else { usual }
    }
}

fn panicked(panic: &(dyn Any + Send)) -> BoxError {
    format!("the tool panicked: {}", panic_message(panic)).into()
}

impl fmt::Debug for Tool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Tool").field("name", &self.name).finish_non_exhaustive()
    }
}

/// Tools that live outside the program, such as those of an MCP server. Agents name one with `mcp("..")`.
pub trait ToolServer: Send + Sync + 'static {
    /// The tools that the server offers now. It is called whenever an engine needs them, and connects if necessary.
    fn tools(&self) -> impl Future<Output = Result<Vec<Tool>, BoxError>> + Send;

    /// Called by `build()`. It should start nothing.
    ///
    /// # Errors
    ///
    /// Give an error for a wrong setting. It becomes one of the problems of [`Error::Build`](crate::Error::Build).
    fn check(&self) -> Result<(), BoxError> {
        Ok(())
    }

    /// Called by `shutdown()`, after the last run.
    fn close(&self) -> impl Future<Output = ()> + Send {
        async {}
    }
}

/// [`ToolServer`] with boxed futures, so that it can be a `dyn`.
pub(crate) trait DynToolServer: Send + Sync {
    fn tools(&self) -> BoxFuture<'_, Result<Vec<Tool>, BoxError>>;
    fn check(&self) -> Result<(), BoxError>;
    fn close(&self) -> BoxFuture<'_, ()>;
}

impl<S: ToolServer> DynToolServer for S {
    fn tools(&self) -> BoxFuture<'_, Result<Vec<Tool>, BoxError>> {
        Box::pin(ToolServer::tools(self))
    }

    fn check(&self) -> Result<(), BoxError> {
        ToolServer::check(self)
    }

    fn close(&self) -> BoxFuture<'_, ()> {
        Box::pin(ToolServer::close(self))
    }
}

impl Ctx {
    /// The agent's own tools, then those that load its skills, and then those of its servers.
    pub(crate) async fn tools(&self) -> Result<Vec<Tool>, BoxError> {
        let agent = self.acting();
        let mut tools = agent.behavior.tools.clone();
        let skills = &self.services.resources.skills;
        // `FlockBuilder::prompt` runs an agent that has not been checked.
        if let Some(problem) = skills.missing(agent.name(), agent.behavior.skills).pop() {
            return Err(problem.into());
        }
        tools.extend(skills.tools(agent.behavior.skills));
        for &(name, allowed) in &agent.behavior.servers {
            let server =
                self.services.resources.servers.get(name).ok_or_else(|| format!("no MCP server is `{name}`"))?;
            let failed = |error: BoxError| format!("the MCP server `{name}`: {}", with_causes(&*error));
            let offered = server.tools().await.map_err(failed)?;
            let approval = agent.behavior.server_approvals.iter().find(|(server, ..)| *server == name);
            let mut named = allowed.iter().chain(approval.into_iter().flat_map(|(_, tools, _)| *tools));
            if let Some(missing) = named.find(|wanted| offered.iter().all(|tool| tool.name() != **wanted)) {
                let names = offered.iter().map(Tool::name).collect::<Vec<_>>().join(", ");
                return Err(format!("the MCP server `{name}` has no tool `{missing}`; it has {names}").into());
            }
            for mut tool in offered.into_iter().filter(|tool| allowed.is_empty() || allowed.contains(&tool.name())) {
                if let Some((.., rule)) = approval.filter(|(_, tools, _)| tools.contains(&tool.name())) {
                    tool.approval = Some(rule.clone());
                }
                while tools.iter().any(|earlier| earlier.name == tool.name) {
                    tool.name = format!("{name}_{}", tool.name).into();
                }
                tools.push(tool);
            }
        }
        Ok(tools)
    }
}

/// Implemented by `#[flock_tool]` for the hidden marker type of a fn.
pub trait DeclaredTool {
    /// The tool, and the states that its fn takes.
    fn tool() -> (Tool, Vec<StateNeed>);
}

/// One entry of `tools(..)`.
#[derive(Clone, Copy, Debug)]
pub enum ToolSource {
    /// A fn with `#[flock_tool]`.
    Function(fn() -> (Tool, Vec<StateNeed>)),
    /// A workflow, which is one tool for each of its inputs.
    Workflow(DeclaredWorkflow),
}

impl ToolSource {
    /// Describes a tool. The argument only serves to infer its type.
    pub const fn of<T: IntoTool<Kind>, Kind>(_tool: &T) -> Self {
        T::SOURCE
    }

    /// The description of the workflow, if it is one.
    pub const fn workflow(&self) -> Option<&'static WorkflowSpec> {
        match self {
            Self::Function(_) => None,
            Self::Workflow(workflow) => Some(workflow.spec),
        }
    }
}

/// An async fn with `#[flock_tool]`, or a [`Workflow`]. `Kind` only keeps the implementations apart.
#[diagnostic::on_unimplemented(
    message = "this is not a tool",
    label = "this lacks `#[flock_tool]`",
    note = "put `#[flock_tool]` on an async fn, or name a `#[workflow]`"
)]
pub trait IntoTool<Kind> {
    #[doc(hidden)]
    const SOURCE: ToolSource;
}

#[diagnostic::do_not_recommend]
impl<W: Workflow> IntoTool<()> for W {
    const SOURCE: ToolSource = ToolSource::Workflow(DeclaredWorkflow::of::<W>());
}

/// Tags the future of a tool's fn, so that neither a tool nor an agent passes for the other.
pub struct ToolMarker<D>(D);

macro_rules! tool_for_fn {
    ($($parameter:ident)*) => {
        #[diagnostic::do_not_recommend]
        impl<F, D, Fut, $($parameter),*> IntoTool<fn(D, Fut, $($parameter),*)> for F
        where
            F: Fn($($parameter),*) -> AgentFuture<ToolMarker<D>, Fut>,
            D: DeclaredTool,
        {
            const SOURCE: ToolSource = ToolSource::Function(D::tool);
        }
    };
}

for_each_arity!(tool_for_fn);

/// Makes a tool whose arguments are the fields of `A`, checked by its rules.
pub fn typed_tool<A: FlockType>(
    name: &str,
    description: &str,
    takes_ctx: bool,
    call: fn(Ctx, A) -> BoxFuture<'static, Result<Value, BoxError>>,
) -> Tool {
    let mut parameters = A::INFO.schema();
    if let Some(schema) = parameters.as_object_mut() {
        schema.retain(|keyword, _| !matches!(keyword.as_str(), "$schema" | "title"));
        // OpenAI refuses an object schema without `properties`.
        schema.entry("properties").or_insert_with(|| Value::Object(Default::default()));
    }
    let call = move |ctx, json| async move { call(ctx, read_arguments(&json)?).await };
    let complete_arguments = |json: &Value| Ok(A::INFO.methods.write_json(&read_arguments::<A>(json)?)?);
    Tool {
        complete_arguments: Some(complete_arguments),
        takes_arguments: Some(Arc::new(|json| read_arguments::<A>(json).is_ok())),
        takes_ctx,
        ..Tool::new(name, description, parameters, call)
    }
}

fn read_arguments<A: FlockType>(json: &Value) -> Result<A, BoxError> {
    Ok(*read_checked(A::INFO, json)?.downcast().map_err(|_| "the arguments have another type")?)
}

/// Reads what a model has written as a value of the type, with its rules checked and nothing lost.
pub(super) fn read_checked(info: &TypeInfo, json: &Value) -> Result<Box<Payload>, BoxError> {
    let payload = info.read_json(json)?;
    (info.methods.validate)(&*payload)?;
    info.check_nothing_dropped(json, &*payload)?;
    Ok(payload)
}

/// The rule for `approval = |..| ..` on a tool whose arguments are the fields of `A`.
pub fn approval_when<A: FlockType>(condition: fn(&A) -> bool) -> ApprovalRule {
    ApprovalRule::when(move |json| read_arguments(json).map_or(true, |arguments| condition(&arguments)))
}

/// What a tool's fn returns.
#[diagnostic::on_unimplemented(
    message = "a model cannot read `{Self}`",
    label = "a tool's result must implement `Serialize`",
    note = "return a `String`, a number, a `#[flock_type]`, or a `Result` of one"
)]
#[allow(clippy::missing_errors_doc, reason = "not public API")]
pub trait ToolResult {
    /// Validates the result, and converts it to JSON.
    fn into_json(self) -> Result<Value, BoxError>;
}

#[diagnostic::do_not_recommend]
impl<T: Serialize> ToolResult for T {
    fn into_json(self) -> Result<Value, BoxError> {
        validate("tool result", &self)?;
        Ok(serde_json::from_slice(&serde_json::to_vec(&self)?)?)
    }
}
