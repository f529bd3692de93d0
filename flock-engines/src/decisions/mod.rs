//! Runs whose outputs are answers to questions, which a decision model gives as probabilities.
//!
//! A run goes from `inquiry` to `local`, or to `protocol` (`system_one` or `openai`) -> `hosted` -> `finding`.

mod examples;
#[cfg(feature = "hosted")]
mod finding;
#[cfg(feature = "hosted")]
mod hosted;
mod inquiry;
#[cfg(feature = "local")]
mod local;
#[cfg(feature = "hosted")]
mod openai;
#[cfg(feature = "hosted")]
mod protocol;
#[cfg(feature = "hosted")]
mod system_one;

use flock_core::{BoxError, Contract, EngineReply, EngineRequest};
use tracing::Instrument;

use crate::LlmError;
use crate::cache::Cache;
use crate::model::{Model, ModelName};
use crate::options::{Api, Options};

pub(crate) fn are_asked_by(contract: &Contract) -> bool {
    contract.outputs().iter().any(|output| output.question().is_some())
}

/// Whether the model can answer these questions.
pub(crate) fn check(name: ModelName<'_>, contract: &Contract) -> Result<(), LlmError> {
    if !matches!(name.provider, "jev" | "clef" | "azure" | "openai" | "local") {
        return Err(cannot_decide(name.full));
    }
    for output in contract.outputs() {
        if output.question().is_none() || output.is_for_each() || !output.count().contains(&1) {
            let (agent, type_name) = (contract.agent(), output.type_name());
            let reason = format!(
                "a run that decides gives one answer to each question and nothing else, so move {type_name} from \
                 `{agent}` to another agent"
            );
            return Err(LlmError::config(name.full, reason));
        }
    }
    examples::check(contract)
        .map_err(|problem| LlmError::config(name.full, format!("an example of `{}` {problem}", contract.agent())))
}

#[cfg_attr(not(feature = "hosted"), allow(unused_variables))]
pub(crate) fn preview(name: ModelName<'_>, api: Option<Api>, request: &EngineRequest) -> Result<String, BoxError> {
    check(name, request.contract())?;
    match name.provider {
        #[cfg(feature = "hosted")]
        provider if provider != "local" => hosted::preview(name, api, request),
        #[cfg(feature = "local")]
        "local" => local::preview(request),
        _ => Err(LlmError::config(name.full, "it needs a feature of flock-agents: `local` or `llm`").into()),
    }
}

pub(crate) async fn run(
    model: &Model,
    request: &EngineRequest,
    options: &Options,
    cache: Option<&Cache>,
) -> Result<EngineReply, BoxError> {
    let decided = async {
        match model {
            #[cfg(feature = "hosted")]
            Model::Hosted(model) => hosted::decide(model, request, options.timeout, cache).await,
            #[cfg(feature = "local")]
            Model::Embedded(model) => local::decide(model, request, options, cache).await,
        }
    };
    decided.instrument(tracing::info_span!("model", model = model.name())).await
}

fn cannot_decide(model: &str) -> LlmError {
    let reason = "its provider makes no decisions; for an agent with `decides(..)`, give `decision_model` or the \
                  agent's `model` a name that starts with `jev/`, `clef/`, `azure/`, `openai/` or `local/`";
    LlmError::config(model, reason)
}
