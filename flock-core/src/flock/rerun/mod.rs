//! Runs a stored cascade again. This file has the public API.
//!
//! `begin` checks the request and makes the plan, and `publishes` repeats the original's publishes by that plan.
//! `going_on` sees to those that must wait. What is reused is decided in `runtime/rerun`.

mod begin;
mod going_on;
mod publishes;

use std::fmt;

use futures_util::future::BoxFuture;
use serde::Serialize;

pub(crate) use self::publishes::Timers;
use super::Flock;
use crate::data::rerun::RerunPlan;
use crate::data::types::Value;
use crate::runtime::Caller;
use crate::{AgentName, ArtifactId, CorrelationId, IntoAnswer, Result};

impl<W> Flock<W> {
    /// Runs a cascade again when awaited, and gives the id of the new one. The old one stays as it is.
    ///
    /// With [`from`](Rerun::from) or [`replace`](Rerun::replace), whatever does not follow from those is reused: it has
    /// the same outputs, and its agents do not execute. With neither, everything runs again.
    ///
    /// It returns once the cascade's publishes have been repeated, so for a chat when the last turn has begun. Follow
    /// it with [`wait`](Self::wait).
    ///
    /// # Errors
    ///
    /// - [`Error::UnknownCascade`](crate::Error::UnknownCascade) or [`Error::UnknownAgent`](crate::Error::UnknownAgent)
    ///   if the flock has no such cascade, or no agent that `from` names.
    /// - [`Error::NotRerunnable`](crate::Error::NotRerunnable) if the cascade is still running, is no longer whole, or
    ///   has shared a run with another cascade, or if `from` or `replace` names something that has no part in it. An
    ///   inner workflow runs again only as a whole, with its caller.
    /// - [`Error::InvalidArgument`](crate::Error::InvalidArgument) if a replacement is of another type, and
    ///   [`Error::Invalid`](crate::Error::Invalid) if it breaks a field rule.
    /// - [`Error::Store`](crate::Error::Store) if the store fails.
    /// - [`Error::ShutDown`](crate::Error::ShutDown), [`Error::Halted`](crate::Error::Halted) or
    ///   [`Error::ReadOnly`](crate::Error::ReadOnly) if the flock takes no more work.
    #[doc(alias("time travel", "fork"))]
    pub fn rerun(&self, cascade: impl Into<CorrelationId>) -> Rerun {
        let flock = Flock::non_owning(self.runtime().clone());
        Rerun { flock, caller: self.caller(), cascade: cascade.into(), from: Vec::new(), replacements: Vec::new() }
    }
}

/// A rerun that begins when it is awaited.
#[must_use = "nothing runs again until this is awaited"]
pub struct Rerun {
    flock: Flock,
    caller: Caller,
    cascade: CorrelationId,
    from: Vec<String>,
    replacements: Vec<(ArtifactId, NewValue)>,
}

/// A replacement as the caller gave it.
enum NewValue {
    Typed(Value),
    Json(serde_json::Value),
}

impl Rerun {
    /// Executes every run of this agent again, and all that follows from those. Repeat it for several agents.
    pub fn from<Kind>(mut self, agent: impl AgentName<Kind>) -> Self {
        let type_id = agent.agent_type();
        let name = agent.agent_name();
        let runtime = self.flock.runtime();
        // One that the flock has only in an inner workflow goes by its name there, so that the refusal can say so.
        let copy = runtime.copies_of(&name, type_id).next().filter(|_| runtime.agent(&name).is_none());
        self.from.push(copy.map_or(&name, |copy| copy.name()).to_string());
        self
    }

    /// Gives an artifact of the cascade another value, and executes all that follows from it. The value has the
    /// artifact's type and visibility, and is checked by the field rules. For a decision it is an option, such as
    /// `Route::Billing`. Repeat it for several artifacts.
    pub fn replace<Kind>(mut self, artifact: impl Into<ArtifactId>, value: impl IntoAnswer<Kind>) -> Self {
        self.replacements.push((artifact.into(), NewValue::Typed(value.into_value())));
        self
    }

    /// Like [`replace`](Self::replace), with the value as JSON.
    pub fn replace_json(mut self, artifact: impl Into<ArtifactId>, json: serde_json::Value) -> Self {
        self.replacements.push((artifact.into(), NewValue::Json(json)));
        self
    }
}

impl IntoFuture for Rerun {
    type Output = Result<CorrelationId>;
    type IntoFuture = BoxFuture<'static, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let (flock, caller) = (self.flock.clone(), self.caller);
            let cascade = self.begin().await?;
            if flock.repeat_publishes(&cascade, caller, Timers::Leave).await? {
                flock.repeat_publishes_in_background(&cascade);
            }
            Ok(cascade)
        })
    }
}

impl fmt::Debug for Rerun {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rerun").field("cascade", &self.cascade).field("from", &self.from).finish_non_exhaustive()
    }
}

/// What a cascade is a [rerun](Flock::rerun) of.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct RerunOf {
    cascade: CorrelationId,
    agents: Vec<String>,
    pub(super) replaced: Vec<ArtifactId>,
    pub(super) left_out: Vec<ArtifactId>,
    pub(super) publishes_left: usize,
}

impl RerunOf {
    fn new(RerunPlan { request, left_out, .. }: &RerunPlan, publishes_left: usize) -> Self {
        Self {
            cascade: request.of.clone(),
            agents: request.from.clone(),
            replaced: request.replacements.iter().map(|replacement| replacement.artifact.clone()).collect(),
            left_out: left_out.clone(),
            publishes_left,
        }
    }

    /// The cascade that is run again.
    pub fn cascade(&self) -> &CorrelationId {
        &self.cascade
    }

    /// The agents that it is run again [`from`](Rerun::from).
    pub fn agents(&self) -> &[String] {
        &self.agents
    }

    /// Its artifacts that have another value in the rerun.
    pub fn replaced(&self) -> &[ArtifactId] {
        &self.replaced
    }

    /// Its publishes that answered something which is made anew, such as a sign-off. They are awaited anew.
    pub fn left_out(&self) -> &[ArtifactId] {
        &self.left_out
    }

    /// How many of its publishes are yet to be repeated. [`Flock::wait`] goes on with them.
    pub fn publishes_left(&self) -> usize {
        self.publishes_left
    }
}
