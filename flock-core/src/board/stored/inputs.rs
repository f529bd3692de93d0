//! The stored form of what goes into a board: artifacts with their verdicts.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::base::clock::Time;
use crate::board::{Arrival, Company, Finding, GateId, Verdict};
use crate::data::key::JoinKey;

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredArrival<T> {
    pub(crate) token: T,
    plain: bool,
    embargo: Option<Time>,
    verdicts: Vec<StoredVerdict>,
}

impl<T> From<Arrival<T>> for StoredArrival<T> {
    fn from(Arrival { token, plain, embargo, verdicts }: Arrival<T>) -> Self {
        Self { token, plain, embargo, verdicts: verdicts.iter().map(Into::into).collect() }
    }
}

impl<T> From<StoredArrival<T>> for Arrival<T> {
    fn from(StoredArrival { token, plain, embargo, verdicts }: StoredArrival<T>) -> Self {
        Self { token, plain, embargo, verdicts: verdicts.into_iter().map(Into::into).collect() }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct StoredVerdict {
    gate: GateId,
    slot: usize,
    #[serde(default, skip_serializing_if = "Company::is_default")]
    company: Company,
    /// The tenant and the finding. `None` stands for no tenant and `Accepted`.
    details: Option<(Option<Arc<str>>, StoredFinding)>,
}

impl From<&Verdict> for StoredVerdict {
    fn from(Verdict { gate, slot, company, details }: &Verdict) -> Self {
        let details = details.as_deref().map(|(tenant, finding)| (tenant.clone(), finding.into()));
        Self { gate: *gate, slot: *slot, company: *company, details }
    }
}

impl From<StoredVerdict> for Verdict {
    fn from(StoredVerdict { gate, slot, company, details }: StoredVerdict) -> Self {
        Self { gate, slot, company, details: details.map(|(tenant, finding)| Box::new((tenant, finding.into()))) }
    }
}

#[derive(Clone, Serialize, Deserialize)]
enum StoredFinding {
    Accepted,
    Keyed(Box<[u8]>),
    Faulted(Box<str>),
}

impl From<&Finding> for StoredFinding {
    fn from(finding: &Finding) -> Self {
        match finding {
            Finding::Accepted => Self::Accepted,
            Finding::Keyed(JoinKey(key)) => Self::Keyed(key.clone()),
            Finding::Faulted(message) => Self::Faulted(message.clone()),
        }
    }
}

impl From<StoredFinding> for Finding {
    fn from(finding: StoredFinding) -> Self {
        match finding {
            StoredFinding::Accepted => Self::Accepted,
            StoredFinding::Keyed(key) => Self::Keyed(JoinKey(key)),
            StoredFinding::Faulted(message) => Self::Faulted(message),
        }
    }
}
