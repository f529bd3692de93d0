//! Whose a cascade is, and so who may publish into it. A commit checks this for a cascade that may be new.

use crate::AnyArtifact;
use crate::data::artifact::Metadata;
use crate::data::visibility::Reader;

/// Stands for the callers who have an identity and no tenant. No tenant has this name.
const NO_TENANT: &str = "";

/// Who publishes.
#[derive(Clone, Debug)]
pub(crate) struct Publisher {
    pub(crate) tenant: Option<String>,
    /// `None` for the holder of the flock, who is trusted.
    pub(crate) caller: Option<Reader>,
}

/// How a publisher stands to a cascade.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Standing {
    MayJoin,
    /// Its id is somebody else's, so a tenant gets a cascade of its own.
    Foreign,
    /// It would be the right one, but the caller may not see what began it.
    Forbidden,
}

impl Publisher {
    pub(crate) fn of_caller(caller: &Reader) -> Self {
        Self { tenant: caller.tenant.clone(), caller: Some(caller.clone()) }
    }

    /// Marks a publish that may begin a cascade, so that it stays with its caller whatever its visibility.
    pub(crate) fn claim(&self, metadata: &mut Metadata, chose_cascade: bool) {
        let Some(caller) = &self.caller else { return };
        let is_hidden = !caller.sees(&metadata.visibility) && !caller.name.is_empty();
        metadata.published_by = is_hidden.then(|| caller.name.clone());
        let claim = self.group().filter(|_| chose_cascade || is_hidden || self.tenant.is_some());
        metadata.claimed_by = claim.filter(|claim| Some(*claim) != metadata.visibility.owner()).map(str::to_owned);
    }

    /// Those with whom a caller shares its ids.
    fn group(&self) -> Option<&str> {
        self.caller.as_ref().map(|_| self.tenant.as_deref().unwrap_or(NO_TENANT))
    }

    /// A cascade belongs to whoever published its `first` artifact. One that the holder began in public is everyone's.
    pub(crate) fn standing(&self, first: &AnyArtifact) -> Standing {
        let (owner, tenant) = (owner_of(first), self.tenant.as_deref());
        // Retention has dropped what began it, so only the id can still tell whose it is.
        if owner.is_none() && tenant.is_some() && !first.parents().is_empty() {
            return if first.correlation_id().has_prefix_of(tenant) { Standing::MayJoin } else { Standing::Foreign };
        }
        let is_owner_or_common = match (owner, self.group()) {
            (None, _) => true,
            (Some(owner), Some(group)) => owner == group,
            (Some(owner), None) => owner == NO_TENANT || tenant.is_none_or(|tenant| tenant == owner),
        };
        if is_owner_or_common && self.sees_or_published(first) {
            Standing::MayJoin
        } else if tenant.is_none() || owner == tenant {
            Standing::Forbidden
        } else {
            Standing::Foreign
        }
    }

    pub(crate) fn sees_or_published(&self, artifact: &AnyArtifact) -> bool {
        let published_by = artifact.header().metadata.as_ref().and_then(|metadata| metadata.published_by.as_ref());
        self.caller
            .as_ref()
            .is_none_or(|caller| caller.sees(artifact.visibility()) || published_by == Some(&caller.name))
    }

    /// Whether the publish is that of a tenant, and not of this publisher's.
    pub(crate) fn is_stranger_to(&self, publish: &AnyArtifact) -> bool {
        owner_of(publish).is_some_and(|owner| owner != NO_TENANT && Some(owner) != self.tenant.as_deref())
    }
}

/// The tenant whose caller made this publish, or else the tenant in its visibility.
pub(crate) fn owner_of(publish: &AnyArtifact) -> Option<&str> {
    let claimed_by = publish.header().metadata.as_ref().and_then(|metadata| metadata.claimed_by.as_deref());
    claimed_by.or(publish.visibility().owner())
}
