//! Reads what has come of a call from the store, and gives its caller as much of that as it may see.

use foldhash::HashSet;

use crate::agent::inner_workflow::InnerWorkflow;
use crate::base::permanent;
use crate::store::{History, Query};
use crate::{AnyArtifact, CorrelationId, Ctx, Error, ExpiryReason, FailureKind, Report, Result, Visibility};

/// Why a call has no outputs to give.
pub(super) struct FailedCall {
    cause: Error,
    /// Who may see the cause.
    visibility: Visibility,
    /// Whether another call would end in the same way.
    is_permanent: bool,
}

impl FailedCall {
    fn of(cascade: &CorrelationId, mut history: History) -> Option<Self> {
        let failed = |cause, visibility, is_permanent| Some(Self { cause, visibility, is_permanent });
        // What has gone wrong further inside was for the inner caller to handle.
        history.runs.retain(|run| run.correlation_id() == cascade);
        if let Some((run, failure)) = history.runs.iter().find_map(|run| Some((run, run.failure()?))) {
            let is_permanent = failure.is_permanent() || failure.kind() == FailureKind::Breaker;
            let report = Report { failures: vec![failure.clone()], ..Report::default() };
            return failed(report.into_result().err()?.into(), run.visibility().clone(), is_permanent);
        }
        if let Some(withheld) = history.withheld.into_iter().find(|it| it.correlation_id() == cascade) {
            return failed(Error::Withheld(vec![withheld]), Visibility::Public, true);
        }
        if history.cancelled {
            return failed(Error::Cancelled(cascade.clone()), Visibility::Public, true);
        }
        history.expired.retain(|it| it.correlation_id() == cascade && it.reason() != ExpiryReason::Late);
        failed(Error::Expired(vec![history.expired.into_iter().next()?]), Visibility::Public, false)
    }
}

/// Leaves out the call's inputs, and its questions with their answers. A person's decision replaces the unsure one.
fn outputs_among(artifacts: Vec<AnyArtifact>) -> impl Iterator<Item = AnyArtifact> {
    let answers: HashSet<_> = artifacts.iter().filter(|it| it.is_answer()).map(|it| it.id().clone()).collect();
    artifacts.into_iter().filter(move |artifact| {
        let is_decision = artifact.header().info.question.is_some();
        let is_replaced = is_decision && answers.contains(&artifact.id().persons_answer_id());
        let is_for_inbox = artifact.is_question() || (artifact.is_answer() && !is_decision);
        !is_replaced && !is_for_inbox && !artifact.header().lineage.is_of_input(artifact.id())
    })
}

impl Ctx {
    /// The outer error is that of the store.
    pub(super) async fn read_result(
        &self,
        workflow: &InnerWorkflow,
        cascade: &CorrelationId,
    ) -> Result<Result<Vec<AnyArtifact>, FailedCall>> {
        let store = self.services.store();
        if let Some(failed) = FailedCall::of(cascade, store.history(cascade).await?) {
            return Ok(Err(failed));
        }
        let mut outputs = Vec::new();
        let mut has_several = false;
        for info in workflow.spec.outputs {
            let found = store.artifacts(&Query::new().correlation_id(cascade).type_name(info.name)).await?;
            let mut of_type = Vec::new();
            for output in outputs_among(found) {
                of_type.push(output.parse_as(info)?);
            }
            has_several |= of_type.len() > 1;
            outputs.extend(of_type);
        }
        if has_several {
            let all = store.artifacts(&Query::new().correlation_id(cascade)).await?;
            for of_type in outputs.chunk_by_mut(|a, b| a.type_name() == b.type_name()) {
                self.services.plan.sort_outputs(of_type, all.iter().map(AnyArtifact::header));
            }
        }
        Ok(Ok(outputs))
    }

    /// The run reads them all, so its own outputs inherit from them.
    pub(super) fn accept_outputs(
        &self,
        workflow: &InnerWorkflow,
        outputs: Vec<AnyArtifact>,
    ) -> Result<Vec<AnyArtifact>> {
        let reader = self.reader();
        // A body only passes them on, with their embargo.
        let is_body = self.acting().behavior.has_workflow_body();
        let may_see =
            |visibility| if is_body { reader.sees_after_embargo(visibility) } else { reader.sees(visibility) };
        if let Some(hidden) = outputs.iter().find(|output| !may_see(output.visibility())) {
            let (agent, output, visibility) = (self.agent(), hidden.type_name(), hidden.visibility());
            let cause = Error::Refused(format!("{agent} may not see its {output}, which is {visibility}"));
            let failed = FailedCall { cause, visibility: Visibility::Public, is_permanent: true };
            return Err(self.error_of_call(workflow, failed));
        }
        self.note_all_seen(&outputs);
        Ok(outputs)
    }

    pub(super) fn error_of_call(&self, workflow: &InnerWorkflow, failed: FailedCall) -> Error {
        let FailedCall { mut cause, visibility, is_permanent } = failed;
        if let Error::RunsFailed(failed) = &cause {
            let is_over_budget = failed.report().failures().iter().any(|it| it.kind() == FailureKind::Budget);
            self.run.totals().has_call_over_budget |= is_over_budget;
        }
        if self.reader().sees(&visibility) {
            self.note_seen(&visibility);
        } else {
            cause = Error::Refused("its error is hidden, like some of what it read".to_owned());
        }
        // The mark goes on the cause, so that the caller can always match the error.
        if is_permanent && !permanent::is_permanent(&cause) {
            cause = Error::Other(permanent::permanent(cause));
        }
        Error::InnerWorkflow { workflow: workflow.spec.name, cause: Box::new(cause) }
    }
}
