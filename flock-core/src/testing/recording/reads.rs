//! What an engine or a tool has read from the flock, in a form that lets a replay read it again.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::digest;
use crate::agent::ctx::observer::Lookup;
use crate::store::Query;
use crate::{AnyArtifact, Ctx, Result, Visibility};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct RecordedRead {
    pub(super) source: Source,
    /// The digest of what was found.
    pub(super) found: String,
    pub(super) by_tool: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Source {
    Context,
    /// The inputs of the run, which are not those of a `Ctx::generate`.
    RunInputs,
    Round,
    State(String),
    Ancestor(String),
    Query(RecordedQuery),
}

/// A query that names no id and no time, and so means the same in another process.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(super) struct RecordedQuery {
    types: Vec<String>,
    producers: Vec<String>,
    tags: Vec<String>,
    in_own_cascade: bool,
    newest_first: bool,
    limit: Option<usize>,
}

/// What a source holds now.
pub(super) struct Found {
    pub(super) digest: String,
    pub(super) visibility: Visibility,
}

impl Source {
    /// `None` if the lookup cannot be repeated.
    pub(super) fn of(lookup: Lookup<'_>, ctx: &Ctx) -> Option<Self> {
        match lookup {
            Lookup::Context => Some(Self::Context),
            Lookup::Ancestor(type_name) => Some(Self::Ancestor(type_name.to_owned())),
            Lookup::Query(query) => RecordedQuery::of(query, ctx).map(Self::Query),
        }
    }

    /// Only a read of the context narrows the run's visibility, since the others may be for a reply that does not fit.
    pub(super) async fn read(&self, ctx: &Ctx) -> Result<Found> {
        let artifacts = match self {
            Self::Context => ctx.context().await?,
            Self::Ancestor(name) => Vec::from_iter(ctx.nearest_visible(|it| it.type_name() == name).await?),
            Self::Query(query) => ctx.query_visible(query.to_query(ctx)).await?,
            Self::RunInputs => return Ok(Found { digest: digest_of_inputs(ctx)?, visibility: Visibility::Public }),
            Self::Round => return Ok(Found { digest: digest_of_round(ctx.round()), visibility: Visibility::Public }),
            Self::State(key) => {
                let (value, visibility) = ctx.visible_state(key).await?.unzip();
                return Ok(Found {
                    digest: digest::of_state(value.as_ref()),
                    visibility: visibility.unwrap_or_default(),
                });
            }
        };
        let visibilities = artifacts.iter().map(AnyArtifact::visibility);
        let visibility = Visibility::inherited_from(visibilities, ctx.services.clock.now());
        Ok(Found { digest: digest::of_artifacts(ctx, &artifacts).await?, visibility })
    }
}

pub(super) fn digest_of_inputs(ctx: &Ctx) -> Result<String> {
    let inputs = ctx.inputs().iter().map(|input| Ok(json!([input.type_name(), input.to_json()?])));
    Ok(digest::of_json(inputs.collect::<Result<_>>()?))
}

pub(super) fn digest_of_round(round: u32) -> String {
    digest::of_json(round.into())
}

/// Completes "this request differs in ..".
impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Context => f.write_str("its context"),
            Self::RunInputs => f.write_str("the inputs of its run, which a tool may read"),
            Self::Round => f.write_str("the round of its loop"),
            Self::State(key) => write!(f, "the state {key:?} that was read for it"),
            Self::Ancestor(type_name) => write!(f, "the ancestor `{type_name}` that was read for it"),
            Self::Query(_) => f.write_str("what a `ctx.query(..)` found for it"),
        }
    }
}

impl RecordedQuery {
    fn of(query: &Query, ctx: &Ctx) -> Option<Self> {
        let is_repeatable = query.ids.is_none()
            && query.after.is_none()
            && !query.with_inner
            && query.since.or(query.until).is_none()
            && query.visibilities.is_empty()
            && query.correlation_id.as_ref().is_none_or(|id| id == ctx.correlation_id());
        is_repeatable.then(|| Self {
            types: query.types.clone(),
            producers: query.producers.clone(),
            tags: query.tags.clone(),
            in_own_cascade: query.correlation_id.is_some(),
            newest_first: query.newest_first,
            limit: query.limit,
        })
    }

    fn to_query(&self, ctx: &Ctx) -> Query {
        let Self { types, producers, tags, in_own_cascade, newest_first, limit } = self.clone();
        let producers = producers.iter().map(|name| ctx.run.agent.full_name_of(name)).collect();
        let correlation_id = in_own_cascade.then(|| ctx.correlation_id().clone());
        Query { types, producers, tags, correlation_id, newest_first, limit, ..Query::new() }
    }
}
