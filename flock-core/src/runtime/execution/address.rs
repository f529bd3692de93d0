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

/// What differs between the outputs of one clause.
#[derive(Default)]
pub(super) struct Address {
    pub(super) id: Option<ArtifactId>,
    pub(super) topic: Option<String>,
    pub(super) handed: Option<HandOffChoice>,
}

impl Executor<'_> {
    pub(crate) async fn address(self, ctx: &Ctx, mut outputs: Outputs) -> Result<Outputs, Fault> {
        let (agent, failed) = (&ctx.run.agent, |error| Fault::of_error(FailureKind::Error, error));
        if agent.behavior.picker.is_some() || !agent.behavior.topics.is_empty() {
            let ctx = ctx.with_writes(outputs.take_writes());
            let addressed = catching_panics(try_join_all(outputs.each().map(|output| address_one(&ctx, output)))).await;
            outputs = outputs.with_writes(ctx.close_writes());
            addressed?;
        }
        if agent.declared.threshold.is_some() && !ctx.run.is_invoked() {
            let subject = &ctx.run.inputs[0];
            let turn = self.matcher.lock_subject(subject).await.map_err(|error| failed(error.into()))?;
            outputs.each().for_each(|it| {
                it.address.get_or_insert_default().id = turn.decisions.id_of_first_answer(it.value.info.name)
            });
            outputs.keep_turn(turn);
        }
        Ok(outputs)
    }
}

async fn address_one(ctx: &Ctx, Output { position, value, address, .. }: &mut Output) -> Result<(), Fault> {
    let (agent, address) = (&ctx.run.agent, address.get_or_insert_default());
    if let Some((_, topic)) = agent.behavior.topics.iter().find(|(output, _)| output == position) {
        let topic = address.topic.insert(topic(&*value.payload));
        check_text("a topic", topic).map_err(|error| Fault::of_error(FailureKind::InvalidOutput, error.into()))?;
    }
    let targets = agent.declared.outputs[*position].hand_off;
    let picked = match agent.behavior.picker.as_ref().filter(|_| !targets.is_empty()) {
        None => return Ok(()),
        Some(Picker::Function(pick)) => pick(&*value.payload, ctx).await,
        Some(Picker::Model) => ask_model(ctx, value, targets).await,
    };
    let to = picked.map_err(|error| Fault::of_error(FailureKind::Error, error))?;
    if let Some(stranger) = to.as_deref().filter(|name| !targets.contains(name)) {
        let message = format!("its hand-off chose {stranger:?}, which is not in `to({})`", targets.join(", "));
        return Err(Fault::new(FailureKind::InvalidOutput, message));
    }
    address.handed = Some(HandOffChoice { to });
    Ok(())
}

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
struct HandOff {
    agent: Option<String>,
}

impl FlockType for HandOff {
    const NAME: &'static str = "HandOff";
    const INFO: &'static TypeInfo = &TypeInfo::new::<Self>(Self::NAME, "flock::HandOff");
}

async fn ask_model(ctx: &Ctx, output: &Value, targets: &[&str]) -> Result<Option<String>, BoxError> {
    let (agent, name) = (&ctx.run.agent, output.info.name);
    let mut task = format!("Choose the one agent that should get this {name} next, or null if none of them should.");
    for target in targets {
        let description = ctx.services.agent(target).map_or("", |target| target.declared.doc);
        task.extend(["\n- ", target, if description.is_empty() { "" } else { ": " }, &description.replace('\n', " ")]);
    }
    let choice = json!({ "anyOf": [{ "type": "string", "enum": targets }, { "type": "null" }] });
    let schema =
        json!({ "title": HandOff::NAME, "type": "object", "properties": { "agent": choice }, "required": ["agent"] });
    let engine = agent.chooser.as_deref().ok_or_else(|| agent.lacks_engine())?;
    Ok(ctx.ask::<HandOff>(engine, agent.contract.aside::<HandOff>(task, schema), vec![output.clone()]).await?.agent)
}
