//! Sorts the subjects of a deciding agent by the option that each has got.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use flock_core::store::Query;
use flock_core::unstable::Access;
use flock_core::unstable::spec::TypeInfo;
use flock_core::{AnyArtifact, Error, Result};
use futures_util::TryStreamExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Reply;
use crate::extract::{Caller, Params, Segment};
use crate::previews::Previews;
use crate::server::Shared;
use crate::wire::artifact::Envelope;
use crate::wire::filter::page_size;
use crate::wire::preview::Detail;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LaneParams {
    /// How many subjects a lane lists. The default is 50.
    #[schemars(range(min = 1, max = 500))]
    limit: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Lanes {
    /// One for each question that the agent decides.
    questions: Vec<DecidedQuestion>,
}

#[derive(Serialize, JsonSchema)]
struct DecidedQuestion {
    r#type: &'static str,
    /// One for each option, and a last one for what is unsure.
    lanes: Vec<Lane>,
}

#[derive(Serialize, JsonSchema)]
struct Lane {
    /// Null for what is unsure.
    option: Option<&'static str>,
    total: usize,
    /// Newest first.
    items: Vec<DecidedSubject>,
}

#[derive(Serialize, JsonSchema)]
struct DecidedSubject {
    /// The agent's, or that of a person who has replaced it.
    decision: Envelope,
    /// As a preview. Null if it is gone, or hidden from the caller.
    subject: Option<Envelope>,
}

pub(super) async fn list(
    caller: Caller,
    State(shared): State<Arc<Shared>>,
    Segment(name): Segment,
    Params(params): Params<LaneParams>,
) -> Reply<Lanes> {
    let limit = page_size(params.limit)?;
    let agent = caller.agents().find(|agent| agent.name == name).ok_or_else(|| Error::UnknownAgent(name.clone()))?;
    let mut questions = Vec::new();
    for info in agent.outputs.iter().map(|output| output.info).filter(|info| info.question().is_some()) {
        questions.push(DecidedQuestion {
            r#type: info.name(),
            lanes: lanes_of(&name, info, limit, &shared.previews, &caller).await?,
        });
    }
    Ok(Json(Lanes { questions }))
}

async fn lanes_of(
    agent: &str,
    info: &'static TypeInfo,
    limit: usize,
    previews: &Previews,
    caller: &Access,
) -> Result<Vec<Lane>> {
    let options = Access::choices_of(info).into_iter().map(Some).chain([None]);
    let mut lanes = Vec::from_iter(options.map(|option| Lane { option, total: 0, items: Vec::new() }));
    let query = Query::new().type_name(info.name()).produced_by(agent).produced_by("external");
    let mut decisions = pin!(caller.stream(query.with_inner().newest_first()));
    // A person's decision is a child of the one that it replaces, and so comes before that here.
    let mut by_people = HashMap::new();
    let mut listed = Vec::new();
    while let Some(decision) = decisions.try_next().await? {
        let Some(parent) = decision.parents().first().cloned() else { continue };
        if decision.produced_by() != agent {
            by_people.insert(parent, decision);
            continue;
        }
        let decision = by_people.remove(decision.id()).unwrap_or(decision);
        // A stored decision may have an option that the question has lost since.
        let choice = decision.to_json().unwrap_or_default()["choice"].take();
        let Some(lane) = lanes.iter().position(|lane| lane.option == choice.as_str()) else { continue };
        lanes[lane].total += 1;
        if lanes[lane].total <= limit {
            listed.push((lane, decision, parent));
        }
    }

    let subjects = caller.headers(Query::new().ids(listed.iter().map(|(_, _, subject)| subject))).await?;
    let previews = Envelope::previews(&subjects, previews, caller).await?;
    let previews: HashMap<_, _> = subjects.iter().map(AnyArtifact::id).zip(previews).collect();
    let decisions = Vec::from_iter(listed.iter().map(|(_, decision, _)| decision.clone()));
    for ((lane, _, subject), decision) in listed.iter().zip(Envelope::all(&decisions, Detail::Whole, caller).await?) {
        lanes[*lane].items.push(DecidedSubject { decision, subject: previews.get(subject).cloned() });
    }
    Ok(lanes)
}
