//! The query parameters that select artifacts.

use std::future::ready;
use std::time::{Duration, SystemTime};

use flock_core::store::Query;
use flock_core::unstable::Access;
use flock_core::{AnyArtifact, CorrelationId, Result};
use futures_util::{Stream, TryStreamExt};

use super::preview::Detail;
use crate::python::time::parse_moment;
use crate::python::type_names;
use crate::python::visibility::VisibilityKind;
use crate::refusal::Refusal;

pub(crate) const MAX_PAGE: usize = 500;
const MAX_VALUES: usize = 256;

/// Declares parameters that begin with those of a [`Filter`]. `#[serde(flatten)]` cannot read a repeated name.
macro_rules! with_filter {
    ($visibility:vis struct $name:ident { $($fields:tt)* }) => {
        #[derive(Default, serde::Deserialize, schemars::JsonSchema)]
        #[serde(default, deny_unknown_fields)]
        $visibility struct $name {
            /// Any of these types.
            r#type: Vec<String>,
            /// Any of these agents, or `external`.
            produced_by: Vec<String>,
            /// Any of these kinds.
            visibility: Vec<$crate::python::visibility::VisibilityKind>,
            /// All of these tags.
            tag: Vec<String>,
            correlation_id: Option<String>,
            /// From this ISO 8601 time on. One without an offset is in UTC.
            from: Option<String>,
            /// Up to and including this time.
            to: Option<String>,
            /// Also the artifacts of inner workflows. With `correlation_id`, those of that cascade's calls.
            #[serde(deserialize_with = "crate::python::boolean::deserialize")]
            with_inner: bool,
            $($fields)*
        }

        impl $name {
            pub(crate) async fn filter(
                &self,
                caller: &flock_core::unstable::Access,
            ) -> Result<$crate::wire::filter::Filter<'_>, $crate::refusal::Refusal> {
                let (since, until) = $crate::wire::filter::period(&self.from, &self.to)?;
                let (types, producers, kinds, tags) = (&self.r#type, &self.produced_by, &self.visibility, &self.tag);
                let correlation_id = $crate::wire::filter::cascade_named(&self.correlation_id, caller).await?;
                let with_inner = self.with_inner;
                $crate::wire::filter::Filter { types, producers, kinds, tags, correlation_id, since, until, with_inner }
                    .checked()
            }
        }
    };
}
pub(crate) use with_filter;

with_filter! {
    pub(crate) struct FilterParams {}
}

pub(crate) struct Filter<'a> {
    pub(crate) types: &'a [String],
    pub(crate) producers: &'a [String],
    pub(crate) kinds: &'a [VisibilityKind],
    pub(crate) tags: &'a [String],
    pub(crate) correlation_id: Option<CorrelationId>,
    pub(crate) since: Option<SystemTime>,
    pub(crate) until: Option<SystemTime>,
    pub(crate) with_inner: bool,
}

impl<'a> Filter<'a> {
    pub(crate) fn checked(self) -> Result<Self, Refusal> {
        if self.types.len() + self.producers.len() + self.kinds.len() + self.tags.len() > MAX_VALUES {
            return Err(Refusal::malformed(["query"], format!("the filters may have {MAX_VALUES} values")));
        }
        Ok(self)
    }

    /// What passes, in the order and from the cursor of `query`. Unless it is read whole, it may lack its values.
    pub(crate) fn select(
        &self,
        mut query: Query,
        detail: Detail,
        caller: &Access,
    ) -> impl Stream<Item = Result<AnyArtifact>> + use<'a> {
        query = self.types.iter().fold(query, |query, name| with_type(query, name, caller));
        query = self.producers.iter().fold(query, Query::produced_by);
        // A store finds the artifacts of one cascade, and each call is another.
        let around = self.correlation_id.clone().filter(|_| self.with_inner);
        query = match self.with_inner {
            true => query.with_inner(),
            false => self.correlation_id.iter().fold(query, Query::correlation_id),
        };
        query = self.since.into_iter().fold(query, Query::since);
        query = self.until.into_iter().fold(query, Query::until);
        let Self { kinds, tags, .. } = *self;
        let found = if detail == Detail::Whole { caller.stream(query) } else { caller.stream_headers(query) };
        found.try_filter(move |artifact| {
            let is_of_kind = kinds.is_empty() || kinds.contains(&VisibilityKind::of(artifact.visibility()));
            let is_within = around.as_ref().is_none_or(|cascade| Access::is_within(artifact, cascade));
            ready(is_of_kind && is_within && tags.iter().all(|tag| artifact.tags().contains(tag)))
        })
    }
}

pub(crate) async fn cascade_named(name: &Option<String>, caller: &Access) -> Result<Option<CorrelationId>> {
    match name {
        Some(name) => caller.cascade_named(name).await.map(Some),
        None => Ok(None),
    }
}

/// The name also counts as it stands, since a store may hold types that this flock does not know.
pub(crate) fn with_type(query: Query, name: &str, caller: &Access) -> Query {
    let known = type_names::find(name, caller).map(|info| info.name()).filter(|known| *known != name);
    known.into_iter().fold(query.type_name(name), Query::type_name)
}

/// The start, and the first moment after the end.
pub(crate) fn period(
    from: &Option<String>,
    to: &Option<String>,
) -> Result<(Option<SystemTime>, Option<SystemTime>), Refusal> {
    let read = |name: &str, text: &Option<String>| {
        let refuse =
            |error| Refusal::bad_request(format!("`{name}` is no ISO 8601 time (write `+` as `%2B`): {error}"));
        text.as_deref().map(parse_moment).transpose().map_err(refuse)
    };
    Ok((read("from", from)?, read("to", to)?.map(|end| end + Duration::from_micros(1))))
}

pub(crate) fn page_size(limit: Option<usize>) -> Result<usize, Refusal> {
    let limit = Some(limit.unwrap_or(50)).filter(|limit| (1..=MAX_PAGE).contains(limit));
    limit.ok_or_else(|| Refusal::malformed(["query", "limit"], format!("it must be from 1 to {MAX_PAGE}")))
}
