//! Offers a run's tools to a model, and calls those that it asks for.

pub(crate) mod as_answers;

use flock_core::{Ctx, Tool};
use futures_util::future::join_all;
use serde_json::Value;

use crate::chat::{ToolCall, ToolOffer};
use crate::error::excerpt;
use crate::schema::legal_name;

const MAX_CALLS_A_TURN: usize = 64;
const MAX_RESULT_BYTES: usize = 100_000;

pub(crate) struct Toolbox {
    tools: Vec<Tool>,
    /// One for each tool, under a name that providers accept.
    pub(crate) offers: Vec<ToolOffer>,
}

impl Toolbox {
    pub(crate) fn new(tools: Vec<Tool>) -> Self {
        let mut offers = Vec::<ToolOffer>::new();
        for tool in &tools {
            let name = legal_name(tool.name(), |name| offers.iter().any(|earlier| earlier.name == name));
            let (description, parameters) = (tool.description().to_owned(), tool.parameters().clone());
            offers.push(ToolOffer { name, description, parameters });
        }
        Self { tools, offers }
    }

    /// Side by side. Whatever goes wrong is a result too, so that the model can try something else.
    pub(crate) async fn call_all(&self, ctx: &Ctx, calls: Vec<ToolCall>) -> Vec<(ToolCall, String)> {
        let results = calls.iter().enumerate().map(|(nth, call)| async move {
            let outcome = match nth {
                0..MAX_CALLS_A_TURN => self.call(ctx, call).await,
                _ => Err(format!("only {MAX_CALLS_A_TURN} calls are made in one turn")),
            };
            bounded(outcome.unwrap_or_else(|error| format!("error: {error}")))
        });
        let results = join_all(results).await;
        calls.into_iter().zip(results).collect()
    }

    async fn call(&self, ctx: &Ctx, ToolCall { name, arguments, .. }: &ToolCall) -> Result<String, String> {
        let Some(position) = self.offers.iter().position(|offer| offer.name == *name) else {
            let names: Vec<_> = self.offers.iter().map(|offer| offer.name.as_str()).collect();
            return Err(format!("there is no tool {}; the tools are {}", excerpt(name), names.join(", ")));
        };
        let arguments = match arguments {
            Value::Object(_) => arguments.clone(),
            Value::Null => Value::Object(Default::default()),
            _ => return Err("the arguments are not a JSON object".to_owned()),
        };
        match self.tools[position].call(ctx, arguments).await.map_err(|error| error.to_string())? {
            Value::String(text) => Ok(text),
            json => Ok(json.to_string()),
        }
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
