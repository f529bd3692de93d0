//! An engine whose replies a test writes out.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use parking_lot::{Mutex, MutexGuard};

use crate::data::types::Values;
use crate::{AnyArtifact, BoxError, Engine, EngineReply, EngineRequest, IntoAgent};

/// An engine that gives each agent its next scripted reply, and fails when there is none left. Clones share the script.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
/// use flock::prelude::*;
/// use flock::testing::Scripted;
///
/// #[flock_type]
/// struct Topic(String);
///
/// #[flock_type]
/// struct Poem(String);
///
/// /// Writes a short poem on the topic.
/// #[agent(consumes(Topic), publishes(Poem))]
/// struct Poet;
///
/// # #[tokio::main] async fn main() -> flock::Result<()> {
/// let script = Scripted::new().reply(Poet, Poem("Bees hum.".into())).fail(Poet, "the model is down");
/// let flock = Flock::builder().agent(Poet).engine(script.clone()).build().await?;
///
/// assert_eq!(flock.invoke(Poet, Topic("bees".into())).await?.0, "Bees hum.");
/// assert!(flock.invoke(Poet, Topic("wasps".into())).await.is_err());
/// assert_eq!(script.requests(Poet).len(), 2);
/// # Ok(()) }
/// ```
#[doc(alias("mock", "fake", "stub"))]
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Scripted(Arc<Mutex<HashMap<Arc<str>, AgentScript>>>);

#[derive(Debug, Default)]
struct AgentScript {
    replies: VecDeque<Result<EngineReply, String>>,
    /// The inputs of each request so far.
    inputs: Vec<Vec<AnyArtifact>>,
}

impl Scripted {
    /// An empty script.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a reply for `agent`: a value, a `Vec` for a fan-out, or a tuple for several types.
    pub fn reply<Kind>(self, agent: impl IntoAgent<Kind>, outputs: impl Values) -> Self {
        let mut reply = EngineReply::new();
        outputs.put(&mut reply.values);
        self.scripts().entry(agent.into_name()).or_default().replies.push_back(Ok(reply));
        self
    }

    /// Adds a failure for `agent`.
    pub fn fail<Kind>(self, agent: impl IntoAgent<Kind>, message: impl Into<String>) -> Self {
        self.scripts().entry(agent.into_name()).or_default().replies.push_back(Err(message.into()));
        self
    }

    /// The inputs of each request that `agent` has made.
    pub fn requests<Kind>(&self, agent: impl IntoAgent<Kind>) -> Vec<Vec<AnyArtifact>> {
        self.scripts().get(&agent.into_name()).map(|script| script.inputs.clone()).unwrap_or_default()
    }

    fn scripts(&self) -> MutexGuard<'_, HashMap<Arc<str>, AgentScript>> {
        self.0.lock()
    }
}

impl Engine for Scripted {
    async fn run(&self, request: EngineRequest) -> Result<EngineReply, BoxError> {
        let agent = request.contract().agent();
        let mut scripts = self.scripts();
        let AgentScript { replies, inputs } = scripts.entry(agent.into()).or_default();
        inputs.push(request.artifacts().to_vec());
        let exhausted = || Err(format!("the script has no reply for request {} of `{agent}`", inputs.len()));
        Ok(replies.pop_front().unwrap_or_else(exhausted)?)
    }
}
