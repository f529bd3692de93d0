//! Finds out where the outputs of an attempt go: their topics, their hand-off, and the subject that they decide.

use futures_util::future::try_join_all;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Executor;
use super::candidate::catching_panics;
use super::outputs::{Output, Outputs};
use crate::agent::hand_off::Picker;
use crate::data::artifact::HandOffChoice;
use crate::data::report::Fault;
use crate::data::text_limit::check_text;
use crate::data::types::{TypeInfo, Value};
use crate::{ArtifactId, BoxError, Ctx, FailureKind, FlockType};

/// The parts of an artifact that depend on the single output, and not just on its entry in `publishes`.
#[derive(Default)]
pub(super) struct Address {
    /// The first answer to a question has an id that follows from its subject. Other outputs get a new one.
    pub(super) id: Option<ArtifactId>,
    pub(super) topic: Option<String>,
    pub(super) hand_off: Option<HandOffChoice>,
}

impl Executor<'_> {
    /// Readies outputs for their commit, and fills in the address of each. A deciding run also locks its subject here.
    pub(crate) async fn address(self, ctx: &Ctx, mut outputs: Outputs) -> Result<Outputs, Fault> {
        outputs.check_storable(ctx)?;
        let agent = &ctx.run.agent;
        if agent.behavior.picker.is_some() || !agent.behavior.topics.is_empty() {
            // A hand-off's picker belongs to the first agent, and may add to the attempt's writes.
            let ctx = Ctx { is_backup: false, ..ctx.with_writes(outputs.take_writes()) };
            let calls = outputs.list.iter_mut().map(|output| set_topic_and_hand_off(&ctx, output));
            let addressed = catching_panics(try_join_all(calls)).await;
            outputs = outputs.with_writes(ctx.close_writes());
            addressed?;
        }
        let decides = agent.declared.threshold.is_some();
        if decides && !ctx.run.is_invoked() {
            let subject = &ctx.run.inputs[0];
            let lock = self.matcher.lock_subject(subject).await;
            let lock = lock.map_err(|error| Fault::of_error(FailureKind::Error, error.into()))?;
            for answer in &mut outputs.list {
                answer.address.get_or_insert_default().id = lock.decisions.id_of_first_answer(answer.value.info.name);
            }
            outputs.keep_subject_lock(lock);
        }
        Ok(outputs)
    }
}

pub(super) async fn set_topic_and_hand_off(ctx: &Ctx, output: &mut Output) -> Result<(), Fault> {
    let Output { position, value, address, .. } = output;
    let agent = &ctx.run.agent;
    let address = address.get_or_insert_default();
    if let Some((_, topic_of)) = agent.behavior.topics.iter().find(|(output, _)| output == position) {
        let topic = address.topic.insert(topic_of(&*value.payload));
        check_text("a topic", topic).map_err(|error| Fault::of_error(FailureKind::InvalidOutput, error.into()))?;
    }
    let targets = agent.declared.outputs[*position].hand_off;
    if targets.is_empty() {
        return Ok(());
    }
    let picked = match &agent.behavior.picker {
        None => return Ok(()),
        Some(Picker::Function(pick)) => pick(&*value.payload, ctx).await,
        Some(Picker::Model) => ask_model_for_target(ctx, value, targets).await,
    };
    let to = picked.map_err(|error| Fault::of_error(FailureKind::Error, error))?;
    if let Some(unlisted) = to.as_deref().filter(|name| !targets.contains(name)) {
        let message = format!("its hand-off chose {unlisted:?}, which is not in `to({})`", targets.join(", "));
        return Err(Fault::new(FailureKind::InvalidOutput, message));
    }
    address.hand_off = Some(HandOffChoice { to });
    Ok(())
}

// The reply of a model that picks a hand-off's target. A doc comment here would become part of its schema.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct HandOff {
    agent: Option<String>,
}

impl FlockType for HandOff {
    const NAME: &'static str = "HandOff";
    const INFO: &'static TypeInfo = &TypeInfo::new::<Self>(Self::NAME, "flock::HandOff");
}

async fn ask_model_for_target(ctx: &Ctx, output: &Value, targets: &[&str]) -> Result<Option<String>, BoxError> {
    let agent = &ctx.run.agent;
    let name = output.info.name;
    let mut task = format!("Choose the one agent that should get this {name} next, or null if none of them should.");
    for target in targets {
        let description = ctx.services.agent(&agent.full_name_of(target)).map_or("", |target| target.declared.doc);
        let separator = if description.is_empty() { "" } else { ": " };
        task.extend(["\n- ", target, separator, &description.replace('\n', " ")]);
    }
    let choice = json!({ "anyOf": [{ "type": "string", "enum": targets }, { "type": "null" }] });
    let schema =
        json!({ "title": HandOff::NAME, "type": "object", "properties": { "agent": choice }, "required": ["agent"] });
    let engine = agent.hand_off_engine.as_deref().ok_or_else(|| agent.missing_engine_message())?;
    let contract = agent.contract.for_internal_question::<HandOff>(task, schema);
    let reply = ctx.ask_engine::<HandOff>(engine, contract, vec![output.clone()]).await?;
    Ok(reply.agent)
}
