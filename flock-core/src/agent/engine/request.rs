//! One call to an engine: the contract, the inputs, and access to the run's context and tools.

use std::fmt;
use std::sync::Arc;

use super::{Contract, ExpectedOutput};
use crate::agent::ctx::observer::{Action, Observer};
use crate::agent::events::text::{OpenWriter, Writer};
use crate::agent::groups::BatchGroups;
use crate::{AnyArtifact, Artifact, Charge, Ctx, Error, FlockType, Result, TokenDetails, Tool};

/// Called after each model call of a request, with the model, the estimated input and output tokens, and the count.
pub(crate) type OnModelCall = Arc<dyn Fn(&str, (u64, u64), Charge, TokenDetails) + Send + Sync>;

/// One call to an engine.
#[derive(Clone)]
pub struct EngineRequest {
    contract: Contract,
    inputs: Vec<AnyArtifact>,
    ctx: Ctx,
    /// `None` if the reply is no part of the run's text.
    writer: Option<Writer>,
    /// Set by a test's recording engine.
    pub(crate) on_model_call: Option<OnModelCall>,
}

impl EngineRequest {
    pub(crate) fn new(ctx: &Ctx, contract: Contract, inputs: Vec<AnyArtifact>) -> Self {
        ctx.tell_observer(Action::Other("called `ctx.generate(..)`"));
        Self { contract, inputs, ctx: ctx.unobserved(), writer: None, on_model_call: None }
    }

    /// Lets the engine write the run's text, until the result is dropped.
    pub(crate) fn open_writer(&mut self) -> OpenWriter {
        let open = self.ctx.open_writer(&self.contract);
        self.writer = Some(open.writer);
        open
    }

    pub(crate) fn without_model(self) -> Self {
        Self { contract: self.contract.without_model(), ..self }
    }

    pub(crate) fn observe(&mut self, observer: Arc<dyn Observer>) {
        self.ctx = self.ctx.observed_by(observer);
    }

    /// The agent, and what it must make.
    pub fn contract(&self) -> &Contract {
        &self.contract
    }

    /// The run that makes the request.
    pub fn ctx(&self) -> &Ctx {
        &self.ctx
    }

    /// The first input of type `T`.
    ///
    /// # Errors
    ///
    /// [`Error::MissingInput`] if the run has no input of this type.
    pub fn input<T: FlockType>(&self) -> Result<Artifact<T>> {
        let input = self.inputs.iter().find_map(AnyArtifact::downcast);
        input.ok_or_else(|| Error::MissingInput { agent: self.contract.agent().to_owned(), type_name: T::NAME })
    }

    /// Every input of type `T`, for a count, a batch or `all(T)`.
    pub fn inputs<T: FlockType>(&self) -> Vec<Artifact<T>> {
        self.inputs.iter().filter_map(AnyArtifact::downcast).collect()
    }

    /// Every input, in declared order.
    pub fn artifacts(&self) -> &[AnyArtifact] {
        &self.inputs
    }

    /// The inputs of a batch, group by group, if some output [is for each](ExpectedOutput::is_for_each), and else
    /// nothing. A group is what the gate paired, in declared order: one artifact, if the gate takes one.
    pub fn groups(&self) -> Vec<Vec<AnyArtifact>> {
        if !self.contract.outputs().iter().any(ExpectedOutput::is_for_each) {
            return Vec::new();
        }
        // If the inputs do not form whole groups, the run has failed before making a request.
        let Ok(groups) = BatchGroups::of(&self.ctx) else { return Vec::new() };
        groups.to_lists()
    }

    /// What the agent's [`ContextProvider`](crate::ContextProvider) gives, oldest first. This call fetches it.
    ///
    /// # Errors
    ///
    /// [`Error::Other`] with the provider's error, as when the store or the embedder fails.
    pub async fn context(&self) -> Result<Vec<AnyArtifact>> {
        self.ctx.context().await
    }

    /// What the prompt has beside the agent's task: the list of its `skills(..)`, and what components have added.
    pub fn instructions(&self) -> Vec<String> {
        let catalog = self.ctx.services.resources.skills.catalog(self.skill_names());
        let added = self.ctx.edit_writes(|writes| writes.instructions.clone()).unwrap_or_default();
        catalog.into_iter().chain(added).collect()
    }

    /// The agent's skills, unless this request is offered no tools, as for a hand-off.
    pub(crate) fn skill_names(&self) -> &'static [&'static str] {
        if self.contract.has_tools() { self.ctx.acting().behavior.skills } else { &[] }
    }

    /// The agent's `tools(..)`, those that load its `skills(..)`, and those of its `mcp(..)` servers, which this call
    /// starts. If the name of a server's tool is taken, the server's name is prefixed to it.
    ///
    /// # Errors
    ///
    /// [`Error::Other`] if an MCP server cannot be started or reached, or lacks a tool that the agent names in
    /// `allow(..)` or `approve(..)`.
    pub async fn tools(&self) -> Result<Vec<Tool>> {
        let tools = if self.contract.has_tools() { self.ctx.tools().await? } else { Vec::new() };
        self.ctx.tell_observer(Action::ListedTools(&tools));
        Ok(tools)
    }

    /// Sends the next piece of the answer as an [`Event::Token`](crate::Event::Token). Leave out any reasoning.
    ///
    /// If the pieces add up to JSON, its strings go out as [`Event::Text`](crate::Event::Text) too. That JSON is the
    /// sole output, or an object with a member for each output that is named as its type. A fan-out is a list.
    pub fn emit_token(&self, text: &str) {
        if let Some(writer) = self.writer.filter(|_| !text.is_empty()) {
            writer.write_token(&self.ctx, &self.contract, text);
        }
    }

    /// For an engine that writes no JSON: sends the next piece of one string as an [`Event::Text`](crate::Event::Text).
    /// `item` is 0 unless the output fans out, and `path` is a JSON Pointer such as `/title`.
    pub fn emit_text(&self, output: &ExpectedOutput, item: usize, path: &str, text: &str) {
        if let Some(writer) = self.writer {
            writer.write_text(&self.ctx, &self.contract, (output, item, path), text);
        }
    }

    /// Takes back what this request has emitted, if anything. Call it before you ask your model again. An error that
    /// the engine returns does the same.
    pub fn restart_text(&self) {
        if let Some(writer) = self.writer {
            writer.restart(&self.ctx);
        }
    }

    /// Keeps a model's reasoning in the record of the run, up to 256 KB.
    pub fn record_reasoning(&self, text: &str) {
        self.ctx.add_reasoning(text);
    }
}

impl fmt::Debug for EngineRequest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("EngineRequest");
        fields.field("contract", &self.contract).field("inputs", &self.inputs).finish_non_exhaustive()
    }
}
