//! Converts artifacts to and from rows.

use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use super::{StoredVisibility, is_default, record};
use crate::base::clock::Time;
use crate::data::artifact::{EXTERNAL, HandOffChoice, Header, Metadata, Origin};
use crate::data::lineage::Lineage;
use crate::data::rerun::CopyOf;
use crate::data::types::TypeInfo;
use crate::data::types::stored::Unparsed;
use crate::data::types::versions::{StoredJson, Versions};
use crate::store::Row;
use crate::{AnyArtifact, ArtifactId};

/// Each output of a run stores its own list of up to this many parents. A longer list is stored only with the first
/// output in each cascade.
const MAX_REPEATED_PARENTS: usize = 8;

/// The JSON in [`Row::header`] of an artifact.
#[derive(Serialize, Deserialize)]
struct ArtifactHeader {
    /// The version of the payload's type.
    version: u32,
    /// Those of the types inside the payload.
    #[serde(default, skip_serializing_if = "is_default")]
    versions: Versions,
    #[serde(rename = "trail")]
    lineage: Lineage,
    #[serde(default, skip_serializing_if = "is_default")]
    parents: Vec<ArtifactId>,
    /// Set in place of `parents`: the output of the same run and cascade whose row has the list.
    #[serde(default, skip_serializing_if = "is_default")]
    sibling: Option<ArtifactId>,
    #[serde(default, skip_serializing_if = "is_default")]
    visibility: StoredVisibility,
    #[serde(default, skip_serializing_if = "is_default")]
    tags: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    topic: Option<String>,
    #[serde(rename = "handed", default, skip_serializing_if = "is_default")]
    hand_off: Option<HandOffChoice>,
    #[serde(default, skip_serializing_if = "is_default")]
    claimed_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    published_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    answered_by: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    similarities: Vec<(u64, f32)>,
    #[serde(default, skip_serializing_if = "is_default")]
    copy_of: Option<Arc<CopyOf>>,
}

impl ArtifactHeader {
    /// The replacement for a damaged header. No agent may see the artifact.
    fn hidden(cascade: &str) -> Self {
        Self {
            version: 1,
            versions: Versions::default(),
            lineage: Lineage::new(cascade.into()),
            parents: Vec::new(),
            sibling: None,
            visibility: StoredVisibility::Private(Vec::new()),
            tags: Vec::new(),
            topic: None,
            hand_off: None,
            claimed_by: None,
            published_by: None,
            answered_by: None,
            similarities: Vec::new(),
            copy_of: None,
        }
    }
}

/// The rows for the artifacts of one change.
pub(crate) fn from_artifacts<'a>(artifacts: impl Iterator<Item = &'a AnyArtifact>) -> serde_json::Result<Vec<Row>> {
    let mut first_outputs = HashMap::default();
    let to_row = |artifact: &'a AnyArtifact| {
        let sibling = match &artifact.header().origin {
            Some(origin) if origin.inputs.len() > MAX_REPEATED_PARENTS => {
                let run_and_cascade = (Arc::as_ptr(origin), artifact.correlation_id());
                let first = *first_outputs.entry(run_and_cascade).or_insert(artifact.id());
                (first != artifact.id()).then_some(first)
            }
            _ => None,
        };
        artifact_row(artifact, sibling)
    };
    artifacts.map(to_row).collect()
}

fn artifact_row(artifact: &AnyArtifact, sibling: Option<&ArtifactId>) -> serde_json::Result<Row> {
    let (version, StoredJson { json: payload, versions }) = artifact.to_stored()?;
    let Metadata {
        visibility,
        tags,
        topic,
        hand_off,
        claimed_by,
        published_by,
        answered_by,
        similarities,
        copy_of,
        span_context: _,
    } = artifact.metadata();
    let header = ArtifactHeader {
        version,
        versions,
        lineage: Lineage::clone(&artifact.header().lineage),
        parents: if sibling.is_some() { Vec::new() } else { artifact.parents().to_vec() },
        sibling: sibling.cloned(),
        visibility: StoredVisibility::from(&visibility),
        tags,
        topic,
        hand_off,
        claimed_by,
        published_by,
        answered_by,
        similarities,
        copy_of,
    };
    let row = record(artifact.type_name(), artifact.correlation_id(), artifact.header().created_at, &header)?;
    Ok(Row { id: artifact.id().to_string(), agent: artifact.produced_by().to_owned(), payload, ..row })
}

/// An artifact as its own row has it: without the parents that a sibling keeps, or the members of its stand-ins.
pub(in crate::store::durable) struct StoredArtifact {
    pub(in crate::store::durable) header: Header,
    pub(in crate::store::durable) value: Unparsed,
    pub(in crate::store::durable) sibling: Option<ArtifactId>,
}

/// Never fails: a row with a damaged header gives an artifact that no agent may see, and whose value is an error.
pub(in crate::store::durable) fn to_artifact(row: Row) -> StoredArtifact {
    let (stored, corruption) = match serde_json::from_str::<ArtifactHeader>(&row.header) {
        Ok(stored) => (stored, None),
        Err(error) => (ArtifactHeader::hidden(&row.cascade), Some(format!("its header is damaged: {error}"))),
    };
    let metadata = Metadata {
        visibility: stored.visibility.into(),
        tags: stored.tags,
        topic: stored.topic,
        hand_off: stored.hand_off,
        claimed_by: stored.claimed_by,
        published_by: stored.published_by,
        answered_by: stored.answered_by,
        similarities: stored.similarities,
        copy_of: stored.copy_of,
        span_context: None,
    };
    // A reply is external too, but has a parent.
    let has_origin = row.agent != EXTERNAL || !stored.parents.is_empty();
    let header = Header {
        info: TypeInfo::unparsed(&row.kind),
        id: row.id.into(),
        created_at: Time::from_unix_micros(row.at),
        lineage: Arc::new(stored.lineage),
        origin: has_origin.then(|| Arc::new(Origin { agent: row.agent.into(), inputs: stored.parents.into() })),
        metadata: metadata.into_shared(),
    };
    let json = StoredJson { json: row.payload, versions: stored.versions };
    let value = Unparsed { version: stored.version, stored: json, corruption };
    StoredArtifact { header, value, sibling: stored.sibling }
}
