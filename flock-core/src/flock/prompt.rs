//! Shows what an engine would send, without sending it.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::{Either, select};
use tokio::sync::mpsc;

use super::FlockBuilder;
use crate::agent::engine::DynEngine;
use crate::agent::registered::RegisteredAgent;
use crate::agent::{Agent, Signature};
use crate::data::types::{Value, Values};
use crate::{BoxError, Engine, EngineReply, EngineRequest, Error, IntoAgent, Result};

impl<W> FlockBuilder<W> {
    /// The exact first request that an agent's engine would send for this input, as text. No model is called or
    /// loaded, and no key is needed.
    ///
    /// The blackboard is empty, so there is no context. The agent's components run, its MCP servers are asked for
    /// their tools, and a fn runs up to its first `ctx.generate`.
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

    pub(crate) async fn preview(self, agent: Agent, inputs: Vec<Value>) -> Result<String> {
        let (flock, mut agent) = self.without_agents(agent)?;
        let (name, (sender, mut previews)) = (agent.name().clone(), mpsc::unbounded_channel());
        let engine = agent.engine.take().ok_or_else(|| Error::Misconfigured(agent.lacks_engine()))?;
        let agent = Arc::new(RegisteredAgent { engine: Some(Arc::new(Previewing(engine, sender))), ..agent });
        let problems = super::checks::initialize_components(std::slice::from_ref(&agent)).await;
        if !problems.is_empty() {
            return Err(Error::Build(problems));
        }
        let mut invoke = flock.invoke_registered::<()>(agent.clone(), ());
        invoke.inputs = inputs;
        match select(pin!(previews.recv()), pin!(invoke.run())).await {
            Either::Left((Some(preview), _)) => Ok(preview?),
            Either::Right((Err(error), _)) => Err(error),
            _ => Err(Error::Unsupported(format!("`{name}` did not ask its engine for anything"))),
        }
    }
}

/// Never answers, so that nothing after the request runs.
struct Previewing(Arc<dyn DynEngine>, mpsc::UnboundedSender<Result<String, BoxError>>);

impl Engine for Previewing {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        _ = self.1.send(self.0.preview(request).await);
        std::future::pending().await
    }
}
