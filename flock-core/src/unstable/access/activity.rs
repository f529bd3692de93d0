//! What each agent is doing and has done, as far as a caller may see it.

use foldhash::HashSet;

use super::Access;
use crate::board::AgentId;
use crate::runtime::{RunCounts, RunUnderWay, UnderWayFilter};
use crate::store::census::AgentTotals;
use crate::store::{Census, Retries};
use crate::{CorrelationId, Result, Waiting};

/// What one agent is doing now.
#[derive(Debug, Default)]
pub struct Activity {
    /// How many of the agent's runs are executing.
    pub running: usize,
    /// How many of the agent's runs are queued.
    pub queued: usize,
    /// How many of the agent's runs wait for a person or a call.
    pub suspended: usize,
    /// The inputs that the agent's gates hold, oldest first.
    pub waiting: Vec<Waiting>,
}

impl Access {
    /// What each agent is doing, in the order of [`agents`](Self::agents).
    pub async fn activity(&self) -> Result<Vec<Activity>> {
        let runtime = self.flock.runtime();
        let (mut counts, waiting) = runtime.driver().activity(runtime, self.reader.as_ref()).await?;

        // A driver does not know which runs would give away an answer.
        let may_tell = |agent: &AgentId| self.awaits_answers(*agent) && counts[*agent] != RunCounts::default();
        let to_recount = Vec::from_iter((0..counts.len()).filter(may_tell));
        if !to_recount.is_empty() {
            to_recount.iter().for_each(|agent| counts[*agent] = RunCounts::default());
            self.runs_under_way(&to_recount, None).await?.iter().for_each(|run| counts[run.agent].add(run.state));
        }

        let to_activity =
            |RunCounts { queued, running, suspended }| Activity { queued, running, suspended, waiting: Vec::new() };
        let mut activity: Vec<_> = counts.into_iter().map(to_activity).collect();
        for waiting in waiting {
            if let Some(agent) = runtime.services.agent_id(waiting.agent()) {
                activity[agent].waiting.push(waiting);
            }
        }
        Ok(activity)
    }

    /// What the store has on record of each agent, in the order of [`agents`](Self::agents). The first call reads every
    /// record, and later ones what is new.
    pub async fn totals(&self) -> Result<Vec<AgentTotals>> {
        let runtime = self.flock.runtime();
        runtime.driver().inform_store(runtime).await?;
        let retries = self.retries().await?;
        let mut totals = runtime.store().census(|census| census.totals(self.reader.as_ref(), &retries)).await?;
        Ok(self.agents().map(|agent| totals.remove(agent.name).unwrap_or_default()).collect())
    }

    /// Ask before reading the census: a retry that has ended by then is in that.
    pub(super) async fn retries(&self) -> Result<Retries> {
        let runtime = self.flock.runtime();
        if runtime.store().census(Census::has_open_failures).await? {
            runtime.driver().retries(runtime).await
        } else {
            Ok(Retries::default())
        }
    }

    /// The visible runs of these agents, or of all, that have not ended. See [`sees_run_on`](Self::sees_run_on).
    pub(super) async fn runs_under_way(
        &self,
        agents: &[AgentId],
        cascade: Option<&CorrelationId>,
    ) -> Result<Vec<RunUnderWay>> {
        let runtime = self.flock.runtime();
        let filter = UnderWayFilter { agents, cascade, reader: self.reader.as_ref() };
        let mut runs = runtime.driver().runs_under_way(runtime, filter).await?;
        let deciding: HashSet<_> = runs.iter().map(|run| run.agent).filter(|it| self.awaits_answers(*it)).collect();
        for agent in deciding {
            let inputs = runs.iter().filter(|run| run.agent == agent).flat_map(|run| &run.inputs);
            let inputs = Vec::from_iter(inputs.cloned());
            let answers = runtime.matcher.answers_awaited_by(runtime.agents[agent].name(), &inputs).await?;
            let hidden = answers.iter().filter(|answer| !self.sees(answer.visibility()));
            let subjects: HashSet<_> = hidden.filter_map(|answer| answer.parents().first()).collect();
            runs.retain(|run| run.agent != agent || run.inputs.iter().all(|input| !subjects.contains(input.id())));
        }
        Ok(runs)
    }

    /// Whether the agent's gates wait for answers, which may be hidden from the caller.
    fn awaits_answers(&self, agent: AgentId) -> bool {
        !self.is_unrestricted() && self.flock.runtime().agents[agent].declared.has_when_conditions()
    }
}
