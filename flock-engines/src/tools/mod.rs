//! Offers a run's tools to a model, and calls those that it asks for.

pub(crate) mod as_answers;
pub(crate) mod as_text;

use flock_core::unstable::trace::OpenSpan;
use flock_core::{Ctx, Tool};
use futures_util::future::join_all;
use serde_json::Value;

use crate::chat::{ToolCall, ToolOffer};
use crate::error::excerpt;
use crate::schema::{Dialect, Parameters, legal_name};

const MAX_CALLS_A_TURN: usize = 64;
const MAX_RESULT_BYTES: usize = 100_000;

pub(crate) struct Toolbox<'a> {
    entries: Vec<Entry<'a>>,
}

struct Entry<'a> {
    tool: &'a Tool,
    /// One that providers accept.
    name: String,
    parameters: Parameters,
}

impl<'a> Toolbox<'a> {
    /// `reserved` is a name that the provider would take for a tool of its own.
    pub(crate) fn new(tools: &'a [Tool], reserved: Option<&str>) -> Self {
        let mut entries = Vec::<Entry<'_>>::new();
        for tool in tools {
            let is_taken = |name: &str| Some(name) == reserved || entries.iter().any(|earlier| earlier.name == name);
            let name = legal_name(tool.name(), is_taken);
            entries.push(Entry { tool, parameters: Parameters::of(&name, tool.parameters()), name });
        }
        Self { entries }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Each tool with the name under which it is offered.
    pub(crate) fn tools(&self) -> impl Iterator<Item = (&str, &Tool)> {
        self.entries.iter().map(|entry| (entry.name.as_str(), entry.tool))
    }

    pub(crate) fn offers(&self, dialect: Dialect) -> Vec<ToolOffer> {
        let offer = |Entry { tool, name, parameters }: &Entry<'_>| {
            let (parameters, remark) = parameters.write(dialect);
            let description = format!("{}\n{remark}", tool.description());
            // Bedrock refuses an empty description.
            let description = Some(description.trim()).filter(|text| !text.is_empty()).unwrap_or(name).to_owned();
            ToolOffer { name: name.clone(), description, parameters }
        };
        self.entries.iter().map(offer).collect()
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.find(name).is_some()
    }

    /// An agent's doc comment or a server's description may call a tool by its own name.
    fn find(&self, name: &str) -> Option<&Entry<'a>> {
        let offered = self.entries.iter().find(|entry| entry.name == name);
        offered.or_else(|| self.entries.iter().find(|entry| entry.tool.name() == name))
    }

    /// In order, except that neighbours which are `parallel` run side by side. Whatever goes wrong is a result too, so
    /// that the model can try something else.
    pub(crate) async fn call_all(&self, ctx: &Ctx, calls: Vec<ToolCall>) -> Vec<(ToolCall, String)> {
        let is_parallel = |call: &ToolCall| self.find(&call.name).is_none_or(|entry| entry.tool.is_parallel());
        let groups: Vec<_> =
            calls[..calls.len().min(MAX_CALLS_A_TURN)].chunk_by(|a, b| is_parallel(a) && is_parallel(b)).collect();
        let mut outcomes = Vec::new();
        for group in groups {
            outcomes.extend(join_all(group.iter().map(|call| self.call(ctx, call))).await);
        }
        outcomes.resize(calls.len(), Err(format!("only {MAX_CALLS_A_TURN} calls are made in one turn")));
        let results = outcomes.into_iter().map(|it| bounded(it.unwrap_or_else(|error| format!("error: {error}"))));
        calls.into_iter().zip(results).collect()
    }

    /// Gives a span to each of `calls` that will never reach a tool.
    pub(crate) fn trace_invalid(&self, ctx: &Ctx, calls: &[ToolCall]) {
        for call in calls.iter().take(MAX_CALLS_A_TURN) {
            match (self.prepare(call), self.find(&call.name)) {
                (Ok(_), _) => {}
                (Err(fault), Some(entry)) => {
                    OpenSpan::invalid_tool_call(ctx, entry.tool.name(), &call.arguments, &fault)
                }
                (Err(fault), None) => OpenSpan::unknown_tool_call(ctx, &call.name, &call.arguments, &fault),
            }
        }
    }

    async fn call(&self, ctx: &Ctx, call: &ToolCall) -> Result<String, String> {
        let (tool, arguments) = self.prepare(call)?;
        match tool.call(ctx, arguments).await.map_err(|error| error.to_string())? {
            Value::String(text) => Ok(text),
            json => Ok(json.to_string()),
        }
    }

    /// The tool, and the arguments as it takes them.
    fn prepare(&self, ToolCall { name, arguments, .. }: &ToolCall) -> Result<(&'a Tool, Value), String> {
        let Some(Entry { tool, parameters, .. }) = self.find(name) else {
            let names: Vec<_> = self.tools().map(|(name, _)| name).collect();
            return Err(format!("there is no tool {}; the tools are {}", excerpt(name), names.join(", ")));
        };
        let arguments = match arguments {
            Value::Object(_) => arguments.clone(),
            Value::Null => Value::Object(Default::default()),
            other => {
                let written = other.as_str().map_or_else(|| other.to_string(), str::to_owned);
                return Err(format!("the arguments are not a JSON object: {}", excerpt(&written)));
            }
        };
        Ok((tool, parameters.restore(arguments).map_err(|fault| format!("invalid arguments: {fault}"))?))
    }
}

fn bounded(mut result: String) -> String {
    if result.len() > MAX_RESULT_BYTES {
        let whole = result.len();
        result.truncate(result.floor_char_boundary(MAX_RESULT_BYTES));
        result.push_str(&format!("\n[cut off: the whole result has {whole} bytes]"));
    }
    result
}
