//! Shows what an engine would send, without sending it.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{Either, select};
use tokio::sync::mpsc;

use super::{FlockBuilder, checks};
use crate::agent::engine::DynEngine;
use crate::agent::registered::RegisteredAgent;
use crate::agent::services::Resources;
use crate::agent::{Agent, Signature};
use crate::data::types::{Value, Values};
use crate::store::AnyStore;
use crate::{BoxError, Engine, EngineReply, EngineRequest, Error, Flock, IntoAgent, Result};

impl<W> FlockBuilder<W> {
    /// The exact first request that an agent's engine would send for this input, as text. No model is called or
    /// loaded, and no key is needed.
    ///
    /// The blackboard is empty, so there is no context. The agent's components run, its MCP servers are asked for
    /// their tools, and a fn runs up to its first `ctx.generate`.
    ///
    /// # Errors
    ///
    /// - [`Error::Misconfigured`] if the agent has no engine, or lacks something else that it needs, such as a state.
    /// - [`Error::Unsupported`] if the agent is a workflow, or ends without asking its engine.
    /// - [`Error::Build`] if one of its components cannot start.
    /// - [`Error::Invalid`] if the input breaks a field rule, and [`Error::Invoke`] if the run fails before it asks.
    /// - [`Error::Other`] with the error of [`Engine::preview`], as for an engine that has no prompt.
    pub async fn prompt<A, Kind, Input, Output>(self, agent: A, input: Input) -> Result<String>
    where
        A: IntoAgent<Kind>,
        A::Declared: Signature<Input, Output>,
        Input: Values,
    {
        let mut inputs = Vec::new();
        input.put(&mut inputs);
        self.preview(Agent::new(agent), inputs).await
    }

    /// Invokes the agent until it first calls its engine, and returns the request that the engine would send.
    pub(crate) async fn preview(self, agent: Agent, inputs: Vec<Value>) -> Result<String> {
        let (flock, mut agent) = self.into_empty_flock(agent)?;
        let name = agent.name().clone();
        let (sender, mut previews) = mpsc::unbounded_channel();
        let engine = agent.engine.take().ok_or_else(|| Error::Misconfigured(agent.missing_engine_message()))?;
        let engine = Some(Arc::new(PreviewEngine { engine, sender }) as _);
        // A fallback would call a real model.
        let agent = Arc::new(RegisteredAgent { engine, backup: None, ..agent });
        let problems = checks::initialize_components(std::slice::from_ref(&agent)).await;
        if !problems.is_empty() {
            return Err(Error::Build(problems));
        }
        let invoke = flock.invocation(agent.clone(), inputs);
        match select(pin!(previews.recv()), invoke.run()).await {
            Either::Left((Some(preview), _)) => Ok(preview?),
            Either::Right((Err(error), _)) => Err(error),
            _ => Err(Error::Unsupported(format!("`{name}` did not ask its engine for anything"))),
        }
    }

    /// A flock with these settings but no agents and an empty store, and `agent` as it would be in the real flock.
    fn into_empty_flock(mut self, agent: Agent) -> Result<(Flock, RegisteredAgent)> {
        // The builder's own copy comes first, if it has one.
        let name = agent.name.clone();
        if self.agents.iter().all(|known| known.name != name) {
            self.agents.push(agent);
        }
        self.assign_engines();
        self.assign_lessons();
        let position = self.agents.iter().position(|known| known.name == name);
        let agent = self.agents.remove(position.ok_or_else(|| Error::UnknownAgent(name.to_string()))?);
        if agent.behavior.has_workflow_body() {
            let under =
                self.agents.iter().filter(|inner| agent.behavior.inner_workflows.iter().any(|it| it.contains(inner)));
            let asking: Vec<_> = under.filter(|inner| inner.behavior.uses_engine()).map(|inner| &*inner.name).collect();
            let advice = if asking.is_empty() { String::new() } else { format!(": name {}", asking.join(" or ")) };
            return Err(Error::Unsupported(format!("`{name}` is a workflow, and has no prompt of its own{advice}")));
        }
        let resources = Resources { store: AnyStore::default(), ..self.resources };
        let agent = RegisteredAgent::new(agent, &resources);
        Ok((Flock::unstarted(Vec::new(), resources, self.settings)?, agent))
    }
}

/// Sends out the real engine's preview of a request. It never answers, so that nothing after the request runs.
struct PreviewEngine {
    engine: Arc<dyn DynEngine>,
    sender: mpsc::UnboundedSender<Result<String, BoxError>>,
}

impl Engine for PreviewEngine {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        _ = self.sender.send(self.engine.preview(request).await);
        std::future::pending().await
    }
}
