//! `decides(.., escalate)`: asks a stronger model the questions that the first answer has left unsure.

use super::outputs::Outputs;
use crate::agent::registered::Escalation;
use crate::data::report::Fault;
use crate::{Ctx, FailureKind};

/// Replaces each unsure answer in `outputs`. If there is none, nobody is asked.
pub(super) async fn escalate(ctx: &Ctx, escalation: &Escalation, outputs: &mut Outputs) -> Result<(), Fault> {
    let mut unsure = Vec::from_iter(outputs.list.iter_mut().filter(|output| output.value.is_unsure_decision()));
    if unsure.is_empty() {
        return Ok(());
    }
    let contract = escalation.contract.with_only(unsure.iter().map(|output| output.position));
    let model = contract.model().map(str::to_owned).or_else(|| escalation.engine.models(&contract).into_iter().next());
    let reply = ctx.request_outputs("escalation", &*escalation.engine, contract).await;
    let mut answers = reply.map_err(|error| Fault::of_error(FailureKind::Error, error))?.values;

    let invalid = |problem| Fault::new(FailureKind::InvalidOutput, format!("the model that it escalates to {problem}"));
    for output in &mut unsure {
        let question = output.value.info;
        let position = answers.iter().position(|answer| answer.info.is(question));
        let position = position.ok_or_else(|| invalid(format!("gave no answer to {}", question.name)))?;
        output.value = answers.swap_remove(position);
        if let Some(answer) = output.value.answer_mut() {
            answer.model = answer.model.take().or_else(|| model.clone());
        }
    }
    if let Some(extra) = answers.first() {
        return Err(invalid(format!("made a {} that it was not asked for", extra.info.name)));
    }
    outputs.validate(ctx.acting())
}
