//! Makes a publish the child of the artifact that it answers.

use std::sync::Arc;

use super::publish::Options;
use super::tenant_ids::find_artifact;
use crate::board::ArtifactRef;
use crate::data::artifact::{EXTERNAL, Origin};
use crate::data::lineage::Lineage;
use crate::runtime::Runtime;
use crate::store::Query;
use crate::{AnyArtifact, Error, Result, Visibility};

/// What the replies to one artifact have in common.
pub(crate) struct Replied {
    pub(super) parent: AnyArtifact,
    pub(super) lineage: Lineage,
    pub(super) origin: Arc<Origin>,
}

impl Options {
    /// Looks up what `reply_to` names, and takes its cascade and visibility.
    pub(super) async fn find_replied(&mut self, runtime: &Runtime) -> Result<()> {
        let Some(id) = self.reply_to.take() else { return Ok(()) };
        let now = runtime.clock.now();
        let own = self.visibility.as_ref().map(|visibility| visibility.resolve(now, &Visibility::Public));
        let tenant = self.caller.as_ref().map_or(own.as_ref().and_then(Visibility::owner), |it| it.tenant.as_deref());
        let found = find_artifact(&id, tenant, Query::new().on_own_board(), runtime.store()).await?;
        let parent = found.ok_or_else(|| Error::UnknownArtifact(id.clone()))?;
        let cascade = parent.correlation_id();
        let name = cascade.name_for(tenant.or(parent.visibility().owner()));
        if let Some(named) = self.cascade.as_ref().filter(|named| *named != cascade && **named != *name) {
            return Err(Error::Refused(format!(
                "the artifact `{id}` that this replies to is in the cascade `{name}`, and not in `{named}`; leave \
                 out the correlation id"
            )));
        }
        self.cascade = Some(cascade.clone());
        let visibility = self.visibility.take().unwrap_or(Visibility::Inherit);
        if let Some(reason) = visibility.unfit_for_publish(true) {
            return Err(Error::Refused(reason.to_owned()));
        }
        self.visibility = Some(visibility.resolve(now, &Visibility::inherited_from([parent.visibility()], now)));

        let kind = parent.header().info.name_hash;
        let lineage = Lineage::of_reply(parent.lineage(), kind, parent.fingerprint());
        let origin = Arc::new(Origin { agent: EXTERNAL.into(), inputs: [parent.id().clone()].into_iter().collect() });
        self.replied = Some(Box::new(Replied { parent, lineage, origin }));
        Ok(())
    }
}
