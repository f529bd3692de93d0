//! Makes a publish the child of the artifact that it answers.

use std::sync::Arc;

use super::options::PublishOptions;
use crate::board::ArtifactRef;
use crate::data::artifact::{EXTERNAL, Origin};
use crate::data::lineage::Lineage;
use crate::flock::tenant_ids::find_artifact;
use crate::runtime::Runtime;
use crate::store::Query;
use crate::{AnyArtifact, Error, Result, Visibility};

/// What all replies to one artifact have in common.
#[derive(Clone)]
pub(crate) struct ReplyContext {
    /// The artifact that is answered.
    pub(super) parent: AnyArtifact,
    /// The lineage that a reply starts from, before it gets a branch of its own.
    pub(super) lineage: Lineage,
    /// Names `parent` as the reply's only input.
    pub(super) origin: Arc<Origin>,
}

impl PublishOptions {
    /// Looks up the artifact that `reply_to` names, if any, and sets `cascade`, `visibility` and `reply` from it.
    pub(super) async fn resolve_reply(&mut self, runtime: &Runtime) -> Result<()> {
        let Some(id) = self.reply_to.take() else { return Ok(()) };
        let now = runtime.clock.now();

        // The publisher's tenant decides which artifact the id means.
        let own_visibility = self.visibility.as_ref().map(|visibility| visibility.resolve(now, &Visibility::Public));
        let tenant = match &self.authenticated_caller {
            Some(caller) => caller.tenant.as_deref(),
            None => own_visibility.as_ref().and_then(Visibility::owner),
        };
        let found = find_artifact(&id, tenant, Query::new().on_own_board(), runtime.store()).await?;
        let parent = found.ok_or_else(|| Error::UnknownArtifact(id.clone()))?;

        // A correlation id beside `reply_to` must be the parent's, as it is stored or as the tenant writes it.
        let cascade = parent.correlation_id();
        let cascade_name = cascade.name_for(tenant.or(parent.visibility().owner()));
        if let Some(requested) = &self.cascade
            && requested != cascade
            && *requested != *cascade_name
        {
            return Err(Error::Refused(format!(
                "the artifact `{id}` that this replies to is in the cascade `{cascade_name}`, and not in \
                 `{requested}`; leave out the correlation id"
            )));
        }
        self.cascade = Some(cascade.clone());

        let visibility = self.visibility.take().unwrap_or(Visibility::Inherit);
        if let Some(reason) = visibility.publish_error(true) {
            return Err(Error::Refused(reason.to_owned()));
        }
        let inherited = Visibility::inherited_from([parent.visibility()], now);
        self.visibility = Some(visibility.resolve(now, &inherited));

        let lineage = Lineage::of_reply(parent.lineage(), parent.header().info.name_hash, parent.fingerprint());
        let origin = Arc::new(Origin { agent: EXTERNAL.into(), inputs: [parent.id().clone()].into_iter().collect() });
        self.reply = Some(Box::new(ReplyContext { parent, lineage, origin }));
        Ok(())
    }
}
