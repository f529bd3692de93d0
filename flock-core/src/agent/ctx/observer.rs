//! Lets a test's recording engine follow what another engine and its tools do through their `Ctx`.
//!
//! A public method of `Ctx` that reads or changes the flock must tell the observer, or a replay would lose its effect.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::Ctx;
use crate::data::types::versions::StoredJson;
use crate::store::Query;
use crate::{AnyArtifact, BoxError, Result, Tool, ToolCallRecord};

tokio::task_local! {
    /// For a call through a `Flock` handle, which has no `Ctx`.
    static OBSERVATION: Arc<Observation>;
}

pub(crate) trait Observer: Send + Sync {
    fn note(&self, action: Action<'_>, by_tool: bool);

    fn note_artifacts<'a>(
        &'a self,
        lookup: Lookup<'a>,
        found: &'a [AnyArtifact],
        by_tool: bool,
    ) -> BoxFuture<'a, Result<()>>;
}

pub(crate) enum Action<'a> {
    ListedTools(&'a [Tool]),
    /// With `is_from_journal`, an earlier execution has made the call.
    CalledTool {
        tool: &'a Tool,
        call: &'a ToolCallRecord,
        result: &'a Result<Value, BoxError>,
        is_from_journal: bool,
    },
    ReadState(&'a str, Option<&'a StoredJson>),
    ReadRound(u32),
    SetState(&'a str, &'a StoredJson),
    /// Anything else, in words that follow "a tool has".
    Other(&'static str),
}

/// How artifacts were looked for.
pub(crate) enum Lookup<'a> {
    Context,
    Query(&'a Query),
    /// With the name of the type.
    Ancestor(&'a str),
}

pub(crate) struct Observation {
    observer: Arc<dyn Observer>,
    /// Whether the `Ctx` was given to a tool, and not to the engine.
    by_tool: bool,
}

impl Ctx {
    pub(crate) fn observed_by(&self, observer: Arc<dyn Observer>) -> Self {
        Self { observation: Some(Arc::new(Observation { observer, by_tool: false })), ..self.clone() }
    }

    pub(crate) fn unobserved(&self) -> Self {
        Self { observation: None, ..self.clone() }
    }

    /// The `Ctx` for a tool's call. `None` unless this is that of an observed engine.
    pub(crate) fn for_observed_tool(&self) -> Option<Self> {
        let observer = self.observation.as_ref().filter(|it| !it.by_tool)?.observer.clone();
        Some(Self { observation: Some(Arc::new(Observation { observer, by_tool: true })), ..self.clone() })
    }

    pub(crate) fn tell_observer(&self, action: Action<'_>) {
        if let Some(observation) = &self.observation {
            observation.observer.note(action, observation.by_tool);
        }
    }

    pub(super) async fn show_observer(&self, lookup: Lookup<'_>, found: &[AnyArtifact]) -> Result<()> {
        let Some(observation) = &self.observation else { return Ok(()) };
        observation.observer.note_artifacts(lookup, found, observation.by_tool).await
    }

    /// Awaits `work`, and tells the observer if it uses a `Flock` handle.
    pub(crate) async fn observing_handles<T>(&self, work: impl Future<Output = T>) -> T {
        match &self.observation {
            Some(observation) => OBSERVATION.scope(observation.clone(), work).await,
            None => work.await,
        }
    }
}

/// Called when a run uses a handle of its flock, whether to read or to change it.
pub(crate) fn tell_observer_of_handle() {
    _ = OBSERVATION.try_with(|it| it.observer.note(Action::Other("used a `Flock` handle"), it.by_tool));
}
