//! Counts artifacts.

use std::collections::{BTreeMap, HashSet};
use std::future::ready;
use std::time::SystemTime;

use axum::Json;
use flock_core::AnyArtifact;
use flock_core::store::{Query, RunQuery, RunRecord};
use flock_core::unstable::Access;
use futures_util::TryStreamExt;
use schemars::JsonSchema;
use serde::Serialize;

use super::Reply;
use crate::extract::{Caller, Params, Segment};
use crate::python::partition;
use crate::python::summary::window_span_label;
use crate::python::time::Moment;
use crate::python::visibility::VisibilityKind;
use crate::wire::filter::FilterParams;
use crate::wire::preview::Detail;

#[derive(Serialize, JsonSchema)]
pub(super) struct ArtifactSummary {
    summary: Breakdown,
}

#[derive(Default, Serialize, JsonSchema)]
struct Breakdown {
    #[serde(flatten)]
    count: Count,
    by_producer: BTreeMap<String, usize>,
    #[schemars(with = "BTreeMap<String, usize>")]
    by_visibility: BTreeMap<VisibilityKind, usize>,
    tag_counts: BTreeMap<String, usize>,
    earliest_created_at: Option<Moment>,
    latest_created_at: Option<Moment>,
    /// Whether neither `from` nor `to` was given.
    is_full_window: bool,
    /// The time from the earliest to the latest, such as `5 minutes`, or `empty`.
    window_span_label: String,
}

#[derive(Default, Serialize, JsonSchema)]
struct Count {
    total: usize,
    by_type: BTreeMap<String, usize>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct AgentSummary {
    agent_id: String,
    summary: History,
}

#[derive(Default, Serialize, JsonSchema)]
struct History {
    produced: Count,
    /// The inputs of its runs that succeeded.
    consumed: Count,
}

fn count(counts: &mut BTreeMap<String, usize>, key: &str) {
    *counts.entry(key.to_owned()).or_default() += 1;
}

impl Count {
    fn add(&mut self, artifact: &AnyArtifact) {
        self.total += 1;
        count(&mut self.by_type, artifact.type_name());
    }
}

pub(super) async fn of_artifacts(caller: Caller, Params(params): Params<FilterParams>) -> Reply<ArtifactSummary> {
    let (filter, mut summary, mut period) =
        (params.filter(&caller).await?, Breakdown::default(), None::<(SystemTime, SystemTime)>);
    let add = |artifact: AnyArtifact| {
        summary.count.add(&artifact);
        count(&mut summary.by_producer, artifact.produced_by());
        *summary.by_visibility.entry(VisibilityKind::of(artifact.visibility())).or_default() += 1;
        let tags = artifact.tags().iter().filter(|tag| !partition::is_tag(tag));
        tags.for_each(|tag| count(&mut summary.tag_counts, tag));
        let at = artifact.created_at();
        period = Some(period.map_or((at, at), |(first, last)| (first.min(at), last.max(at))));
        ready(Ok(()))
    };
    filter.select(Query::new(), Detail::Preview, &caller).try_for_each(add).await?;
    let span = period.map(|(first, last)| last.duration_since(first).unwrap_or_default());
    summary.window_span_label = window_span_label(span);
    (summary.earliest_created_at, summary.latest_created_at) = period.map(|it| (Moment(it.0), Moment(it.1))).unzip();
    summary.is_full_window = filter.since.is_none() && filter.until.is_none();
    Ok(Json(ArtifactSummary { summary }))
}

/// A store may hold the history of agents that this flock does not have, so no name is unknown.
pub(super) async fn of_agent(
    caller: Caller,
    Segment(agent_id): Segment,
    Params(params): Params<FilterParams>,
) -> Reply<AgentSummary> {
    let (mut filter, mut summary) = (params.filter(&caller).await?, History::default());
    filter.with_inner |= caller.caller_of(&agent_id).is_some();
    let runs = caller.runs(RunQuery::new().agent(&agent_id)).await?;
    let consumed: HashSet<_> = runs.iter().filter(|run| run.failure().is_none()).flat_map(RunRecord::inputs).collect();
    let add = |artifact: AnyArtifact| {
        if artifact.produced_by() == agent_id && !Access::is_input_of_call(&artifact) {
            summary.produced.add(&artifact);
        }
        if consumed.contains(artifact.id()) {
            summary.consumed.add(&artifact);
        }
        ready(Ok(()))
    };
    filter.select(Query::new(), Detail::Preview, &caller).try_for_each(add).await?;
    Ok(Json(AgentSummary { agent_id, summary }))
}
