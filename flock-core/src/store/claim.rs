//! Whose a cascade is, and so who may publish into it. A commit checks this for a cascade that may be new.

use crate::AnyArtifact;
use crate::visibility::Reader;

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

    /// To whom a cascade belongs if this publisher begins it under an id of its own choice, whatever the visibility.
    pub(crate) fn claim(&self) -> Option<&str> {
        self.caller.as_ref().map(|_| self.tenant.as_deref().unwrap_or(NO_TENANT))
    }

    /// A cascade belongs to whoever published its `first` artifact. One that the holder began in public is everyone's.
    pub(crate) fn standing(&self, first: &AnyArtifact) -> Standing {
        let claimed_by = first.header().markings.as_ref().and_then(|markings| markings.claimed_by.as_deref());
        let owner = claimed_by.or(first.visibility().owner());
        let is_owner_or_common = match (owner, self.claim()) {
            (None, _) => true,
            (Some(owner), Some(claim)) => owner == claim,
            (Some(owner), None) => owner == NO_TENANT || self.tenant.as_deref().is_none_or(|tenant| tenant == owner),
        };
        let sees = self.caller.as_ref().is_none_or(|caller| caller.sees(first.visibility()));
        if is_owner_or_common && sees {
            Standing::MayJoin
        } else if self.tenant.is_none() || owner == self.tenant.as_deref() {
            Standing::Forbidden
        } else {
            Standing::Foreign
        }
    }
}
