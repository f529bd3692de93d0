//! Reads an agent's `decides`.

use serde_json::Value;

use super::cursor::Cursor;
use super::types::Types;
use crate::spec::{AgentSpec, Amount, EscalationSpec, GateSpec, OutputSpec, Take, Topic, VisibilitySpec};

/// Makes `spec` an agent that decides. `decides` is a question, a list of them, or a table.
pub(super) fn read(decides: &Cursor<'_>, types: &Types, spec: &mut AgentSpec<'_>) {
    const KEYS: [&str; 3] = ["questions", "threshold", "escalate"];
    let is_table = decides.json.is_object();
    let [questions, threshold, escalate] =
        if is_table { decides.fields(KEYS) } else { KEYS.map(|key| decides.get(key)) };
    let questions = if is_table { questions.items() } else { decides.items() };
    decides.report_if(questions.is_empty(), "it names no question");

    let has_one_subject =
        |gate: &GateSpec| gate.batch.is_none() && gate.slots.first().is_none_or(|slot| slot.take == Take::Count(1));
    decides.report_if(
        spec.schedule.is_some() || !spec.gates.iter().all(has_one_subject),
        "a decision is about one artifact, the first in `consumes`: start that with a single type, and leave out \
         `batch`",
    );

    let mut outputs = Vec::<OutputSpec>::new();
    for question in questions {
        let Some(info) = question.look_up("type", types) else { continue };
        question.report_if(info.question.is_none(), "this is no question: name a registered `Decision<..>`");
        question.report_if(outputs.iter().any(|earlier| earlier.info.is(info)), "this question is listed twice");
        outputs.push(OutputSpec {
            info,
            amount: Amount::One,
            filtered: false,
            visibility: VisibilitySpec::Inherit,
            tags: &[],
            topic: Topic::Fixed(None),
            hand_off: &[],
        });
    }
    spec.outputs = outputs.leak();

    let probability = threshold.read("a number").unwrap_or(0.0);
    threshold.report_if(!(0.0..=1.0).contains(&probability), "it must be from 0 to 1");
    spec.threshold = Some(probability);
    spec.escalation = match escalate.json {
        Value::Null | Value::Bool(false) => None,
        Value::Bool(true) => Some(EscalationSpec { model: None }),
        Value::String(_) => Some(EscalationSpec { model: escalate.name() }),
        _ => escalate.fail("expected true, or the name of a model"),
    };
}
