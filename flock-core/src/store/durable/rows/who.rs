//! The stored form of a visibility.

use serde::{Deserialize, Serialize};

use crate::Visibility;
use crate::base::clock::Time;

/// How a store keeps a resolved visibility.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Who {
    #[default]
    Public,
    Private(Vec<String>),
    Tenant(String),
    Labelled(Vec<String>),
    NotBefore(Time),
    All(Vec<Who>),
}

impl From<&Visibility> for Who {
    fn from(visibility: &Visibility) -> Self {
        match visibility {
            Visibility::Public => Self::Public,
            Visibility::Private(agents) => Self::Private(agents.clone()),
            Visibility::Tenant(tenant) => Self::Tenant(tenant.clone()),
            Visibility::Labelled(labels) => Self::Labelled(labels.clone()),
            Visibility::NotBefore(end) => Self::NotBefore((*end).into()),
            Visibility::All(parts) => Self::All(parts.iter().map(Self::from).collect()),
            Visibility::After(..) | Visibility::Inherit => Self::Private(Vec::new()),
        }
    }
}

#[doc(hidden)]
impl From<Who> for Visibility {
    fn from(stored: Who) -> Self {
        match stored {
            Who::Public => Self::Public,
            Who::Private(agents) => Self::Private(agents),
            Who::Tenant(tenant) => Self::Tenant(tenant),
            Who::Labelled(labels) => Self::Labelled(labels),
            Who::NotBefore(end) => Self::NotBefore(end.into()),
            Who::All(parts) => Self::All(parts.into_iter().map(Self::from).collect()),
        }
    }
}
