//! One run with one model: tools as long as it wants them, then the answer, asked again until it is valid.

use flock_core::{BoxError, EngineReply, EngineRequest};

use crate::answer::Answer;
use crate::cache::Cache;
use crate::chat::{Chat, Completion, OutputSchema, Role, Round, ToolCall};
use crate::error::excerpt;
use crate::model::{Abilities, Model};
use crate::options::{Options, SchemaMode};
use crate::prompt::{self, Prompt};
use crate::tools::as_answers::{self, Menu};
use crate::tools::{Toolbox, as_text};
use crate::trace::CallTrace;
use crate::{LlmError, turn};

/// The tool calls of a run so far, with their results. A fallback model starts from them, and need not repeat them.
pub(crate) type Results = Vec<(ToolCall, String)>;

pub(crate) struct Conversation<'a> {
    pub(crate) request: &'a EngineRequest,
    pub(crate) prompt: &'a Prompt,
    pub(crate) toolbox: Toolbox<'a>,
    pub(crate) answer: Answer<'a>,
    pub(crate) abilities: Abilities,
    pub(crate) options: Options,
    pub(crate) max_reasks: u32,
    pub(crate) max_tool_turns: u32,
    pub(crate) cache: Option<&'a Cache>,
    /// Whether another model takes over if this one is down.
    pub(crate) has_fallback: bool,
}

impl Conversation<'_> {
    pub(crate) fn first_chat(&self) -> Result<Chat, LlmError> {
        Ok(match (self.toolbox.is_empty(), self.abilities.takes_tools) {
            (true, _) => self.answer_chat(self.abilities.schema_of(&self.answer)?, &[], &[]),
            (false, true) => self.tool_chat(&[]),
            (false, false) => self.menu_chat(&Menu::new(&self.toolbox)?, &[]),
        })
    }

    pub(crate) async fn run(&self, model: &Model, results: &mut Results) -> Result<EngineReply, BoxError> {
        let mut corrections = Vec::new();
        if self.abilities.takes_tools && !self.toolbox.is_empty() {
            let (reply, trace) = self.use_tools(model, results).await?;
            match self.accept(&reply, model).inspect_err(|fault| trace.reject(fault)) {
                Ok(outputs) => return Ok(outputs),
                Err(fault) => corrections.extend(prompt::reask(reply, &fault)),
            }
        } else if !self.toolbox.is_empty() {
            self.use_menu(model, results).await?;
        }
        let slot = self.cache.filter(|_| self.toolbox.is_empty()).map(|cache| {
            // With no schema in force, the turns hold all of it.
            let chat = self.answer_chat(None, &[], &[]);
            let options = Options { timeout: None, stream: false, ..self.options };
            cache.slot(&model.address(), (&chat.turns, options), &chat.files, self.request.ctx())
        });
        if let Some(outputs) = slot.as_ref().and_then(|slot| self.accept(&slot.get()?, model).ok()) {
            return Ok(outputs);
        }
        let (outputs, reply) = self.answer(model, results, corrections).await?;
        slot.into_iter().for_each(|slot| slot.put(&reply));
        Ok(outputs)
    }

    /// Asks for the answer, after the examples.
    fn chat(&self, manner: &str, results: &[(ToolCall, String)], schema_is_enforced: bool) -> Chat {
        let ask = prompt::ask_for(&self.answer, schema_is_enforced);
        let chat = self.prompt.chat(self.abilities.layout, manner, results, ask, Some(&self.answer));
        Chat { answer_keys: self.answer.keys(), options: self.options, ..chat }
    }

    fn answer_chat(
        &self,
        output: Option<OutputSchema>,
        results: &[(ToolCall, String)],
        corrections: &[(Role, String)],
    ) -> Chat {
        let mut chat = self.chat(prompt::ANSWER, results, output.is_some());
        chat.turns.extend_from_slice(corrections);
        Chat { output, wants_json: self.options.schema_mode == SchemaMode::Json, ..chat }
    }

    /// No schema is in force, because Ollama and vLLM would then never let the model call a tool.
    fn tool_chat(&self, results: &[(ToolCall, String)]) -> Chat {
        let chat = self.chat(prompt::USE_TOOLS, results, false);
        Chat { tools: self.toolbox.offers(self.abilities.tool_dialect), ..chat }
    }

    fn menu_chat(&self, menu: &Menu<'_>, results: &[(ToolCall, String)]) -> Chat {
        let options = Options { stream: false, ..self.options };
        let chat = self.prompt.chat(self.abilities.layout, as_answers::MANNER, results, menu.ask(), None);
        Chat { output: menu.schema(), options, ..chat }
    }

    /// Gives the first reply that neither calls a tool nor tries to.
    async fn use_tools(&self, model: &Model, results: &mut Results) -> Result<(String, CallTrace), BoxError> {
        let (mut chat, mut fumbles) = (self.tool_chat(results), 0);
        loop {
            let Completion { text, calls, verbatim, fumble, trace, .. } = self.complete(model, &chat, results).await?;
            if !calls.is_empty() {
                self.request.restart_text();
                self.admit(&calls, chat.rounds.len() - fumbles as usize, model, trace)?;
                let new = self.toolbox.call_all(self.request.ctx(), calls).await;
                results.extend(new.iter().cloned());
                chat.rounds.push(Round::Calls { reply: verbatim, results: new });
                continue;
            }
            // Held to the schema and without its tools, a model that wanted one could only guess.
            let Some(fault) = fumble.or_else(|| self.fumble_in(&text, &chat, results)) else {
                return Ok((text, trace));
            };
            trace.reject(&fault);
            fumbles += 1;
            if fumbles > self.max_tool_turns {
                return Err(invalid_reply(model, fumbles, fault, &text).into());
            }
            chat.rounds.push(Round::Correction(prompt::ask_to_call_again(text, &fault)));
        }
    }

    fn fumble_in(&self, reply: &str, chat: &Chat, results: &Results) -> Option<String> {
        if as_text::holds_a_call(reply, &self.toolbox, |json| self.answer.is_attempted_by(json)) {
            return Some("it has a tool call that is written as text".to_owned());
        }
        // A server may swallow a call that it cannot parse. But a model that has results and stays silent is done.
        let is_done = !results.is_empty() && matches!(chat.rounds.last(), Some(Round::Correction(_)));
        (reply.trim().is_empty() && !is_done).then(|| "it is empty".to_owned())
    }

    async fn use_menu(&self, model: &Model, results: &mut Results) -> Result<(), BoxError> {
        let menu = Menu::new(&self.toolbox)?;
        for turns in 0.. {
            let Completion { text, trace, .. } = self.complete(model, &self.menu_chat(&menu, results), results).await?;
            let call = menu.read(&text);
            // A small model that has what it needs tends to ask for it again.
            let Some(call) = call.filter(|call| results.iter().all(|(earlier, _)| earlier != call)) else { break };
            self.admit(std::slice::from_ref(&call), turns, model, trace)?;
            results.extend(self.toolbox.call_all(self.request.ctx(), vec![call]).await);
        }
        Ok(())
    }

    /// Fails if the model has `taken` all its turns. Either way it ends the span of the reply that has these calls.
    fn admit(&self, calls: &[ToolCall], taken: usize, model: &Model, trace: CallTrace) -> Result<(), LlmError> {
        if taken >= self.max_tool_turns as usize {
            let error = LlmError::TooManyTurns { model: model.name().to_owned(), limit: self.max_tool_turns };
            trace.reject(&error.to_string());
            return Err(error);
        }
        if trace.is_on() {
            drop(trace);
            self.toolbox.trace_invalid(self.request.ctx(), calls);
        }
        Ok(())
    }

    /// Gives the outputs, and the reply that held them.
    async fn answer(
        &self,
        model: &Model,
        results: &Results,
        mut corrections: Vec<(Role, String)>,
    ) -> Result<(EngineReply, String), BoxError> {
        let may_drop_schema = self.options.schema_mode == SchemaMode::Auto;
        let mut schema = self.abilities.schema_of(&self.answer)?;
        schema.take_if(|schema| may_drop_schema && model.has_refused(schema));
        let (mut refused, mut attempts) = (None, 0);
        loop {
            let chat = self.answer_chat(schema.clone(), results, &corrections);
            let (reply, trace) = match self.complete(model, &chat, results).await {
                Ok(Completion { text, trace, .. }) => (text, trace),
                Err(error) if may_drop_schema && schema.is_some() && is_about_schema(&error) => {
                    tracing::warn!(%error, "asking again with the schema in the prompt");
                    refused = schema.take();
                    continue;
                }
                Err(error) => return Err(error),
            };
            // Only now is it certain that the schema was the cause.
            refused.take().iter().for_each(|schema| model.note_refused(schema));
            attempts += 1;
            let fault = match self.accept(&reply, model) {
                Ok(outputs) => return Ok((outputs, reply)),
                Err(fault) => fault,
            };
            trace.reject(&fault);
            let agent = self.request.ctx().agent();
            tracing::debug!(agent, model = model.name(), attempts, fault, "the reply is invalid");
            if attempts > self.max_reasks {
                return Err(invalid_reply(model, attempts, fault, &reply).into());
            }
            // A server that enforced the schema could not have sent nothing.
            schema.take_if(|_| may_drop_schema && reply.trim().is_empty());
            corrections.extend(prompt::reask(reply, &fault));
        }
    }

    async fn complete(&self, model: &Model, chat: &Chat, results: &Results) -> Result<Completion, BoxError> {
        let completion = turn::complete(model, chat, results, self.request, self.has_fallback).await?;
        if let Some(reasoning) = completion.reasoning.as_ref().filter(|_| self.answer.has_reasoning()) {
            self.request.record_reasoning(reasoning);
        }
        Ok(completion)
    }

    fn accept(&self, reply: &str, model: &Model) -> Result<EngineReply, String> {
        let (outputs, reasoning) = self.answer.parse(reply).map_err(|fault| excerpt(&model.redact(&fault)))?;
        reasoning.into_iter().for_each(|reasoning| self.request.record_reasoning(&model.redact(&reasoning)));
        Ok(outputs)
    }
}

fn is_about_schema(error: &BoxError) -> bool {
    error.downcast_ref().is_some_and(LlmError::may_be_about_schema)
}

fn invalid_reply(model: &Model, attempts: u32, fault: String, reply: &str) -> LlmError {
    LlmError::InvalidReply { model: model.name().to_owned(), attempts, fault, last_reply: model.redact(reply) }
}
