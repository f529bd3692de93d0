//! Lets the operator begin the flock's own budget anew.

use axum::Json;
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Serialize;

use super::Reply;
use crate::extract::Caller;
use crate::refusal::Refusal;

#[derive(Serialize, JsonSchema)]
pub(super) struct BudgetReset {
    /// Always `reset`.
    status: &'static str,
}

pub(super) async fn reset(caller: Caller) -> Reply<BudgetReset> {
    if !caller.is_unrestricted() {
        return Err(Refusal::new(StatusCode::FORBIDDEN, "only the operator can reset the flock's budget"));
    }
    caller.flock().reset_budget().await?;
    Ok(Json(BudgetReset { status: "reset" }))
}
