//! Gives each tenant its own ids.
//!
//! Whoever uses an id first has it as it is written. Another tenant's is stored as `~tenant~id`, which it never has to
//! write itself. So the ids of a flock without collisions stay as they were given, in every format.

use crate::base::id::is_reserved;
use crate::data::artifact::EXTERNAL;
use crate::store::{AnyStore, Publisher, Query, Standing, owner_of};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result, Visibility};

/// The cascade that a publisher means by an id.
pub(super) struct NamedCascade {
    pub(super) id: CorrelationId,
    /// Then somebody else may begin it before this publish is committed.
    pub(super) is_new: bool,
}

fn forbidden() -> Error {
    Error::Forbidden(
        "a caller cannot publish into a cascade of another tenant, or whose first artifact it cannot see".into(),
    )
}

impl Publisher {
    pub(super) async fn cascade_named(&self, name: &CorrelationId, store: &AnyStore) -> Result<NamedCascade> {
        let existing = |id| Ok(NamedCascade { id, is_new: false });
        let own = self.tenant.as_deref().map(|tenant| name.of_tenant(tenant));
        if let Some(own) = &own
            && let Some(first) = store.first_of(own).await?
        {
            return if self.standing(&first) == Standing::MayJoin { existing(own.clone()) } else { Err(forbidden()) };
        }
        let standing = match store.first_of(name).await? {
            // Otherwise a caller could find out which of its ids somebody else had first.
            _ if self.caller.is_some() && name.has_prefix_of(self.tenant.as_deref()) => Standing::Foreign,
            Some(first) => self.standing(&first),
            None if name.with_text(is_reserved) => Standing::Foreign,
            // Retention keeps a cancellation for longer than the artifacts that told whose it was.
            None if own.is_some() && store.is_trimmed_and_cancelled(name) => Standing::Foreign,
            None => return Ok(NamedCascade { id: name.clone(), is_new: true }),
        };
        match standing {
            Standing::MayJoin => existing(name.clone()),
            Standing::Forbidden => Err(forbidden()),
            Standing::Foreign if self.shares_old_cascade(name, store).await? => existing(name.clone()),
            Standing::Foreign => own.map(|id| NamedCascade { id, is_new: true }).ok_or_else(|| {
                Error::Refused("a correlation id of the form `~tenant~id` is reserved for that tenant".to_owned())
            }),
        }
    }

    /// A reply joins the cascade of what it answers. That must be its tenant's, or one that no tenant keeps to itself.
    pub(super) async fn check_reply(&self, parent: &AnyArtifact, store: &AnyStore) -> Result<()> {
        let is_allowed = match (parent.visibility().owner(), self.tenant.as_deref()) {
            (Some(owner), Some(tenant)) => owner == tenant,
            _ => store.first_of(parent.correlation_id()).await?.is_none_or(|first| {
                self.standing(&first) == Standing::MayJoin
                    || (first.visibility().owner().is_none() && self.sees_or_published(&first))
            }),
        };
        if is_allowed { Ok(()) } else { Err(forbidden()) }
    }

    /// Before format 3, tenants that chose one id shared a cascade. Each keeps its part of it.
    async fn shares_old_cascade(&self, cascade: &CorrelationId, store: &AnyStore) -> Result<bool> {
        let Some(tenant) = self.tenant.as_deref().filter(|tenant| !cascade.has_prefix_of(Some(tenant))) else {
            return Ok(false);
        };
        let own = store.artifacts(&publishes_into(cascade).visibility(Visibility::tenant(tenant))).await?;
        Ok(own.iter().any(|publish| publish.parents().is_empty()))
    }
}

fn publishes_into(cascade: &CorrelationId) -> Query {
    Query::new().correlation_id(cascade).produced_by(EXTERNAL).on_own_board()
}

/// The id under which a tenant's artifact of this name is stored, or is to be.
pub(super) async fn artifact_named(name: &ArtifactId, tenant: &str, store: &AnyStore) -> Result<ArtifactId> {
    let own = name.of_tenant(tenant);
    let found = store.artifacts(&Query::new().ids([name, &own]).on_own_board()).await?;
    let is_free = match &found[..] {
        [] => !name.with_text(is_reserved),
        [only] => only.id() == name && only.visibility().owner() == Some(tenant),
        _ => false,
    };
    Ok(if is_free { name.clone() } else { own })
}

/// The artifact that a tenant means by an id: its own if it has one, and else whichever has that id.
pub(crate) async fn find_artifact(
    name: &ArtifactId,
    tenant: Option<&str>,
    among: Query,
    store: &AnyStore,
) -> Result<Option<AnyArtifact>> {
    let ids = tenant.map(|tenant| name.of_tenant(tenant)).into_iter().chain([name.clone()]);
    Ok(store.artifacts(&among.ids(ids)).await?.into_iter().min_by_key(|found| found.id() == name))
}

/// A caller may cancel its own cascade, or a common one in which no other tenant has work.
pub(crate) async fn may_cancel(caller: &Publisher, cascade: &CorrelationId, store: &AnyStore) -> Result<bool> {
    let first = store.first_of(cascade).await?.filter(|first| caller.standing(first) == Standing::MayJoin);
    let Some(first) = first else { return Ok(false) };
    if owner_of(&first).is_some() {
        return Ok(true);
    }
    Ok(!store.artifacts(&publishes_into(cascade)).await?.iter().any(|publish| caller.is_stranger_to(publish)))
}
