//! Who calls.

use flock_core::Flock;
use flock_core::unstable::Access;

/// A caller, who sees what an agent of the same name, labels and tenant would.
///
/// The default is anonymous, and sees only what is public. Your own routes can take `Extension<Identity>`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Identity {
    name: String,
    labels: Vec<String>,
    tenant: Option<String>,
    is_operator: bool,
}

impl Identity {
    /// A caller who also sees what is `Private` to this name.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    /// A caller who sees everything, and may run any agent.
    pub fn operator() -> Self {
        Self { is_operator: true, ..Self::new("operator") }
    }

    /// Adds labels, for what is `Labelled`.
    pub fn with_labels(mut self, labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.labels.extend(labels.into_iter().map(Into::into));
        self
    }

    /// Sets the tenant whose artifacts it sees. What it publishes stays with that tenant unless it says
    /// otherwise, and it cannot publish to another.
    pub fn with_tenant(self, tenant: impl Into<String>) -> Self {
        Self { tenant: Some(tenant.into()), ..self }
    }

    /// Its name, unless it is anonymous.
    pub fn name(&self) -> Option<&str> {
        Some(&*self.name).filter(|name| !name.is_empty())
    }

    /// Its labels.
    pub fn labels(&self) -> &[String] {
        &self.labels
    }

    /// Its tenant.
    pub fn tenant(&self) -> Option<&str> {
        self.tenant.as_deref()
    }

    /// Whether it sees everything.
    pub fn is_operator(&self) -> bool {
        self.is_operator
    }

    pub(crate) fn access(&self, flock: &Flock) -> Access {
        if self.is_operator {
            Access::unrestricted(flock.clone())
        } else {
            Access::restricted(flock.clone(), &self.name, &self.labels, self.tenant())
        }
    }
}
