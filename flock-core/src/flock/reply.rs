//! Makes a publish the child of the artifact that it answers.

use std::sync::Arc;

use super::publish::Options;
use crate::agent::spec::EXTERNAL;
use crate::artifact::Origin;
use crate::board::{Token, Trail};
use crate::runtime::Runtime;
use crate::store::Query;
use crate::{AnyArtifact, Error, Result, Visibility};

/// What the replies to one artifact have in common.
pub(crate) struct Replied {
    pub(super) trail: Trail,
    pub(super) origin: Arc<Origin>,
}

impl Options {
    /// Looks up what `reply_to` names, and takes its cascade and visibility.
    pub(super) async fn find_replied(&mut self, runtime: &Runtime) -> Result<()> {
        let Some(id) = self.reply_to.take() else { return Ok(()) };
        let found = runtime.settings.store.artifacts(&Query::new().ids([&id])).await?.pop();
        let parent: AnyArtifact = found.ok_or_else(|| Error::UnknownArtifact(id.clone()))?;
        let cascade = parent.correlation_id();
        if let Some(named) = self.cascade.as_ref().filter(|named| *named != cascade) {
            return Err(Error::Refused(format!(
                "the artifact `{id}` that this replies to is in the cascade `{cascade}`, and not in `{named}`; leave \
                 out the correlation id"
            )));
        }
        self.cascade = Some(cascade.clone());
        let visibility = self.visibility.take().unwrap_or(Visibility::Inherit);
        if let Some(reason) = visibility.unfit_for_publish(true) {
            return Err(Error::Refused(reason.to_owned()));
        }
        let now = runtime.clock.now();
        self.visibility = Some(visibility.resolve(now, &Visibility::inherited_from([parent.visibility()], now)));

        let kind = parent.header().info.name_hash;
        let trail = Trail::of_reply(parent.trail(), kind, parent.fingerprint());
        let origin = Arc::new(Origin { agent: EXTERNAL.into(), inputs: [id].into_iter().collect() });
        self.replied = Some(Box::new(Replied { trail, origin }));
        Ok(())
    }
}
