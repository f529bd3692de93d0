//! The options of a publish, and the limits on the texts in them.

use std::sync::Arc;

use super::reply::ReplyContext;
use crate::agent::events::followers::FollowerKey;
use crate::agent::trace::ParentSpan;
use crate::base::id::without_tenant_prefix;
use crate::base::sparse::Sparse;
use crate::data::artifact::{Metadata, check_not_reserved};
use crate::data::text_limit::{MAX_TEXT_BYTES, check_text};
use crate::data::visibility::ReaderIdentity;
use crate::{ArtifactId, CorrelationId, Error, Result, Visibility};

const MAX_TAGS: usize = 256;
/// The longest `~tenant~` prefix: two tildes around a tenant's name, every byte of which is escaped as three.
const MAX_TENANT_PREFIX_BYTES: usize = 3 * MAX_TEXT_BYTES + 2;

/// What the publisher has asked for, not yet checked.
#[derive(Clone, Default)]
pub(crate) struct PublishOptions {
    /// The cascade to publish into. With `None`, each value starts a new one.
    pub(crate) cascade: Option<CorrelationId>,
    /// The id of `cascade` was generated for this publish, so no store need look for it.
    pub(crate) cascade_is_new: bool,
    pub(crate) visibility: Option<Visibility>,
    /// The tags and the topic.
    pub(crate) metadata: Sparse<Metadata>,
    /// The artifact that the publish answers, until [`resolve_reply`](Self::resolve_reply) turns it into `reply`.
    pub(crate) reply_to: Option<ArtifactId>,
    pub(crate) reply: Option<Box<ReplyContext>>,
    /// The span whose trace the publish continues. The default is the current span.
    pub(crate) trace_parent: Option<Box<ParentSpan>>,
    /// Whose request the cascade is, in an application.
    pub(crate) principal: Option<Arc<String>>,
    /// Who publishes, if that is a caller from outside the process. `None` for the program that holds the flock.
    pub(crate) authenticated_caller: Option<Box<ReaderIdentity>>,
    /// The artifact's id is already unique to its publisher, so it never gets a tenant's prefix.
    pub(crate) id_is_unique: bool,
    /// It belongs to the turn of the publish before it, even if that has started no run.
    pub(crate) continues_turn: bool,
    /// Who is to follow the artifact.
    pub(crate) follower: Option<FollowerKey>,
    /// Who is to get its events, if the `follower` is a call's and so gives none.
    pub(crate) listener: Option<FollowerKey>,
}

impl PublishOptions {
    /// Whether the publish names a cascade that may exist already.
    pub(super) fn chose_cascade(&self) -> bool {
        self.cascade.is_some() && !self.cascade_is_new
    }
}

/// Checks the number of tags, and the text of the correlation id, of each tag and of the topic.
pub(super) fn check_limits(cascade: Option<&CorrelationId>, metadata: &Metadata) -> Result<()> {
    let tag_count = metadata.tags.len();
    if tag_count > MAX_TAGS {
        return Err(Error::Refused(format!("an artifact may have {MAX_TAGS} tags, and this has {tag_count}")));
    }
    if let Some(cascade) = cascade {
        cascade.with_text(|id| check_id("a correlation id", id))?;
    }
    for tag in &metadata.tags {
        check_text("a tag", tag).and_then(|()| check_not_reserved(tag)).map_err(Error::Refused)?;
    }
    if let Some(topic) = &metadata.topic {
        check_text("a topic", topic).map_err(Error::Refused)?;
    }
    Ok(())
}

/// Checks the artifact id that the publisher chose, if any.
pub(super) fn check_artifact_id(id: Option<&ArtifactId>) -> Result<()> {
    match id {
        Some(id) => id.with_text(|id| check_id("an id", id)),
        None => Ok(()),
    }
}

/// A tenant's prefix does not count towards the length of an id.
fn check_id(what: &str, id: &str) -> Result<()> {
    let unprefixed = without_tenant_prefix(id);
    let prefix_len = id.len() - unprefixed.len();
    let must_check_whole = unprefixed.is_empty() || prefix_len > MAX_TENANT_PREFIX_BYTES || id.contains('\0');
    check_text(what, if must_check_whole { id } else { unprefixed }).map_err(Error::Refused)
}
