//! The stored form of a visibility.

use serde::{Deserialize, Serialize};

use crate::Visibility;
use crate::base::clock::Time;

/// A [`Visibility`] whose `After` and `Inherit` have been resolved.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum StoredVisibility {
    #[default]
    Public,
    Private(Vec<String>),
    Tenant(String),
    Labelled(Vec<String>),
    NotBefore(Time),
    All(Vec<StoredVisibility>),
}

impl From<&Visibility> for StoredVisibility {
    fn from(visibility: &Visibility) -> Self {
        match visibility {
            Visibility::Public => Self::Public,
            Visibility::Private(agents) => Self::Private(agents.clone()),
            Visibility::Tenant(tenant) => Self::Tenant(tenant.clone()),
            Visibility::Labelled(labels) => Self::Labelled(labels.clone()),
            Visibility::NotBefore(end) => Self::NotBefore((*end).into()),
            Visibility::All(parts) => Self::All(parts.iter().map(Self::from).collect()),
            // Both are resolved before a commit. If one were not, nobody could see the value.
            Visibility::After(..) | Visibility::Inherit => Self::Private(Vec::new()),
        }
    }
}

#[doc(hidden)]
impl From<StoredVisibility> for Visibility {
    fn from(stored: StoredVisibility) -> Self {
        match stored {
            StoredVisibility::Public => Self::Public,
            StoredVisibility::Private(agents) => Self::Private(agents),
            StoredVisibility::Tenant(tenant) => Self::Tenant(tenant),
            StoredVisibility::Labelled(labels) => Self::Labelled(labels),
            StoredVisibility::NotBefore(end) => Self::NotBefore(end.into()),
            StoredVisibility::All(parts) => Self::All(parts.into_iter().map(Self::from).collect()),
        }
    }
}
