//! The reruns that a caller may begin.

use std::collections::BTreeSet;

use serde_json::Value as Json;

use super::Access;
use crate::data::artifact::EXTERNAL;
use crate::flock::Timers;
use crate::flock::tenant_ids::may_cancel;
use crate::store::{Publisher, Query, RunQuery, RunRecord};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result};

impl Access {
    /// Begins a rerun, and returns once its first publishes are committed. The others are repeated by
    /// [`continue_rerun`](Self::continue_rerun).
    pub async fn begin_rerun(
        &self,
        cascade: CorrelationId,
        from: &[String],
        replacements: Vec<(ArtifactId, Json)>,
    ) -> Result<CorrelationId> {
        self.check_may_rerun(&cascade).await?;
        let mut rerun = from.iter().fold(self.flock.rerun(cascade), |rerun, agent| rerun.from(agent));
        for (id, json) in replacements {
            let artifact = self.artifact(id).await?;
            if !self.is_unrestricted() && artifact.produced_by() != EXTERNAL {
                return Err(Error::Forbidden("only an operator may replace what an agent has made".to_owned()));
            }
            rerun = rerun.replace_json(artifact.id(), json);
        }
        rerun.begin().await.map_err(|error| match error {
            Error::NotRerunnable { cascade, reason } => {
                Error::NotRerunnable { cascade: self.cascade_name(&cascade).into(), reason }
            }
            error => error,
        })
    }

    /// Repeats the publishes that a rerun has left, until one must wait for a person or a timer. Returns whether any is
    /// left then. A cascade that is no rerun has none.
    pub async fn continue_rerun(&self, cascade: &CorrelationId) -> Result<bool> {
        self.flock.repeat_publishes(cascade, self.flock.caller(), Timers::Leave).await
    }

    /// Repeats them in a task, which also waits for timers, and ends with the flock.
    pub fn continue_rerun_in_background(&self, cascade: &CorrelationId) {
        self.flock.repeat_publishes_in_background(cascade);
    }

    /// A rerun uses each publish and answer a second time, in the name of its tenant and principal. So a caller may
    /// rerun only what it could have published itself.
    async fn check_may_rerun(&self, cascade: &CorrelationId) -> Result<()> {
        let Some(reader) = &self.reader else { return Ok(()) };
        let caller = Publisher::of_caller(reader);
        if !may_cancel(&caller, cascade, self.flock.runtime().store()).await? {
            return Err(Error::UnknownCascade(self.cascade_name(cascade).into()));
        }
        let runs = self.flock.runs(RunQuery::new().correlation_id(cascade)).await?;
        let calls = runs.iter().filter(|run| run.called_by().is_some()).map(RunRecord::correlation_id);
        let mut artifacts = Vec::new();
        for part in BTreeSet::from_iter(calls.chain([cascade])) {
            artifacts.extend(self.flock.query(Query::new().correlation_id(part).on_own_board()).await?);
        }
        if !reader.sees_all(&artifacts) || artifacts.iter().any(AnyArtifact::is_answer) {
            let why =
                "only an operator may rerun a cascade that has an answer, or anything that the caller may not see";
            return Err(Error::Forbidden(why.to_owned()));
        }
        if artifacts.iter().any(|artifact| artifact.produced_by() == EXTERNAL && !caller.may_have_made(artifact)) {
            let why = "only an operator may rerun a cascade into which somebody else has published";
            return Err(Error::Forbidden(why.to_owned()));
        }
        Ok(())
    }
}
