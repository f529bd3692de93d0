//! Runs cases on a private board, which has the flock's engines and budgets, and none of its data or listeners.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use super::subject::{Subject, SubjectKind};
use crate::agent::registered::RegisteredAgent;
use crate::agent::services::Resources;
use crate::data::artifact::EXTERNAL;
use crate::data::types::Value;
use crate::flock::PublishOptions;
use crate::flock::publish::{PublishRequest, publish_in_order};
use crate::runtime::{Caller, Runtime, Settings};
use crate::store::Query;
use crate::{AnyArtifact, BudgetExceeded, CorrelationId, Error, Failure, FailureKind, Flock, Result, Usage};

/// Dropping it ends its runs.
pub(super) struct Sandbox {
    board: Flock,
    timeout: Duration,
}

/// What came of one case, or of one question to a judge.
pub(super) struct Outcome {
    /// A workflow that has failed may have some too.
    pub(super) outputs: Vec<Value>,
    pub(super) failure: Option<String>,
    /// What a workflow has left undone, which may be why an output is missing.
    pub(super) undone: Option<String>,
    pub(super) usage: Usage,
}

/// How the runs of a case have ended.
enum Ending {
    Done { undone: Option<String> },
    Failed(Vec<Failure>),
    Stopped(String),
}

impl Sandbox {
    /// `inner_agents` are those of the workflows that the subject and its judges use.
    pub(super) fn new(
        flock: &Runtime,
        subject: &Subject,
        inner_agents: Vec<Arc<RegisteredAgent>>,
        timeout: Duration,
    ) -> Self {
        let (workflow, mut agents) = match &subject.0 {
            SubjectKind::Agent(_) => (flock.settings.workflow, flock.outer_agents().to_vec()),
            SubjectKind::Workflow(spec, agents) => (*spec, agents.clone()),
        };
        agents.extend(inner_agents);
        let settings = Settings {
            workflow,
            is_isolated: true,
            flock_hook: None,
            subscriptions: Vec::new(),
            retention: None,
            starts_paused: false,
            definition: None,
            outsider_setup: None,
            ..flock.settings
        };
        let resources = Resources::for_sandbox(&flock.services);
        // Its driver is never started, so no schedule fires.
        let runtime = Runtime::new(agents, resources, settings, flock.tokio.clone());
        Self { board: Flock::non_owning(runtime), timeout }
    }

    /// Fails only if the whole evaluation must end.
    pub(super) async fn run(&self, subject: &Subject, inputs: Vec<Value>) -> Result<Outcome> {
        match &subject.0 {
            SubjectKind::Agent(agent) => self.invoke(agent, inputs).await,
            SubjectKind::Workflow(..) => self.publish(inputs).await,
        }
    }

    pub(super) async fn invoke(&self, agent: &Arc<RegisteredAgent>, inputs: Vec<Value>) -> Result<Outcome> {
        let cascade = CorrelationId::generate(self.board.runtime().clock.now());
        let invoke = self.board.invocation(agent.clone(), inputs).in_cascade(cascade.clone());
        let ending = match tokio::time::timeout(self.timeout, invoke.run_for(None)).await {
            Ok(Ok(outputs)) => return self.conclude(&cascade, Ending::Done { undone: None }, &outputs),
            Ok(Err(Error::Invoke(failure))) => Ending::Failed(vec![failure]),
            Ok(Err(error)) => Ending::Stopped(error.to_string()),
            Err(_) => self.timed_out(),
        };
        self.conclude(&cascade, ending, &[])
    }

    async fn publish(&self, inputs: Vec<Value>) -> Result<Outcome> {
        let runtime = self.board.runtime();
        let cascade = CorrelationId::generate(runtime.clock.now());
        let mut ending = match tokio::time::timeout(self.timeout, self.run_cascade(&cascade, inputs)).await {
            Ok(Ok(ending)) => ending,
            Ok(Err(error)) => Ending::Stopped(error.to_string()),
            Err(_) => self.timed_out(),
        };
        runtime.cancel(&cascade).await?;
        let mut outputs = self.board.query(Query::new().correlation_id(&cascade)).await?;
        outputs.retain(|artifact| artifact.produced_by() != EXTERNAL);
        if let Ending::Done { undone } = &mut ending
            && let Some(decision) = outputs.iter().find(|artifact| artifact.is_unsure())
        {
            *undone = Some(format!("{} was unsure", decision.type_name()));
        }
        self.conclude(&cascade, ending, &outputs)
    }

    async fn run_cascade(&self, cascade: &CorrelationId, inputs: Vec<Value>) -> Result<Ending> {
        let runtime = self.board.runtime();
        let request = |value| {
            let options = PublishOptions { cascade: Some(cascade.clone()), ..PublishOptions::default() };
            Ok(PublishRequest { value, id: None, options })
        };
        let requests = inputs.into_iter().map(request).collect();
        for published in publish_in_order(runtime, Caller::Program, requests).await? {
            published?;
        }

        let report = runtime.wait_for_cascade(cascade).await;
        if !report.failures.is_empty() {
            return Ok(Ending::Failed(report.failures));
        }
        if let Some(question) = report.waiting.iter().find(|waiting| waiting.is_for_person()) {
            return Ok(Ending::Stopped(question.to_string()));
        }
        let withheld = report.withheld.first().map(ToString::to_string);
        Ok(Ending::Done { undone: withheld.or_else(|| report.waiting.first().map(ToString::to_string)) })
    }

    fn timed_out(&self) -> Ending {
        Ending::Stopped(format!("it timed out after {:?}", self.timeout))
    }

    /// A case that uses up its cascade's budget has failed. The flock's budget says nothing about the case, and would
    /// fail all that follow, so it is an error.
    fn conclude(&self, cascade: &CorrelationId, ending: Ending, outputs: &[AnyArtifact]) -> Result<Outcome> {
        let usage = self.board.runtime().services.meters.take_usage(cascade);
        let (failure, undone) = match ending {
            Ending::Done { undone } => (None, undone),
            Ending::Stopped(why) => (Some(why), None),
            Ending::Failed(failures) => {
                let mut budgets = failures.iter().filter_map(exceeded_budget);
                if let Some(exceeded) = budgets.find(|exceeded| exceeded.correlation_id().is_none()) {
                    return Err(exceeded.clone().into());
                }
                (Some(failures[0].to_string()), None)
            }
        };
        Ok(Outcome { outputs: outputs.iter().map(AnyArtifact::to_value).collect(), failure, undone, usage })
    }
}

/// The budget that has stopped a run, or an inner workflow of it.
fn exceeded_budget(failure: &Failure) -> Option<&BudgetExceeded> {
    let mut causes = std::iter::successors(failure.source(), |&cause| cause.source());
    causes.find_map(|cause| cause.downcast_ref()).filter(|_| failure.kind() == FailureKind::Budget)
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.board.runtime().close();
    }
}
