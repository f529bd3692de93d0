//! Lists the inputs from outside that gates lack, and takes one answer to each.

use axum::{Extension, Json};
use flock_core::unstable::{self, Access};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Reply;
use super::inbox::Answer;
use super::publishing::check_room;
use crate::Identity;
use crate::extract::{Body, Caller, Params, Segment};
use crate::python::boolean;
use crate::python::time::Moment;
use crate::refusal::Refusal;
use crate::wire::artifact::Envelope;
use crate::wire::filter::{cascade_named, page_size};
use crate::wire::preview::{Detail, PreviewParams};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct MissingInputParams {
    correlation_id: Option<String>,
    /// The `next` of the page before, or the `position` of an item.
    after: Option<String>,
    /// The default is 50.
    #[schemars(range(min = 1, max = 500))]
    limit: Option<usize>,
    /// Gives previews in place of payloads.
    #[serde(deserialize_with = "boolean::deserialize")]
    preview: bool,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct MissingInputPage {
    items: Vec<MissingInput>,
    /// The `after` of the next page. Null on the last.
    next: Option<String>,
}

/// An input from outside that one group of inputs waits for.
#[derive(Serialize, JsonSchema)]
pub(super) struct MissingInput {
    /// Its answer will have this id too.
    id: String,
    /// The input that the answer replies to.
    subject: Envelope,
    /// The other inputs that wait with it.
    others: Vec<Envelope>,
    /// The agents whose gates wait.
    agents: Vec<String>,
    correlation_id: String,
    answer_type: &'static str,
    /// The JSON Schema of an answer's payload.
    answer_schema: Value,
    asked_at: Moment,
    /// When a gate goes on without it. Null if they wait for good.
    deadline: Option<Moment>,
    /// Its place in the list.
    position: String,
}

impl MissingInput {
    async fn new(item: unstable::MissingInput, detail: Detail, caller: &Access) -> flock_core::Result<Self> {
        let (micros, id) = item.position();
        let mut others =
            Envelope::all(&[std::slice::from_ref(&item.subject), &item.others].concat(), detail, caller).await?;
        Ok(Self {
            position: format!("{micros}_{id}"),
            id,
            subject: others.remove(0),
            others,
            agents: item.agents,
            correlation_id: caller.cascade_name(item.subject.correlation_id()),
            answer_type: item.info.name(),
            answer_schema: item.info.schema(),
            asked_at: Moment(item.subject.created_at()),
            deadline: item.deadline.map(Moment),
        })
    }
}

fn read_position(text: &str) -> Result<(i64, String), Refusal> {
    let position = text.split_once('_').and_then(|(micros, id)| Some((micros.parse().ok()?, id.to_owned())));
    position.ok_or_else(|| Refusal::malformed(["query", "after"], "it must be the `next` of a page"))
}

pub(super) async fn list(caller: Caller, Params(params): Params<MissingInputParams>) -> Reply<MissingInputPage> {
    let (limit, after) = (page_size(params.limit)?, params.after.as_deref().map(read_position).transpose()?);
    let cascade = cascade_named(&params.correlation_id, &caller).await?;
    let found = caller.missing_inputs(cascade.as_ref(), after, limit + 1).await?;
    let has_more = found.len() > limit;
    let mut items = Vec::new();
    for item in found.into_iter().take(limit) {
        items.push(MissingInput::new(item, Detail::of(params.preview), &caller).await?);
    }
    let next = items.last().filter(|_| has_more).map(|last| last.position.clone());
    Ok(Json(MissingInputPage { items, next }))
}

pub(super) async fn one(
    caller: Caller,
    Segment(id): Segment,
    Params(params): Params<PreviewParams>,
) -> Reply<MissingInput> {
    let detail = Detail::of(params.preview);
    Ok(Json(MissingInput::new(caller.missing_input(id.into()).await?, detail, &caller).await?))
}

pub(super) async fn answer(
    caller: Caller,
    Extension(identity): Extension<Identity>,
    Segment(id): Segment,
    Body(Answer { payload }, _room): Body<Answer>,
) -> Reply<Envelope> {
    check_room(&caller)?;
    let is_authenticated = caller.server_has_authentication;
    let answer = caller.supply_input(id.into(), payload.get(), identity.name(), is_authenticated).await?;
    Ok(Json(Envelope::one(&answer, &caller).await?))
}
