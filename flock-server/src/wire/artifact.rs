//! An artifact with all that is known about it.

use std::collections::HashSet;

use flock_core::store::Query;
use flock_core::unstable::Access;
use flock_core::{AnyArtifact, ArtifactId, Result};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::call::Call;
use super::preview::{Content, Detail, Preview};
use crate::previews::Previews;
use crate::python::constants::ARTIFACT_VERSION;
use crate::python::partition;
use crate::python::time::Moment;
use crate::python::visibility::{Visibility, VisibilityKind};

/// An artifact.
#[derive(Clone, Serialize, JsonSchema)]
#[schemars(rename = "Artifact")]
pub(crate) struct Envelope {
    id: String,
    r#type: String,
    /// Its value, in the schema of its type. It is null if the store holds something that is not JSON, and beside a
    /// `preview` unless it is a decision.
    #[schemars(with = "Value")]
    payload: Box<RawValue>,
    /// Only if it was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    preview: Option<Preview>,
    /// An agent's name, or `external` for a publish.
    produced_by: String,
    visibility: Visibility,
    visibility_kind: VisibilityKind,
    created_at: Moment,
    correlation_id: String,
    partition_key: Option<String>,
    tags: Vec<String>,
    /// Always 1, since artifacts never change.
    version: u32,
    /// The inputs of the run that made it, as far as the caller may see them.
    parents: Vec<String>,
    topic: Option<String>,
    /// The agent that its producer's hand-off chose.
    handed_to: Option<String>,
    /// Who gave it, if it is an answer from the inbox and they have a name.
    answered_by: Option<String>,
    /// In a rerun, the artifact that it is an unchanged copy of.
    #[serde(skip_serializing_if = "Option::is_none")]
    reused_from: Option<String>,
    /// Only in an inner workflow. The artifact is then no result of the flock, whatever its type.
    #[serde(skip_serializing_if = "Option::is_none")]
    inner: Option<Call>,
    /// With `embed_meta`, the agents that have run on it with success.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) consumed_by: Option<Vec<String>>,
    /// With `embed_meta`, those runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) consumptions: Option<Vec<Consumption>>,
}

#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct Consumption {
    pub(crate) artifact_id: String,
    pub(crate) consumer: String,
    pub(crate) run_id: String,
    pub(crate) correlation_id: String,
    pub(crate) consumed_at: Moment,
}

/// Which of some ids a caller may know of.
pub(crate) struct KnownIds(Option<HashSet<ArtifactId>>);

impl KnownIds {
    pub(crate) async fn among(ids: Vec<ArtifactId>, caller: &Access) -> Result<Self> {
        if caller.is_unrestricted() || ids.is_empty() {
            return Ok(Self(None));
        }
        Ok(Self(Some(caller.headers(Query::new().ids(ids)).await?.iter().map(|it| it.id().clone()).collect())))
    }

    pub(crate) async fn of_parents(artifacts: &[AnyArtifact], caller: &Access) -> Result<Self> {
        Self::among(artifacts.iter().flat_map(AnyArtifact::parents).cloned().collect(), caller).await
    }

    pub(crate) fn of(&self, ids: &[ArtifactId]) -> Vec<String> {
        ids.iter()
            .filter(|id| self.0.as_ref().is_none_or(|known| known.contains(id)))
            .map(ToString::to_string)
            .collect()
    }
}

impl Envelope {
    pub(crate) async fn all(artifacts: &[AnyArtifact], detail: Detail, caller: &Access) -> Result<Vec<Self>> {
        let parents = KnownIds::of_parents(artifacts, caller).await?;
        Ok(artifacts.iter().map(|artifact| Self::new(artifact, &parents, detail, caller)).collect())
    }

    pub(crate) async fn one(artifact: &AnyArtifact, caller: &Access) -> Result<Self> {
        Ok(Self::new(artifact, &KnownIds::among(artifact.parents().to_vec(), caller).await?, Detail::Whole, caller))
    }

    /// The artifacts need not have their values.
    pub(crate) async fn previews(artifacts: &[AnyArtifact], cache: &Previews, caller: &Access) -> Result<Vec<Self>> {
        let parents = KnownIds::of_parents(artifacts, caller).await?;
        let contents = artifacts.iter().zip(cache.of(artifacts, caller).await?);
        Ok(contents.map(|(artifact, content)| Self::with_content(artifact, content, &parents, caller)).collect())
    }

    pub(crate) fn new(artifact: &AnyArtifact, parents: &KnownIds, detail: Detail, caller: &Access) -> Self {
        Self::with_content(artifact, Content::of(artifact, detail), parents, caller)
    }

    fn with_content(artifact: &AnyArtifact, content: Content, parents: &KnownIds, caller: &Access) -> Self {
        let mut tags = artifact.tags().to_vec();
        let partition_key = partition::take_key(&mut tags);
        Self {
            id: artifact.id().to_string(),
            r#type: artifact.type_name().to_owned(),
            payload: content.payload,
            preview: content.preview,
            produced_by: artifact.produced_by().to_owned(),
            visibility: Visibility::of(artifact.visibility(), artifact.created_at()),
            visibility_kind: VisibilityKind::of(artifact.visibility()),
            created_at: Moment(artifact.created_at()),
            correlation_id: caller.cascade_name(artifact.correlation_id()),
            partition_key,
            tags,
            version: ARTIFACT_VERSION,
            parents: parents.of(artifact.parents()),
            topic: artifact.topic().map(str::to_owned),
            handed_to: artifact.handed_to().map(str::to_owned),
            answered_by: artifact.answered_by().map(str::to_owned),
            reused_from: artifact.reused_from().map(ToString::to_string),
            inner: caller.call_of_artifact(artifact).map(|site| Call::new(site, caller)),
            consumed_by: None,
            consumptions: None,
        }
    }
}
