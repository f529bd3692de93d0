//! Gives each tenant its own namespace of artifact ids and correlation ids.
//!
//! An id as a tenant writes it is called a *name* here. Whoever uses a name first has it stored unchanged. For any
//! other tenant it is stored as `~tenant~name`, a prefix that the tenant never has to write. So the ids of a flock
//! without collisions stay as they were given, in every format.

use crate::base::id::has_tenant_prefix;
use crate::data::artifact::EXTERNAL;
use crate::data::lineage::Lineage;
use crate::store::{AnyStore, CascadeAccess, Publisher, Query, owner_of};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result, Visibility};

/// The cascade that a publisher means by a name.
pub(super) struct ResolvedCascade {
    /// The stored id, which may have a tenant's prefix.
    pub(super) id: CorrelationId,
    /// The cascade does not exist yet, so somebody else may begin it before this publish is committed.
    pub(super) is_new: bool,
}

impl Publisher {
    /// Finds the cascade that this publisher means by `name`, and fails if it may not publish there.
    pub(super) async fn resolve_cascade(&self, name: &CorrelationId, store: &AnyStore) -> Result<ResolvedCascade> {
        let existing = |id| Ok(ResolvedCascade { id, is_new: false });
        let new = |id| Ok(ResolvedCascade { id, is_new: true });

        // Nobody may publish into a call, and the publish says so.
        if name.is_call() {
            return existing(name.clone());
        }

        // A tenant that has had a collision on this name keeps its prefixed cascade.
        let prefixed = self.tenant.as_deref().map(|tenant| name.with_tenant_prefix(tenant));
        if let Some(prefixed) = &prefixed
            && let Some(first) = store.first_artifact_of(prefixed).await?
        {
            return match self.access_to(&first) {
                CascadeAccess::MayJoin => existing(prefixed.clone()),
                CascadeAccess::Foreign | CascadeAccess::Forbidden => Err(forbidden()),
            };
        }

        let access = match store.first_artifact_of(name).await? {
            // By writing its own prefix, a caller could otherwise find out which of its names somebody else had first.
            _ if self.caller.is_some() && name.has_prefix_of(self.tenant.as_deref()) => CascadeAccess::Foreign,
            Some(first) => self.access_to(&first),
            None if name.with_text(has_tenant_prefix) => CascadeAccess::Foreign,
            None => return new(name.clone()),
        };
        match access {
            CascadeAccess::MayJoin => existing(name.clone()),
            CascadeAccess::Forbidden => Err(forbidden()),
            CascadeAccess::Foreign if self.shares_legacy_cascade(name, store).await? => existing(name.clone()),
            CascadeAccess::Foreign => match prefixed {
                Some(prefixed) => new(prefixed),
                None => Err(Error::Refused(
                    "a correlation id of the form `~tenant~id` is reserved for that tenant".to_owned(),
                )),
            },
        }
    }

    /// A reply joins its parent's cascade. That must be the publisher's own, or one that no tenant keeps to itself.
    pub(super) async fn check_may_reply_to(&self, parent: &AnyArtifact, store: &AnyStore) -> Result<()> {
        let is_allowed = match (parent.visibility().owner(), self.tenant.as_deref()) {
            (Some(owner), Some(tenant)) => owner == tenant,
            _ => store.first_artifact_of(parent.correlation_id()).await?.is_none_or(|first| {
                self.access_to(&first) == CascadeAccess::MayJoin
                    || (first.visibility().owner().is_none() && self.sees_or_published(&first))
            }),
        };
        if is_allowed { Ok(()) } else { Err(forbidden()) }
    }

    /// Before store format 3, tenants that chose the same name shared a cascade. Each may go on publishing into it.
    async fn shares_legacy_cascade(&self, cascade: &CorrelationId, store: &AnyStore) -> Result<bool> {
        let Some(tenant) = self.tenant.as_deref() else { return Ok(false) };
        if cascade.has_prefix_of(Some(tenant)) {
            return Ok(false);
        }
        let own_publishes = store.artifacts(&publishes_into(cascade).visibility(Visibility::tenant(tenant))).await?;
        // A reply does not count.
        Ok(own_publishes.iter().any(|publish| publish.parents().is_empty()))
    }
}

/// The id under which a tenant's artifact of this name is stored, or will be.
pub(super) async fn resolve_artifact_id(name: &ArtifactId, tenant: &str, store: &AnyStore) -> Result<ArtifactId> {
    let prefixed = name.with_tenant_prefix(tenant);
    let found = store.artifacts(&Query::new().ids([name, &prefixed]).on_own_board()).await?;
    let may_use_name = match &found[..] {
        [] => !name.with_text(has_tenant_prefix),
        [only] => only.id() == name && only.visibility().owner() == Some(tenant),
        _ => false,
    };
    Ok(if may_use_name { name.clone() } else { prefixed })
}

/// The artifact that a tenant means by a name: the one with its prefix if there is one, and else the one without.
pub(crate) async fn find_artifact(
    name: &ArtifactId,
    tenant: Option<&str>,
    among: Query,
    store: &AnyStore,
) -> Result<Option<AnyArtifact>> {
    let prefixed = tenant.map(|tenant| name.with_tenant_prefix(tenant));
    let found = store.artifacts(&among.ids(prefixed.into_iter().chain([name.clone()]))).await?;
    // `false` sorts first, so the prefixed id wins.
    Ok(found.into_iter().min_by_key(|artifact| artifact.id() == name))
}

/// A caller may cancel its own cascade, or one without an owner into which no other tenant has published. It may
/// cancel a call that it sees, if it may cancel every cascade that the call works for.
pub(crate) async fn may_cancel(caller: &Publisher, cascade: &CorrelationId, store: &AnyStore) -> Result<bool> {
    if !cascade.is_call() {
        return may_cancel_outermost(caller, cascade, store).await;
    }
    let Some(input) = store.first_artifact_of(cascade).await?.filter(|it| caller.sees_or_published(it)) else {
        return Ok(false);
    };
    for served in Lineage::real_cascades([&*input.header().lineage]) {
        if !served.is_call() && !may_cancel_outermost(caller, served, store).await? {
            return Ok(false);
        }
    }
    Ok(true)
}

async fn may_cancel_outermost(caller: &Publisher, cascade: &CorrelationId, store: &AnyStore) -> Result<bool> {
    let Some(first) = store.first_artifact_of(cascade).await? else { return Ok(false) };
    if caller.access_to(&first) != CascadeAccess::MayJoin {
        return Ok(false);
    }
    if owner_of(&first).is_some() {
        return Ok(true);
    }
    let publishes = store.artifacts(&publishes_into(cascade)).await?;
    Ok(!publishes.iter().any(|publish| caller.is_other_tenant_than(publish)))
}

fn publishes_into(cascade: &CorrelationId) -> Query {
    Query::new().correlation_id(cascade).produced_by(EXTERNAL).on_own_board()
}

fn forbidden() -> Error {
    Error::Forbidden(
        "a caller cannot publish into a cascade of another tenant, or whose first artifact it cannot see".into(),
    )
}
