//! Visibility as Python Flock writes it.

use std::time::SystemTime;

use flock_core::Visibility as Resolved;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::time::{format_duration, parse_duration};
use crate::visibility::{embargo, parts};

const MAX_NAMES: usize = 256;
const MAX_NAME_BYTES: usize = 512;

/// Who may see an artifact.
#[derive(Clone, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", deny_unknown_fields)]
pub(crate) enum Visibility {
    /// Everyone.
    Public {},
    /// The agents and callers of these names.
    Private { agents: Vec<String> },
    /// Those who have all these labels.
    Labelled { required_labels: Vec<String> },
    /// Those of this tenant.
    Tenant { tenant_id: String },
    /// Nobody until `ttl` has passed, and then as `then` says, or everyone.
    After {
        /// An ISO 8601 duration, such as `PT15M`.
        ttl: String,
        #[serde(default)]
        then: Option<Box<Visibility>>,
    },
    /// Those whom every part admits.
    All { parts: Vec<Visibility> },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub(crate) enum VisibilityKind {
    Public,
    Private,
    Labelled,
    Tenant,
    After,
    All,
}

impl VisibilityKind {
    pub(crate) fn of(visibility: &Resolved) -> Self {
        match visibility {
            _ if embargo(visibility).is_some() => Self::After,
            Resolved::Public => Self::Public,
            Resolved::Private(_) => Self::Private,
            Resolved::Labelled(_) => Self::Labelled,
            Resolved::Tenant(_) => Self::Tenant,
            _ => Self::All,
        }
    }
}

impl Visibility {
    pub(crate) fn of(visibility: &Resolved, created_at: SystemTime) -> Self {
        let part = |part: &Resolved| match part {
            Resolved::Private(agents) => Some(Self::Private { agents: agents.clone() }),
            Resolved::Labelled(labels) => Some(Self::Labelled { required_labels: labels.clone() }),
            Resolved::Tenant(tenant) => Some(Self::Tenant { tenant_id: tenant.clone() }),
            _ => None,
        };
        let mut parts: Vec<_> = parts(visibility).iter().filter_map(part).collect();
        let lasting = if parts.len() > 1 { Self::All { parts } } else { parts.pop().unwrap_or(Self::Public {}) };
        match embargo(visibility).map(|end| end.duration_since(created_at).unwrap_or_default()) {
            Some(ttl) => Self::After { ttl: format_duration(ttl), then: Some(Box::new(lasting)) },
            None => lasting,
        }
    }

    pub(crate) fn read(self) -> Result<Resolved, String> {
        let check = |field: &str, names: &[String]| {
            let fits = |name: &String| (1..=MAX_NAME_BYTES).contains(&name.len()) && !name.contains('\0');
            let rule = || format!("`{field}` takes 1 to {MAX_NAMES} names of 1 to {MAX_NAME_BYTES} bytes");
            ((1..=MAX_NAMES).contains(&names.len()) && names.iter().all(fits)).then_some(()).ok_or_else(rule)
        };
        Ok(match self {
            Self::Public {} => Resolved::Public,
            Self::Private { agents } => check("agents", &agents).map(|()| Resolved::Private(agents))?,
            Self::Labelled { required_labels: it } => check("required_labels", &it).map(|()| Resolved::Labelled(it))?,
            Self::Tenant { tenant_id } => {
                check("tenant_id", std::slice::from_ref(&tenant_id)).map(|()| Resolved::Tenant(tenant_id))?
            }
            Self::After { ttl, then } => {
                let delay = parse_duration(&ttl).map_err(|error| format!("`ttl` is no ISO 8601 duration: {error}"))?;
                Resolved::after(delay, then.map_or(Ok(Resolved::Public), |then| then.read())?)
            }
            Self::All { parts } => {
                let is_simple = |part: &Self| !matches!(part, Self::All { .. } | Self::After { .. });
                if !(1..=MAX_NAMES).contains(&parts.len()) || !parts.iter().all(is_simple) {
                    return Err(format!("`parts` takes 1 to {MAX_NAMES} visibilities that have no parts of their own"));
                }
                Resolved::All(parts.into_iter().map(Self::read).collect::<Result<_, _>>()?)
            }
        })
    }
}
