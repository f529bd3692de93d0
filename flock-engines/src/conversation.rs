//! One run with one model: tools as long as it wants them, then the answer, asked again until it is valid.

use flock_core::{BoxError, EngineReply, EngineRequest};

use crate::LlmError;
use crate::answer::Answer;
use crate::cache::Cache;
use crate::chat::{Chat, Completion, Options, Round, ToolCall};
use crate::error::excerpt;
use crate::model::{Abilities, Model};
use crate::prompt::{self, Prompt};
use crate::tools::Toolbox;
use crate::tools::as_answers::{self, Menu};

/// The tool calls of a run so far, with their results. A fallback model starts from them, and need not repeat them.
pub(crate) type Results = Vec<(ToolCall, String)>;

pub(crate) struct Conversation<'a> {
    pub(crate) request: &'a EngineRequest,
    pub(crate) prompt: &'a Prompt,
    pub(crate) toolbox: &'a Toolbox,
    pub(crate) answer: Answer<'a>,
    pub(crate) abilities: Abilities,
    pub(crate) options: Options,
    pub(crate) max_reasks: u32,
    pub(crate) max_tool_turns: u32,
    pub(crate) cache: Option<&'a Cache>,
}

impl Conversation<'_> {
    pub(crate) fn first_chat(&self) -> Result<Chat, LlmError> {
        Ok(match (self.toolbox.offers.is_empty(), self.abilities.takes_tools) {
            (true, _) => self.answer_chat(&[]),
            (false, true) => self.tool_chat(&[]),
            (false, false) => self.menu_chat(&Menu::new(&self.toolbox.offers)?, &[]),
        })
    }

    pub(crate) async fn run(&self, model: &Model, results: &mut Results) -> Result<EngineReply, BoxError> {
        let mut correction = None;
        if self.abilities.takes_tools && !self.toolbox.offers.is_empty() {
            let reply = self.use_tools(model, results).await?;
            match self.accept(&reply, model) {
                Ok(outputs) => return Ok(outputs),
                Err(fault) => correction = Some(prompt::reask(reply, &fault)),
            }
        } else if !self.toolbox.offers.is_empty() {
            self.use_menu(model, results).await?;
        }
        let mut chat = self.answer_chat(results);
        chat.turns.extend(correction.into_iter().flatten());
        self.answer(model, chat).await
    }

    fn answer_chat(&self, results: &[(ToolCall, String)]) -> Chat {
        let output = self.abilities.dialect.and_then(|dialect| self.answer.schema(dialect));
        let ask = prompt::ask_for(&self.answer, output.is_some());
        Chat { output, ..self.prompt.chat(prompt::ANSWER, results, ask, self.options) }
    }

    /// No schema is in force, because Ollama and vLLM would then never let the model call a tool.
    fn tool_chat(&self, results: &[(ToolCall, String)]) -> Chat {
        let chat = self.prompt.chat(prompt::USE_TOOLS, results, prompt::ask_for(&self.answer, false), self.options);
        Chat { tools: self.toolbox.offers.clone(), ..chat }
    }

    fn menu_chat(&self, menu: &Menu<'_>, results: &[(ToolCall, String)]) -> Chat {
        let options = Options { stream: false, ..self.options };
        Chat { output: menu.schema(), ..self.prompt.chat(as_answers::MANNER, results, menu.ask(), options) }
    }

    /// Gives the first reply that calls no tool.
    async fn use_tools(&self, model: &Model, results: &mut Results) -> Result<String, BoxError> {
        let mut chat = self.tool_chat(results);
        loop {
            let Completion { text, calls, verbatim, .. } = self.complete(model, &chat).await?;
            if calls.is_empty() {
                return Ok(text);
            }
            self.check_turns(chat.rounds.len(), model)?;
            let round = Round { reply: verbatim, results: self.toolbox.call_all(self.request.ctx(), calls).await };
            results.extend(round.results.iter().cloned());
            chat.rounds.push(round);
        }
    }

    async fn use_menu(&self, model: &Model, results: &mut Results) -> Result<(), BoxError> {
        let menu = Menu::new(&self.toolbox.offers)?;
        for turns in 0.. {
            let call = menu.read(&self.complete(model, &self.menu_chat(&menu, results)).await?.text);
            // A small model that has what it needs tends to ask for it again.
            let Some(call) = call.filter(|call| results.iter().all(|(earlier, _)| earlier != call)) else { break };
            self.check_turns(turns, model)?;
            results.extend(self.toolbox.call_all(self.request.ctx(), vec![call]).await);
        }
        Ok(())
    }

    fn check_turns(&self, taken: usize, model: &Model) -> Result<(), LlmError> {
        if taken < self.max_tool_turns as usize {
            return Ok(());
        }
        Err(LlmError::TooManyTurns { model: model.name().to_owned(), limit: self.max_tool_turns })
    }

    async fn answer(&self, model: &Model, mut chat: Chat) -> Result<EngineReply, BoxError> {
        let ctx = self.request.ctx();
        let slot = self.cache.filter(|_| self.toolbox.offers.is_empty()).map(|cache| {
            let schema = chat.output.as_ref().map(|output| &output.schema);
            let request = (&chat.turns, schema, chat.options.temperature, chat.options.max_tokens);
            cache.slot(&model.address(), request, &chat.images, ctx)
        });
        let cached = slot.as_ref().and_then(|slot| slot.get());
        if let Some(outputs) = cached.and_then(|reply| self.accept(&reply, model).ok()) {
            return Ok(outputs);
        }
        let mut attempts = 0;
        loop {
            let reply = self.complete(model, &chat).await?.text;
            attempts += 1;
            let fault = match self.accept(&reply, model) {
                Ok(outputs) => {
                    slot.into_iter().for_each(|slot| slot.put(&reply));
                    return Ok(outputs);
                }
                Err(fault) => fault,
            };
            tracing::debug!(agent = ctx.agent(), model = model.name(), attempts, fault, "the reply is invalid");
            if attempts > self.max_reasks {
                let (model, last_reply) = (model.name().to_owned(), model.redact(&reply));
                return Err(LlmError::InvalidReply { model, attempts, fault, last_reply }.into());
            }
            chat.turns.extend(prompt::reask(reply, &fault));
        }
    }

    async fn complete(&self, model: &Model, chat: &Chat) -> Result<Completion, BoxError> {
        let completion = model.complete(chat, self.request).await?;
        if let Some(reasoning) = completion.reasoning.as_ref().filter(|_| self.answer.has_reasoning()) {
            self.request.record_reasoning(&model.redact(reasoning));
        }
        Ok(completion)
    }

    fn accept(&self, reply: &str, model: &Model) -> Result<EngineReply, String> {
        let (outputs, reasoning) = self.answer.parse(reply).map_err(|fault| excerpt(&model.redact(&fault)))?;
        reasoning.into_iter().for_each(|reasoning| self.request.record_reasoning(&model.redact(&reasoning)));
        Ok(outputs)
    }
}
