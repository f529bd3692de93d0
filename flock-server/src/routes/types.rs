//! What a client needs before its first publish: the types, and who it is.

use axum::{Extension, Json};
use flock_core::QuestionKind;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use crate::Identity;
use crate::extract::Caller;

#[derive(Serialize, JsonSchema)]
pub(super) struct Types {
    /// The name of the workflow, unless the flock was composed at run time.
    workflow: Option<&'static str>,
    types: Vec<Type>,
}

#[derive(Serialize, JsonSchema)]
struct Type {
    name: &'static str,
    /// JSON Schema, draft 2020-12.
    schema: Value,
    /// Whether it can be published.
    is_input: bool,
    /// Whether it is among the workflow's `outputs(..)`.
    is_output: bool,
    /// For a decision: `choice`, `yes_no`, `scale` or `checklist`.
    decision: Option<&'static str>,
}

pub(super) async fn list(caller: Caller) -> Json<Types> {
    let outputs = caller.workflow().map_or(&[][..], |workflow| workflow.outputs);
    let types = caller.types().into_iter().map(|info| Type {
        name: info.name(),
        schema: info.schema(),
        is_input: caller.is_input(info),
        is_output: outputs.iter().any(|output| output.name() == info.name()),
        decision: info.question().map(|question| match question.kind() {
            QuestionKind::YesNo => "yes_no",
            QuestionKind::Scale => "scale",
            QuestionKind::Checklist => "checklist",
            _ => "choice",
        }),
    });
    Json(Types { workflow: caller.workflow().map(|workflow| workflow.name), types: types.collect() })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Me {
    /// Null for an anonymous caller.
    name: Option<String>,
    labels: Vec<String>,
    tenant: Option<String>,
    is_operator: bool,
}

pub(super) async fn me(Extension(caller): Extension<Identity>) -> Json<Me> {
    let (name, tenant) = (caller.name().map(str::to_owned), caller.tenant().map(str::to_owned));
    Json(Me { name, labels: caller.labels().to_vec(), tenant, is_operator: caller.is_operator() })
}
