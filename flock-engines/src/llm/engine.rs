//! What an [`Llm`] checks in `build()`, and how it takes a run through its models.

use std::sync::Arc;

use flock_core::unstable::note_quoted_reply;
use flock_core::{BoxError, Contract, Engine, EngineReply, EngineRequest, Tool};
use sha2::{Digest, Sha256};

use super::Llm;
use crate::answer::Answer;
use crate::conversation::{Conversation, Results};
use crate::model::{Abilities, Access, Model, ModelName, Pacing};
use crate::options::{Api, Options, SchemaMode};
use crate::prompt::Prompt;
use crate::tools::Toolbox;
use crate::{LlmError, decisions};

const DEFAULT_REASKS: u32 = 2;
const DEFAULT_TOOL_TURNS: u32 = 10;

impl Llm {
    fn own_name(&self) -> Result<ModelName<'_>, LlmError> {
        ModelName::parse(self.model.as_deref().ok_or(LlmError::NoModel)?)
    }

    /// The models to try in turn, each with its options. An agent's `model` takes the place of the first.
    fn chain<'a>(&'a self, contract: Option<&'a Contract>) -> Result<Vec<(&'a Self, ModelName<'a>)>, LlmError> {
        let first = contract.and_then(Contract::model).map_or_else(|| self.own_name(), ModelName::parse)?;
        [Ok((self, first))].into_iter().chain(self.fallbacks.iter().map(|llm| Ok((llm, llm.own_name()?)))).collect()
    }

    fn options_for(&self, contract: Option<&Contract>) -> Options {
        Options {
            max_tokens: contract.and_then(Contract::max_tokens).or(self.options.max_tokens),
            temperature: contract.and_then(Contract::temperature).or(self.options.temperature),
            ..self.options
        }
    }

    /// What the program has said about a provider holds for that provider alone.
    fn access_to(&self, name: ModelName<'_>) -> Option<&Access> {
        self.own_name().is_ok_and(|own| own.provider == name.provider).then_some(&self.access)
    }

    fn api_of(&self, name: ModelName<'_>) -> Option<Api> {
        self.access_to(name)?.api
    }

    fn conversation<'a>(
        &'a self,
        name: ModelName<'_>,
        request: &'a EngineRequest,
        (prompt, tools): &'a (Prompt, Vec<Tool>),
    ) -> Result<Conversation<'a>, LlmError> {
        let contract = request.contract();
        let abilities = Abilities::of(name, self.options.schema_mode)?;
        Ok(Conversation {
            request,
            prompt,
            toolbox: Toolbox::new(tools, abilities.reserved_tool),
            answer: Answer::to(contract, self.reasoning)?,
            abilities,
            options: self.options_for(Some(contract)),
            max_reasks: self.max_reasks.unwrap_or(DEFAULT_REASKS),
            max_tool_turns: self.max_tool_turns.unwrap_or(DEFAULT_TOOL_TURNS),
            cache: self.cache.as_deref(),
            has_fallback: false,
        })
    }

    async fn open(&self, name: ModelName<'_>) -> Result<Arc<Model>, LlmError> {
        self.check_options().map_err(|reason| LlmError::config(name.full, reason))?;
        let mut opened = self.opened.lock().await;
        if let Some(model) = opened.get(name.full) {
            return Ok(Arc::clone(model));
        }
        let access = self.access_to(name);
        let pacing = if access.is_some() || name.provider != "local" { self.pacing } else { Pacing::default() };
        let model = Arc::new(Model::open(name, &access.cloned().unwrap_or_default(), pacing).await?);
        opened.insert(name.full.to_owned(), Arc::clone(&model));
        Ok(model)
    }

    /// The model, once it is known to take the options with which it is to write.
    async fn open_to_write(&self, name: ModelName<'_>, contract: Option<&Contract>) -> Result<Arc<Model>, LlmError> {
        let (model, options) = (self.open(name).await?, self.options_for(contract));
        options.check().map_err(|reason| LlmError::config(name.full, reason))?;
        model.check(&options)?;
        Ok(model)
    }

    fn check_options(&self) -> Result<(), &'static str> {
        if [self.pacing.rates.requests, self.pacing.rates.tokens].contains(&Some(0)) {
            return Err("a limit a minute must be at least 1");
        }
        self.options.check()
    }

    fn refuse_writing_options(&self, name: ModelName<'_>) -> Result<(), LlmError> {
        let options = [
            ("`temperature`", self.options.temperature.is_some()),
            ("`max_tokens`", self.options.max_tokens.is_some()),
            ("`top_p`", self.options.top_p.is_some()),
            ("`seed`", self.options.seed.is_some()),
            ("`reasoning_effort`", self.options.effort.is_some()),
            ("`thinking_budget`", self.options.thinking_budget.is_some()),
            ("`schema_mode`", self.options.schema_mode != SchemaMode::Auto),
            ("`prompt_caching`", self.options.prompt_caching.is_some() && name.provider != "local"),
            ("`api`", self.access.api.is_some_and(|api| api != Api::Decisions)),
            ("`reasoning`", self.reasoning),
            ("`stream`", self.options.stream),
            ("`max_reasks`", self.max_reasks.is_some()),
            ("`max_tool_turns`", self.max_tool_turns.is_some()),
        ];
        refuse_options(name, "this `Llm`", options)
    }

    /// Whether the model can do what the agent wants, and the answer that it must write, if any.
    fn check_fit<'a>(&self, name: ModelName<'_>, contract: &'a Contract) -> Result<Option<Answer<'a>>, LlmError> {
        if decisions::are_asked_by(contract) {
            let options = [
                ("`temperature`", contract.temperature().is_some()),
                ("`max_tokens`", contract.max_tokens().is_some()),
                ("its tools", contract.has_tools()),
            ];
            refuse_options(name, &format!("`{}`", contract.agent()), options)?;
            return decisions::check(name, contract).map(|()| None);
        }
        let abilities = Abilities::of(name, self.options.schema_mode)?;
        if contract.has_tools() && name.provider == "cohere" {
            return Err(LlmError::config(name.full, "Flock cannot offer tools to Cohere's models"));
        }
        let answer = Answer::to(contract, self.reasoning)?;
        abilities.schema_of(&answer)?;
        Ok(Some(answer))
    }

    async fn check(&self, contracts: &[Contract]) -> Result<(), LlmError> {
        // With no contracts, only a model's name can tell what it is for.
        let all_decide = !contracts.is_empty() && contracts.iter().all(decisions::are_asked_by);
        let contracts: Vec<_> = if contracts.is_empty() { vec![None] } else { contracts.iter().map(Some).collect() };
        // Every setting first, so that a missing key is not reported after a long download.
        let mut models = Vec::new();
        for contract in contracts {
            for (llm, name) in self.chain(contract)? {
                let answer = contract.map_or(Ok(None), |contract| llm.check_fit(name, contract))?;
                let is_for_decisions = name.only_decides() || llm.api_of(name) == Some(Api::Decisions);
                let only_decides = all_decide || contract.is_none() && is_for_decisions;
                if only_decides {
                    llm.refuse_writing_options(name)?;
                }
                let writes = !only_decides && !contract.is_some_and(decisions::are_asked_by);
                let model = if writes { llm.open_to_write(name, contract).await } else { llm.open(name).await };
                models.push((model?, answer));
            }
        }
        for (model, answer) in &models {
            model.prepare(answer.as_ref()).await?;
        }
        Ok(())
    }
}

/// Refuses those that are set, since they mean nothing to a decision model.
fn refuse_options<const N: usize>(
    name: ModelName<'_>,
    owner: &str,
    options: [(&str, bool); N],
) -> Result<(), LlmError> {
    let set: Vec<_> = options.into_iter().filter_map(|(option, is_set)| is_set.then_some(option)).collect();
    if set.is_empty() {
        return Ok(());
    }
    let reason = format!("{owner} only makes decisions and writes no text, so remove {}", set.join(", "));
    Err(LlmError::config(name.full, reason))
}

async fn materials(request: &EngineRequest) -> flock_core::Result<(Prompt, Vec<Tool>)> {
    Ok((Prompt::of(request).await?, request.tools().await?))
}

impl Engine for Llm {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let mut chain = self.chain(Some(request.contract()))?.into_iter().peekable();
        let writes = !decisions::are_asked_by(request.contract());
        let (materials, mut results) = (if writes { Some(materials(&request).await?) } else { None }, Results::new());
        while let Some((llm, name)) = chain.next() {
            let outcome = if let Some(materials) = &materials {
                let has_fallback = chain.peek().is_some();
                let conversation = Conversation { has_fallback, ..llm.conversation(name, &request, materials)? };
                conversation.run(&*llm.open_to_write(name, Some(request.contract())).await?, &mut results).await
            } else {
                // An agent that is only invoked has not been through `build()`.
                decisions::check(name, request.contract())?;
                decisions::run(&*llm.open(name).await?, &request, &llm.options, llm.cache.as_deref()).await
            };
            match outcome {
                Err(error) if chain.peek().is_some() && error.downcast_ref().is_some_and(LlmError::is_outage) => {
                    tracing::warn!(model = name.full, %error, "turning to a fallback model");
                    request.restart_text();
                }
                Err(error) if error.downcast_ref().is_some_and(LlmError::quotes_reply) => {
                    note_quoted_reply(request.ctx());
                    return Err(error);
                }
                outcome => return outcome,
            }
        }
        Err(LlmError::NoModel.into())
    }

    fn models(&self, contract: &Contract) -> Vec<String> {
        self.chain(Some(contract)).into_iter().flatten().map(|(_, name)| name.full.to_owned()).collect()
    }

    fn describe(&self) -> String {
        let Options { max_tokens, temperature, top_p, seed, effort, thinking_budget, schema_mode, .. } = self.options;
        let options = (max_tokens, temperature, top_p, seed, effort, thinking_budget, schema_mode, self.reasoning);
        let mut extra_body = self.access.extra_body.clone().unwrap_or_default();
        extra_body.sort_all_objects();
        // It may hold a secret.
        let extra_body = Sha256::digest(extra_body.to_string());
        let fallbacks: Vec<_> = self.fallbacks.iter().map(Engine::describe).collect();
        format!("Llm {options:?} {:02x?} {fallbacks:?}", &extra_body[..])
    }

    async fn preview(&self, request: EngineRequest) -> Result<String, BoxError> {
        let (_, name) = self.chain(Some(request.contract()))?[0];
        let sent = if decisions::are_asked_by(request.contract()) {
            decisions::preview(name, self.api_of(name), &request)?
        } else {
            let materials = materials(&request).await?;
            self.conversation(name, &request, &materials)?.first_chat()?.to_string()
        };
        Ok(format!("model: {}\n{sent}", name.full))
    }

    async fn prepare(&self, contracts: &[Contract]) -> Result<(), BoxError> {
        Ok(self.check(contracts).await?)
    }
}
