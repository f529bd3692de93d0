//! Says what an id stands for, also in the short form that the dashboard shows.

use axum::Json;
use flock_core::unstable::FoundId;
use schemars::JsonSchema;
use serde::Serialize;

use super::Reply;
use crate::extract::{Caller, Segment};

#[derive(Serialize, JsonSchema)]
pub(super) struct FoundIds {
    /// What has exactly this id. If nothing has, and the text has 8 characters or more, up to 20 whose id ends so.
    items: Vec<FoundId>,
}

pub(super) async fn find(caller: Caller, Segment(text): Segment) -> Reply<FoundIds> {
    Ok(Json(FoundIds { items: caller.find_id(&text).await? }))
}
