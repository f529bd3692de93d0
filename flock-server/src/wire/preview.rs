//! What a list shows of a payload.

use flock_core::AnyArtifact;
use flock_core::unstable::{Access, gist};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::python::boolean;

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct PreviewParams {
    /// Gives previews in place of payloads.
    #[serde(deserialize_with = "boolean::deserialize")]
    pub(crate) preview: bool,
}

/// How much of an artifact a reply has.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Detail {
    Whole,
    Preview,
}

impl Detail {
    pub(crate) fn of(is_preview: bool) -> Self {
        if is_preview { Self::Preview } else { Self::Whole }
    }
}

/// What a reply says of an artifact's value.
#[derive(Clone, Default)]
pub(crate) struct Content {
    pub(super) payload: Box<RawValue>,
    pub(super) preview: Option<Preview>,
}

impl Content {
    pub(crate) fn of(artifact: &AnyArtifact, detail: Detail) -> Self {
        let has_payload = detail == Detail::Whole || Access::is_decision(artifact);
        let payload = has_payload.then(|| Access::payload_text(artifact).and_then(RawValue::from_string).ok());
        let preview = (detail == Detail::Preview).then(|| Preview::of(artifact));
        Self { payload: payload.flatten().unwrap_or_default(), preview }
    }
}

/// A payload in a few words.
#[derive(Clone, Serialize, JsonSchema)]
pub(crate) struct Preview {
    /// Its first values, in one line that is cut after 160 characters.
    text: String,
    /// How many images it has. `/artifacts/{id}/thumbnail` gives the first.
    images: usize,
    documents: usize,
}

impl Preview {
    fn of(artifact: &AnyArtifact) -> Self {
        let (mut images, mut documents) = (Vec::new(), Vec::new());
        let value = artifact.to_json_with_files(&mut images, &mut documents).unwrap_or_default();
        Self { text: gist(&value).unwrap_or_default(), images: images.len(), documents: documents.len() }
    }
}
