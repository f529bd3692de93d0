//! Calls an inner workflow once in a run: has the run wait for it, and finds it in the journal afterwards.

use std::sync::Arc;

use foldhash::HashMap;

use super::keys::NumberedKey;
use super::suspension::Wait;
use super::{JournalState, canonical_json};
use crate::agent::inner_workflow::InnerWorkflow;
use crate::base::clock::Time;
use crate::data::artifact::{Header, Metadata};
use crate::data::types::Value;
use crate::spec::{VisibilitySpec, WorkflowSpec};
use crate::store::durable::journal::{EntryKey, JournalEntry};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Ctx, Error, Result, Visibility, permanent};

/// How many calls one run may make. docs/composition.md states it.
const MAX_CALLS: usize = 1_000;
/// How often a run may pass by all the calls that it has stopped for, as it does once after a change of its program.
const MAX_PASSED_STOPS: usize = 2;

/// A call that a run is about to begin.
pub(crate) struct NewCall {
    pub(super) key: EntryKey,
    workflow: Arc<InnerWorkflow>,
    inputs: Vec<Value>,
}

impl Ctx {
    /// Gives the outputs of `workflow` for these inputs. Until it has them, the run is suspended.
    pub(crate) async fn call_workflow(
        &self,
        workflow: &'static WorkflowSpec,
        inputs: Vec<Value>,
    ) -> Result<Vec<AnyArtifact>> {
        let workflow = self.inner_workflow(workflow).map_err(|error| Error::Other(permanent(error)))?;
        let mut parts = vec!["call".to_owned(), workflow.spec.name.to_owned()];
        for input in &inputs {
            self.services.validate(input.info, &*input.payload)?;
            parts.extend([input.info.name.to_owned(), canonical_json::of_value(input)?]);
        }
        let NumberedKey { key, .. } = self.next_key(&Vec::from_iter(parts.iter().map(String::as_str)));
        self.act_on_answers();
        self.journal().state().used_keys.calls.insert(key);

        let wait = match self.journal().get(key).as_deref() {
            Some(JournalEntry::Called { cascade, .. }) => {
                if let Some(entry) = self.journal().get(EntryKey::of_return(cascade)) {
                    return self.take_return(key, &workflow, cascade, &entry).await;
                }
                Wait::OpenCall(cascade.clone())
            }
            _ if self.run.is_invoked() => return self.call_in_place(NewCall { key, workflow, inputs }).await,
            _ => Wait::NewCall(NewCall { key, workflow, inputs }),
        };
        self.check_can_wait().map_err(|error| Error::Other(permanent(error)))?;
        Err(self.wait(wait).await)
    }

    fn inner_workflow(&self, spec: &WorkflowSpec) -> Result<Arc<InnerWorkflow>> {
        let behavior = &self.acting().behavior;
        let (agent, name) = (self.agent(), spec.name);
        if let Some(workflow) = behavior.inner_workflows.iter().find(|workflow| workflow.spec.name == name) {
            return Ok(workflow.clone());
        }
        Err(Error::Misconfigured(if behavior.callees.iter().any(|callee| callee.workflow.name == name) {
            format!("{agent} calls the workflow {name}, and so must be in the flock: add it with `.agent(..)`")
        } else {
            format!("{agent} calls the workflow {name}: add `calls({name})`")
        }))
    }

    async fn take_return(
        &self,
        key: EntryKey,
        workflow: &InnerWorkflow,
        cascade: &CorrelationId,
        entry: &JournalEntry,
    ) -> Result<Vec<AnyArtifact>> {
        let JournalEntry::Returned { position, outputs: cached } = entry else {
            return Err(Error::Incompatible(format!("the journal has no return of {}", workflow.spec.name)));
        };
        // Read before its turn, so that the store's pace cannot change the order in which the run gets its results.
        let result = match cached.get() {
            Some(outputs) => Ok(Ok(outputs.clone())),
            None => self.journal().activity.in_flight(self.read_result(workflow, cascade)).await,
        };
        self.take_in_order(&cascade.awaited_id(), *position).await;
        match result? {
            Ok(outputs) => self.accept_outputs(workflow, cached.get_or_init(|| outputs).clone()),
            Err(failed) => {
                let error = self.error_of_call(workflow, failed);
                self.note_failed_call(key, &error);
                Err(error)
            }
        }
    }

    /// An invoked run is not on the board and holds no slot, so it waits where it is.
    async fn call_in_place(&self, call: NewCall) -> Result<Vec<AnyArtifact>> {
        let (key, workflow) = (call.key, call.workflow.clone());
        let now = self.services.clock.now();
        let cascade = CorrelationId::generate_for_call(now);
        let inputs = self.inputs_of_call(call, &cascade, now);
        self.services.journals.run_call(&cascade, inputs).await?;
        let returned = Arc::new(JournalEntry::returned(self.services.clock.now()));
        let called = Arc::new(JournalEntry::Called { cascade: cascade.clone(), stop: 0, by_fallback: false });
        self.commit_entries(vec![(key, Some(called)), (EntryKey::of_return(&cascade), Some(returned.clone()))]).await;
        self.take_return(key, &workflow, &cascade, &returned).await
    }

    /// They descend from the run's inputs, and may quote all that the run has read.
    pub(super) fn inputs_of_call(&self, call: NewCall, cascade: &CorrelationId, now: Time) -> Vec<AnyArtifact> {
        let NewCall { workflow, inputs, .. } = call;
        let origin = Arc::new(self.run.origin());
        let caller = self.run.output_lineage(now);
        let lineage = caller.of_call(cascade.clone(), workflow.id, origin.run_id(), self.handles_error());
        let inherited = self.run.visibility(now);
        let to_artifact = |(order, value): (u64, Value)| {
            let id = ArtifactId::generate(now);
            // To the inner workflow's gates, each is a publish.
            let mut lineage = lineage.clone();
            self.services.plan.add_publish_branch(&mut lineage, value.info.name_hash, id.fingerprint(), order);
            let declared = workflow.spec.input_visibility(value.info).unwrap_or(VisibilitySpec::Public);
            let parts = vec![workflow.visibility(declared), Visibility::Inherit];
            let visibility = Visibility::All(parts).resolve(now, &inherited);
            let span_context = self.run.span_context().map(Arc::new);
            let metadata = Metadata { visibility, span_context, ..Metadata::default() }.into_shared();
            let (info, origin) = (value.info, Some(origin.clone()));
            value.into_artifact(Header { info, id, created_at: now, lineage: Arc::new(lineage), origin, metadata })
        };
        (1..).zip(inputs).map(to_artifact).collect()
    }

    /// Fails unless the run may begin the new calls among `waits`.
    pub(crate) fn check_new_calls(&self, waits: &[Wait]) -> Result<()> {
        let new_calls = waits.iter().filter(|wait| matches!(wait, Wait::NewCall(_))).count();
        if new_calls == 0 {
            return Ok(());
        }
        let state = self.journal().state();
        let agent = self.agent();
        if state.calls().count() + new_calls > MAX_CALLS {
            return Err(Error::Refused(format!(
                "{agent} calls workflows more than {MAX_CALLS} times in one run: fan the work out to runs of their own"
            )));
        }
        if state.passed_stops(self.is_backup) > MAX_PASSED_STOPS {
            return Err(Error::Refused(format!(
                "{agent} gives a workflow another input each time that it executes, and so would never get a result: \
                 make what changes, such as a time or a random id, in a `ctx.step(..)`"
            )));
        }
        Ok(())
    }
}

impl JournalState {
    /// Each with the key of its entry, and the stop at which it began.
    pub(super) fn calls(&self) -> impl Iterator<Item = (EntryKey, &CorrelationId, usize)> {
        self.entries.iter().filter_map(|(key, entry)| match &**entry {
            JournalEntry::Called { cascade, stop, .. } => Some((*key, cascade, *stop)),
            _ => None,
        })
    }

    /// At how many of its stops the run has begun only calls that it has neither used nor asked for again.
    fn passed_stops(&self, is_backup: bool) -> usize {
        let mut is_of_use = HashMap::<usize, bool>::default();
        // A fallback passes by all that its first agent has called.
        let is_own = |key: &EntryKey| matches!(*self.entries[key], JournalEntry::Called { by_fallback, .. } if by_fallback == is_backup);
        for (key, cascade, stop) in self.calls().filter(|(key, ..)| is_own(key)) {
            *is_of_use.entry(stop).or_default() |=
                self.used_keys.calls.contains(&key) || self.has_taken(&cascade.awaited_id());
        }
        is_of_use.values().filter(|is_of_use| !**is_of_use).count()
    }
}
