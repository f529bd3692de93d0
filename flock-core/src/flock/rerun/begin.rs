//! Checks a request for a rerun, plans the rerun, and commits its first publishes.

use std::sync::Arc;

use foldhash::HashSet;

use super::{NewValue, Rerun};
use crate::data::artifact::EXTERNAL;
use crate::data::record::RunRecord;
use crate::data::rerun::{Replacement, RerunPlan, RerunRequest};
use crate::data::types::Value;
use crate::runtime::rerun::{Index, Original, survey};
use crate::spec::tick::Tick;
use crate::store::{Query, WholeCascade};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Flock, FlockType, Result, Visibility};

impl Rerun {
    /// Nothing is committed unless all checks pass.
    pub(crate) async fn begin(self) -> Result<CorrelationId> {
        let Self { flock, caller, cascade: of, from, replacements } = self;
        let runtime = flock.runtime();
        runtime.locked(|locked| locked.check_open_for(caller))?;
        if let Some(unknown) = from.iter().find(|name| runtime.agent(name).is_none()) {
            return Err(Error::UnknownAgent(unknown.clone()));
        }
        flock.check_is_outermost(&of, &from, replacements.iter().map(|(id, _)| id.clone()).collect()).await?;
        let cascade = flock.read_at_rest(&of).await?;
        let refused = |reason: String| Error::not_rerunnable(&of, reason);
        check_stands_alone(&cascade, &of).map_err(refused)?;

        let index = Index::new(&cascade, &runtime.services, &runtime.matcher);
        for publish in cascade.artifacts.iter().filter(|it| index.is_from_outside(it) && !it.is_answer()) {
            flock.check_can_repeat(publish).map_err(refused)?;
        }
        if let Some(agent) = from.iter().filter_map(|name| runtime.agent(name)).find(|agent| !index.involves(agent)) {
            return Err(refused(format!("{} has not run in it, and takes none of its artifacts", agent.name())));
        }
        let replacements = flock.checked_replacements(replacements, &index, &of)?;
        let request = RerunRequest { of: of.clone(), from, replacements };
        let mut findings = survey(&index, &request);
        if let Some(id) = findings.needless_replacements.first() {
            return Err(refused(format!("`{id}` cannot be replaced, since it comes of something that runs anew")));
        }

        let plan = RerunPlan {
            request,
            artifacts: cascade.artifacts.len(),
            runs: cascade.runs.len(),
            publishes: std::mem::take(&mut findings.publishes),
            left_out: std::mem::take(&mut findings.left_out),
            awaited_types: std::mem::take(&mut findings.awaited_types),
        };
        let id = CorrelationId::generate_for_rerun(runtime.clock.now());
        let rerun = runtime.reruns.begin(&id, Original::new(Arc::new(plan), cascade, findings));
        flock.publish_first_turn(&id, &rerun, caller).await?;
        Ok(id)
    }
}

impl Flock {
    /// An inner workflow runs again only as a whole, and only when its caller does.
    async fn check_is_outermost(&self, id: &CorrelationId, from: &[String], replaced: Vec<ArtifactId>) -> Result<()> {
        let runtime = self.runtime();
        let refuse = |reason: String| Err(Error::not_rerunnable(id, reason));
        if id.is_call() && runtime.store().first_artifact_of(id).await?.is_some() {
            return refuse("it is a call of an inner workflow; rerun the cascade of its caller".to_owned());
        }
        for name in from {
            let callers = std::iter::successors(runtime.caller_of(name), |caller| runtime.caller_of(caller.name()));
            if let Some(caller) = callers.last().map(|outermost| outermost.name()) {
                return refuse(format!("{name} is in an inner workflow, which runs as a whole; rerun from {caller}"));
            }
        }
        let replaced = self.query(Query::new().ids(replaced)).await?;
        match replaced.iter().find(|artifact| artifact.is_inner() && artifact.outermost_correlation_id() == id) {
            Some(inner) => refuse(format!(
                "`{}` is in an inner workflow, which runs as a whole; replace an input or an output of its caller",
                inner.id()
            )),
            None => Ok(()),
        }
    }

    async fn read_at_rest(&self, id: &CorrelationId) -> Result<WholeCascade> {
        let runtime = self.runtime();
        let check_at_rest = async || match runtime.driver().unfinished(runtime, id, None).await?.active_runs {
            0 => Ok(()),
            _ => Err(Error::not_rerunnable(id, "it is still running; wait for it, or cancel it")),
        };
        check_at_rest().await?;
        let cascade = runtime.store().whole_cascade(id).await?;
        let first = runtime.store().first_artifact_of(id).await?.ok_or_else(|| Error::UnknownCascade(id.clone()))?;
        if cascade.artifacts.first().map(AnyArtifact::id) != Some(first.id()) {
            return Err(Error::not_rerunnable(id, "retention has dropped its beginning"));
        }
        check_at_rest().await?;
        Ok(cascade)
    }

    fn check_can_repeat(&self, publish: &AnyArtifact) -> Result<(), String> {
        let runtime = self.runtime();
        let name = publish.type_name();
        let info = self.type_of(publish).map_err(|error| error.to_string())?;
        publish.parse_as(info).map_err(|error| error.to_string())?;
        let Some(workflow) = runtime.settings.workflow else { return Ok(()) };
        let declared = workflow.input_visibility(info).ok_or_else(|| format!("`{name}` is not an input any more"))?;
        let declared = Visibility::from(declared).resolve(publish.header().created_at, &Visibility::Public);
        if !publish.visibility().is_within(&declared) {
            return Err(format!("its {name} is {}, and the workflow now has it {declared}", publish.visibility()));
        }
        Ok(())
    }

    fn checked_replacements(
        &self,
        given: Vec<(ArtifactId, NewValue)>,
        index: &Index<'_>,
        cascade: &CorrelationId,
    ) -> Result<Vec<Replacement>> {
        let mut seen = HashSet::default();
        let mut replacements = Vec::new();
        for (id, value) in given {
            let refused = |why: &str| Error::not_rerunnable(cascade, format!("`{id}` {why}"));
            let artifact = index.artifact(&id).ok_or_else(|| refused("is none of its artifacts"))?;
            if artifact.is_question_or_answer() {
                return Err(refused("is a question or its answer; to be asked anew, rerun from the agent that asked"));
            }
            if !seen.insert(id.clone()) {
                return Err(refused("is replaced twice"));
            }
            let Value { info, payload } = self.checked_value(artifact, value)?;
            let value = info.write_stored(&*payload).map_err(|error| Error::Other(error.into()))?;
            replacements.push(Replacement { artifact: id, version: info.version, value });
        }
        Ok(replacements)
    }

    fn checked_value(&self, artifact: &AnyArtifact, value: NewValue) -> Result<Value> {
        let info = self.type_of(artifact)?;
        let mut value = match value {
            NewValue::Json(json) => Value { info, payload: info.read_json(&json)? },
            NewValue::Typed(value) if value.info.is(info) => value,
            NewValue::Typed(value) => {
                let (id, given) = (artifact.id(), value.info.name);
                return Err(Error::InvalidArgument(format!("`{id}` is a {}, and not a {given}", info.name)));
            }
        };
        if let (Some(question), Some(answer)) = (info.question, value.answer_mut()) {
            answer.conclude_as_persons(question).map_err(Error::InvalidArgument)?;
        }
        value.validate()?;
        // The plan keeps it as JSON, whatever the store.
        info.check_reads_back(&*value.payload)?;
        Ok(value)
    }
}

/// Checks that all of the cascade has come of its own publishes, by way of its own runs.
fn check_stands_alone(cascade: &WholeCascade, id: &CorrelationId) -> Result<(), String> {
    let own: HashSet<_> = cascade.artifacts.iter().map(AnyArtifact::id).collect();
    let is_shared = |run: &&RunRecord| run.correlation_ids().any(|other| other != id);
    if let Some(run) = cascade.runs.iter().find(is_shared) {
        return Err(format!(
            "{} has taken inputs of other cascades with its own, which a rerun cannot do",
            run.agent()
        ));
    }
    let made: HashSet<_> = cascade.runs.iter().flat_map(RunRecord::outputs).collect();
    for (position, artifact) in cascade.artifacts.iter().enumerate() {
        let name = artifact.type_name();
        let has_known_maker =
            artifact.produced_by() == EXTERNAL || artifact.is_question() || made.contains(artifact.id());
        if name == Tick::NAME {
            return Err("a schedule has begun it".to_owned());
        } else if !has_known_maker || (position == 0 && artifact.header().origin.is_some()) {
            return Err(format!("no run of it has made its {name}, as after an `invoke` or an import"));
        } else if position > 0 && artifact.produced_by() == EXTERNAL && is_published_by_run(artifact, cascade) {
            return Err(format!("a run has published its {name} through a handle, and might do so again"));
        }
    }
    match cascade.runs.iter().find(|run| !run.inputs().iter().all(|input| own.contains(input))) {
        Some(run) => Err(format!("an input of {} is no longer stored", run.agent())),
        None => Ok(()),
    }
}

/// A run of another cascade may have made the first publishes. That run is no part of the rerun.
fn is_published_by_run(publish: &AnyArtifact, cascade: &WholeCascade) -> bool {
    let handle_loop = &publish.header().lineage.extras.handle_loop;
    handle_loop.is_some() && *handle_loop != cascade.artifacts[0].header().lineage.extras.handle_loop
}
