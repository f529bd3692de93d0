//! Takes each reply of a model through the run's journal, so that a wait, a crash or a retry does not pay for it again.

use flock_core::{BoxError, EngineRequest};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::LlmError;
use crate::chat::{Chat, Completion, Role, Round, ToolCall};
use crate::model::Model;

/// What the journal keeps of one request. Its JSON is part of the stored format.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Turn {
    Reply(Completion),
    /// The run has turned to a fallback model here, and its later turns are that model's.
    Outage,
}

/// `results` are those of all the run's tool calls so far.
pub(crate) async fn complete(
    model: &Model,
    chat: &Chat,
    results: &[(ToolCall, String)],
    request: &EngineRequest,
    has_fallback: bool,
) -> Result<Completion, BoxError> {
    let mut outage = None;
    let exchange = async {
        match model.complete(chat, request).await {
            Ok(completion) => {
                let reasoning = completion.reasoning.as_deref().map(|reasoning| model.redact(reasoning));
                Ok(Turn::Reply(Completion { reasoning, ..completion }))
            }
            Err(error) if has_fallback && error.downcast_ref().is_some_and(ends_this_model) => {
                outage = Some(error);
                Ok(Turn::Outage)
            }
            Err(error) => Err(error),
        }
    };
    match request.turn(&identity(model, chat, results, has_fallback), exchange).await? {
        Turn::Reply(completion) => Ok(completion),
        Turn::Outage => Err(outage.unwrap_or_else(|| earlier_outage(model).into())),
    }
}

fn ends_this_model(error: &LlmError) -> bool {
    error.is_outage() && !error.may_be_about_schema()
}

fn earlier_outage(model: &Model) -> LlmError {
    let reason = "it has failed earlier in this run".to_owned();
    LlmError::Connection { model: model.name().to_owned(), server: "its server".to_owned(), reason }
}

/// What tells a turn from the others of its run. The prompt is left out, since its context and the way that it gives
/// the schema may differ from one execution to the next.
fn identity(model: &Model, chat: &Chat, results: &[(ToolCall, String)], has_fallback: bool) -> String {
    let tools: Vec<_> = chat.tools.iter().map(|tool| json!([tool.name, tool.description, tool.parameters])).collect();
    let fumbles =
        chat.rounds.iter().filter_map(|round| if let Round::Correction(it) = round { Some(it) } else { None });
    let rejected = fumbles.flatten().chain(chat.turns_after_examples()).filter(|(role, _)| *role == Role::Assistant);
    let rejected: Vec<_> = rejected.map(|(_, reply)| reply).collect();
    let mut identity = json!([model.name(), has_fallback, tools, results, rejected]);
    identity.sort_all_objects();
    identity.to_string()
}
