//! Publishes for a tenant or an authenticated caller who chose an id that somebody else may have.
//!
//! This is optimistic: look up the ids with `flock/tenant_ids.rs`, commit, and start over if another publisher has
//! taken one of them in between.

use std::sync::atomic::Ordering::Relaxed;

use super::receipt::finish_publish;
use super::template::ArtifactTemplate;
use crate::data::types::Value;
use crate::flock::tenant_ids::{ResolvedCascade, resolve_artifact_id};
use crate::runtime::Caller;
use crate::store::{Publisher, Receipt};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Result};

impl ArtifactTemplate<'_> {
    /// Whether the publish must go through [`publish_as_tenant`](Self::publish_as_tenant).
    pub(super) fn needs_id_lookup(&self, chose_id: bool) -> bool {
        self.publisher.is_some() && (self.chose_cascade || (chose_id && !self.id_is_unique))
    }

    /// Publishes under the publisher's own ids. Later values of this template go into the same cascade.
    pub(super) async fn publish_as_tenant(
        &mut self,
        caller: Caller,
        mut value: Value,
        chosen_id: Option<ArtifactId>,
    ) -> Result<AnyArtifact> {
        let runtime = self.runtime;
        let chosen_cascade = self.cascade.clone();
        loop {
            let new_owner = self.look_up_cascade(chosen_cascade.as_ref()).await?;
            let tenant = self.metadata.as_ref().and_then(|metadata| metadata.visibility.owner());
            let id = match (&chosen_id, tenant) {
                (Some(chosen_id), Some(tenant)) if !self.id_is_unique => {
                    Some(resolve_artifact_id(chosen_id, tenant, runtime.store()).await?)
                }
                _ => chosen_id.clone(),
            };
            let can_still_add_prefix = !self.id_is_unique && tenant.is_some() && id == chosen_id;

            let header = self.header(value.info, id);
            let artifact = value.into_artifact(header);
            let mut change = self.change_with_new_owner(&artifact, chosen_id.is_some(), new_owner);
            match runtime.submit(caller, &mut change).await {
                // Somebody else has taken the cascade's id or the artifact's since the lookup. The next one sees that.
                Ok(Receipt::CascadeTaken) => {}
                Ok(Receipt::Duplicate(existing)) if can_still_add_prefix && existing.visibility().owner() != tenant => {
                }
                receipt => return finish_publish(runtime, artifact, receipt),
            }
            value = artifact.to_value();
            self.has_begun_turn.store(false, Relaxed);
        }
    }

    /// Checks that the publisher may publish into the chosen cascade, and sets `self.cascade` to its stored id.
    ///
    /// If the cascade does not exist yet, this returns the publisher, as the new owner for the commit to check.
    async fn look_up_cascade(&mut self, chosen_cascade: Option<&CorrelationId>) -> Result<Option<Box<Publisher>>> {
        let Some(publisher) = &self.publisher else { return Ok(None) };
        let store = self.runtime.store();
        if let Some(reply) = &self.reply {
            publisher.check_may_reply_to(&reply.parent, store).await?;
            return Ok(None);
        }
        let Some(chosen_cascade) = chosen_cascade else { return Ok(None) };
        let ResolvedCascade { id, is_new } = publisher.resolve_cascade(chosen_cascade, store).await?;
        self.cascade = Some(id);
        Ok(is_new.then(|| publisher.clone()))
    }
}
