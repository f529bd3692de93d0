//! Lists the questions that wait for people, and takes their answers.

use axum::http::StatusCode;
use axum::{Extension, Json};
use flock_core::Error;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Reply;
use super::publishing::check_room;
use crate::Identity;
use crate::extract::{Body, Caller, Params, Segment};
use crate::python::boolean;
use crate::refusal::Refusal;
use crate::wire::artifact::Envelope;
use crate::wire::filter::{cascade_named, page_size};
use crate::wire::inbox::Question;
use crate::wire::preview::{Detail, PreviewParams};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct InboxParams {
    correlation_id: Option<String>,
    /// The `next` of the page before.
    after: Option<i64>,
    /// The default is 50.
    #[schemars(range(min = 1, max = 500))]
    limit: Option<usize>,
    /// Gives previews in place of payloads.
    #[serde(deserialize_with = "boolean::deserialize")]
    preview: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct InboxPage {
    items: Vec<Question>,
    /// The `after` of the next page. Null on the last.
    next: Option<i64>,
}

pub(super) async fn list(caller: Caller, Params(params): Params<InboxParams>) -> Reply<InboxPage> {
    let limit = page_size(params.limit)?;
    let mut inbox = caller.inbox().limit(limit + 1);
    if let Some(cascade) = cascade_named(&params.correlation_id, &caller).await? {
        inbox = inbox.correlation_id(cascade);
    }
    if let Some(position) = params.after {
        inbox = inbox.after(position);
    }
    let mut items = inbox.await?;
    let next = (items.len() > limit).then(|| items[limit - 1].position());
    items.truncate(limit);
    Ok(Json(InboxPage { items: Question::all(&items, Detail::of(params.preview), &caller).await?, next }))
}

pub(super) async fn one(
    caller: Caller,
    Segment(id): Segment,
    Params(params): Params<PreviewParams>,
) -> Reply<Question> {
    let item = caller.question(id.into()).await?;
    Ok(Json(Question::all(&[item], Detail::of(params.preview), &caller).await?.remove(0)))
}

/// The answer to a question.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Answer {
    /// In the question's `answer_schema`. For a tool call, `{"granted": true}` or `{"granted": false, "reason": ".."}`.
    #[schemars(with = "Value")]
    pub(super) payload: Box<RawValue>,
}

pub(super) async fn answer(
    caller: Caller,
    Extension(identity): Extension<Identity>,
    Segment(id): Segment,
    Body(Answer { payload }, _room): Body<Answer>,
) -> Reply<Envelope> {
    check_room(&caller)?;
    let answer = caller.answer(id.into(), payload.get(), identity.name()).await.map_err(|error| match error {
        // The program has changed since it asked, which closes the question.
        Error::Incompatible(why) => Refusal::new(StatusCode::CONFLICT, why),
        error => error.into(),
    })?;
    Ok(Json(Envelope::one(&answer, &caller).await?))
}
