//! Who owns a cascade, and therefore who may publish into it.
//!
//! A publish is checked before it is submitted, and again in its commit if its cascade seemed to be new.

use crate::AnyArtifact;
use crate::data::artifact::Metadata;
use crate::data::visibility::ReaderIdentity;

/// The owner that is recorded for callers who have an identity but no tenant. No real tenant has this name.
const NO_TENANT: &str = "";

/// The tenant and the caller behind a publish.
#[derive(Clone, Debug)]
pub(crate) struct Publisher {
    pub(crate) tenant: Option<String>,
    /// `None` for the program that holds the `Flock`, which is trusted.
    pub(crate) caller: Option<ReaderIdentity>,
}

/// Whether a publisher may publish into an existing cascade.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CascadeAccess {
    MayJoin,
    /// The cascade's id belongs to somebody else, so the publisher's tenant gets a cascade of its own.
    Foreign,
    /// The publisher may not join the cascade, and gets no other: it owns the id already, or has no tenant.
    Forbidden,
}

impl Publisher {
    pub(crate) fn of_caller(caller: &ReaderIdentity) -> Self {
        Self { tenant: caller.tenant.clone(), caller: Some(caller.clone()) }
    }

    /// Records the caller in a publish that may begin a cascade, so that the cascade stays the caller's whatever the
    /// publish's visibility.
    pub(crate) fn record_owner(&self, metadata: &mut Metadata, chose_cascade: bool) {
        let Some(caller) = &self.caller else { return };
        let is_hidden = !caller.sees(&metadata.visibility) && !caller.name.is_empty();
        metadata.published_by = is_hidden.then(|| caller.name.clone());
        let needs_owner = chose_cascade || is_hidden || self.tenant.is_some();
        metadata.claimed_by = match self.id_namespace() {
            // An owner that the visibility names already is not repeated.
            Some(owner) if needs_owner && Some(owner) != metadata.visibility.owner() => Some(owner.to_owned()),
            _ => None,
        };
    }

    /// The group with which the caller shares cascade ids: its tenant, or [`NO_TENANT`]. The trusted program has none.
    fn id_namespace(&self) -> Option<&str> {
        self.caller.as_ref().map(|_| self.tenant.as_deref().unwrap_or(NO_TENANT))
    }

    /// A cascade belongs to whoever published its `first` artifact. Anyone may join a cascade that the trusted program
    /// began with a public artifact.
    pub(crate) fn access_to(&self, first: &AnyArtifact) -> CascadeAccess {
        let owner = owner_of(first);
        let tenant = self.tenant.as_deref();
        // If `first` has parents, retention has dropped the real first artifact, and only the id still tells the owner.
        if owner.is_none() && tenant.is_some() && !first.parents().is_empty() {
            return if first.correlation_id().has_prefix_of(tenant) {
                CascadeAccess::MayJoin
            } else {
                CascadeAccess::Foreign
            };
        }
        let owner_allows = match (owner, self.id_namespace()) {
            (None, _) => true,
            (Some(owner), Some(namespace)) => owner == namespace,
            (Some(owner), None) => owner == NO_TENANT || tenant.is_none_or(|tenant| tenant == owner),
        };
        if owner_allows && self.sees_or_published(first) {
            CascadeAccess::MayJoin
        } else if tenant.is_none() || owner == tenant {
            CascadeAccess::Forbidden
        } else {
            CascadeAccess::Foreign
        }
    }

    pub(crate) fn sees_or_published(&self, artifact: &AnyArtifact) -> bool {
        let published_by = artifact.header().metadata.as_ref().and_then(|metadata| metadata.published_by.as_ref());
        self.caller
            .as_ref()
            .is_none_or(|caller| caller.sees(artifact.visibility()) || published_by == Some(&caller.name))
    }

    /// Whether nothing in `publish` says that somebody else has made it. The callers of one tenant are not told apart,
    /// and nor are those without a tenant from the program. A caller's publish never has a principal.
    pub(crate) fn may_have_made(&self, publish: &AnyArtifact) -> bool {
        publish.header().lineage.extras.principal.is_none()
            && owner_of(publish).unwrap_or(NO_TENANT) == self.tenant.as_deref().unwrap_or(NO_TENANT)
    }

    /// Whether `publish` belongs to a tenant other than this publisher's.
    pub(crate) fn is_other_tenant_than(&self, publish: &AnyArtifact) -> bool {
        owner_of(publish).is_some_and(|owner| owner != NO_TENANT && Some(owner) != self.tenant.as_deref())
    }
}

/// The tenant whose caller made this publish, or else the tenant in its visibility.
pub(crate) fn owner_of(publish: &AnyArtifact) -> Option<&str> {
    let claimed_by = publish.header().metadata.as_ref().and_then(|metadata| metadata.claimed_by.as_deref());
    claimed_by.or(publish.visibility().owner())
}
