//! Gives each tenant its own ids.
//!
//! Whoever uses an id first has it as it is written. Another tenant's is stored as `~tenant~id`, which it never has to
//! write itself. So the ids of a flock without collisions stay as they were given, in every format.

use crate::agent::spec::EXTERNAL;
use crate::id::is_reserved;
use crate::store::{AnyStore, Publisher, Query, Standing};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result, Visibility};

/// The cascade that a publisher means by an id.
pub(super) struct Meant {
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
    pub(super) async fn cascade_named(&self, name: &CorrelationId, store: &AnyStore) -> Result<Meant> {
        let existing = |id| Ok(Meant { id, is_new: false });
        let own = self.tenant.as_deref().map(|tenant| name.of_tenant(tenant));
        if let Some(own) = &own
            && let Some(first) = store.first_of(own).await?
        {
            return if self.standing(&first) == Standing::MayJoin { existing(own.clone()) } else { Err(forbidden()) };
        }
        match store.first_of(name).await?.map(|first| self.standing(&first)) {
            Some(Standing::MayJoin) => existing(name.clone()),
            Some(Standing::Forbidden) => Err(forbidden()),
            Some(Standing::Foreign) if self.has_published_in(name, store).await? => existing(name.clone()),
            None if !name.with_text(is_reserved) => Ok(Meant { id: name.clone(), is_new: true }),
            Some(Standing::Foreign) | None => own.map(|id| Meant { id, is_new: true }).ok_or_else(|| {
                Error::Refused("a correlation id of the form `~tenant~id` is reserved for that tenant".to_owned())
            }),
        }
    }

    /// A reply joins the cascade of what it answers, whatever that is called.
    pub(super) async fn check_reply(&self, parent: &AnyArtifact, store: &AnyStore) -> Result<()> {
        let cascade = parent.correlation_id();
        let is_allowed = match (parent.visibility().owner(), self.tenant.as_deref()) {
            (Some(owner), Some(tenant)) => owner == tenant,
            _ => match store.first_of(cascade).await?.map(|first| self.standing(&first)) {
                None | Some(Standing::MayJoin) => true,
                Some(Standing::Foreign) => self.has_published_in(cascade, store).await?,
                Some(Standing::Forbidden) => false,
            },
        };
        if is_allowed { Ok(()) } else { Err(forbidden()) }
    }

    /// A tenant keeps its part of a cascade that it has once got into, as by answering an output that was made for it.
    async fn has_published_in(&self, cascade: &CorrelationId, store: &AnyStore) -> Result<bool> {
        let Some(tenant) = &self.tenant else { return Ok(false) };
        let query = Query::new().correlation_id(cascade).produced_by(EXTERNAL).visibility(Visibility::tenant(tenant));
        Ok(!store.artifacts(&query.on_own_board().limit(1)).await?.is_empty())
    }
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
pub(super) async fn find_artifact(
    name: &ArtifactId,
    tenant: Option<&str>,
    among: Query,
    store: &AnyStore,
) -> Result<Option<AnyArtifact>> {
    let ids = tenant.map(|tenant| name.of_tenant(tenant)).into_iter().chain([name.clone()]);
    Ok(store.artifacts(&among.ids(ids)).await?.into_iter().min_by_key(|found| found.id() == name))
}
