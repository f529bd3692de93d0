//! Who may see an artifact.
//!
//! A visibility is *resolved* before it is stored: it is then one part or a flat `All` of parts, with no `After` or
//! `Inherit`. An *embargo* is a `NotBefore` part.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use serde::Serialize;

use crate::AnyArtifact;
use crate::base::clock::Time;

/// Beyond this many parts, those of one variant are merged, so that a large batch does not inherit a large visibility.
const MAX_PARTS: usize = 8;

/// Decides which agents an artifact triggers, and who can read it. The holder of the `Flock` sees everything.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
/// # #[tokio::main] async fn main() -> flock::Result<()> {
/// # let flock = Counting::builder().build().await?;
/// let secret = Text("the password is swordfish".into());
/// flock.publish(secret.clone()).visibility(Visibility::private(["auditor"])).await?;
/// let report = flock.run_until_idle().await?;
/// assert_eq!(report.withheld().len(), 1); // `counter` may not see it
///
/// flock.publish(secret).visibility(Visibility::private(["counter"])).await?;
/// flock.run_until_idle().await?;
/// let words = flock.get_by_type::<Words>().await?;
/// assert_eq!(words[0].visibility(), &Visibility::private(["counter"])); // what is made of a secret stays secret
/// # Ok(()) }
/// ```
///
/// Here `flock` is the one on the page of [`Flock`](crate::Flock).
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Visibility {
    /// Everyone.
    #[default]
    Public,
    /// Only the agents of these names.
    Private(Vec<String>),
    /// Only the agents of this tenant, and `per_tenant` agents.
    Tenant(String),
    /// Only agents that have all these labels.
    Labelled(Vec<String>),
    /// Nobody for the duration, and then as the second field says. It is stored with [`NotBefore`](Self::NotBefore).
    After(Duration, Box<Visibility>),
    /// Only those who may see everything that the run has read, or the artifact that a reply answers. It is stored as
    /// the visibility that results.
    Inherit,
    /// Nobody before this moment.
    NotBefore(#[serde(serialize_with = "super::serialize::rfc3339")] SystemTime),
    /// Only those whom every part admits. It needs at least one.
    All(Vec<Visibility>),
}

fn strings(items: impl IntoIterator<Item = impl Into<String>>) -> Vec<String> {
    items.into_iter().map(Into::into).collect()
}

impl Visibility {
    /// Only the agents of these names.
    pub fn private(agents: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Private(strings(agents))
    }

    /// Only the agents of this tenant, and `per_tenant` agents.
    pub fn tenant(tenant: impl Into<String>) -> Self {
        Self::Tenant(tenant.into())
    }

    /// Only agents that have all these labels.
    pub fn labelled(labels: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self::Labelled(strings(labels))
    }

    /// Nobody until `delay` has passed, and then as `then` says.
    pub fn after(delay: Duration, then: Self) -> Self {
        Self::After(delay, Box::new(then))
    }

    /// The parts that must all admit a viewer. A resolved visibility nests no deeper.
    pub(crate) fn parts(&self) -> &[Self] {
        match self {
            Self::All(parts) => parts,
            one => std::slice::from_ref(one),
        }
    }

    /// Flattens this into the stored form: no `After`, no part twice, and `inherited` in the place of `Inherit`.
    pub(crate) fn resolve(&self, now: Time, inherited: &Self) -> Self {
        let mut builder = VisibilityBuilder::default();
        builder.add(self, now, inherited);
        builder.build()
    }

    /// The visibility that admits only those whom all `sources` admit. An embargo that has ended is left out.
    pub(crate) fn inherited_from<'a>(sources: impl IntoIterator<Item = &'a Self>, now: Time) -> Self {
        let mut builder = VisibilityBuilder::default();
        for source in sources {
            builder.add(source, now, &Self::Public);
        }
        builder.embargo.take_if(|end| Time::from(*end) <= now);
        builder.build()
    }

    /// Why an outside publish cannot have this visibility, or `None` if it can.
    pub(crate) fn publish_error(&self, is_reply: bool) -> Option<&'static str> {
        match self {
            Self::Inherit if !is_reply => {
                Some("`Visibility::Inherit` needs inputs to inherit from, and a publish has none")
            }
            Self::Labelled(labels) if labels.is_empty() => {
                Some("`Visibility::labelled` has no label, so everyone would see it: give one, or use `Public`")
            }
            Self::All(parts) if parts.is_empty() => {
                Some("`Visibility::All` has no part, so everyone would see it: give one, or use `Public`")
            }
            Self::After(_, then) => then.publish_error(is_reply),
            Self::All(parts) => parts.iter().find_map(|part| part.publish_error(is_reply)),
            _ => None,
        }
    }

    /// The first tenant that a resolved visibility names.
    pub(crate) fn owner(&self) -> Option<&str> {
        self.parts().iter().find_map(|part| if let Self::Tenant(tenant) = part { Some(&**tenant) } else { None })
    }

    /// When the embargo of a resolved visibility ends.
    pub(crate) fn embargo(&self) -> Option<Time> {
        self.parts().iter().find_map(|part| if let Self::NotBefore(end) = part { Some((*end).into()) } else { None })
    }

    /// Whether this has every restriction of `other`, whenever their embargoes end. Both are resolved.
    pub(crate) fn is_within(&self, other: &Self) -> bool {
        let own = || self.parts().iter();
        let has_label = |label| own().any(|part| matches!(part, Self::Labelled(labels) if labels.contains(label)));
        other.parts().iter().all(|part| match part {
            Self::Public => true,
            Self::NotBefore(_) => self.embargo().is_some(),
            Self::Labelled(labels) => labels.iter().all(has_label),
            Self::Private(allowed) => {
                own().any(|part| matches!(part, Self::Private(agents) if agents.iter().all(|it| allowed.contains(it))))
            }
            part => self.parts().contains(part),
        })
    }

    /// Whether `viewer` may see the artifact once any embargo has ended.
    pub(crate) fn admits(&self, viewer: &Viewer<'_>) -> bool {
        self.parts().iter().all(|part| match part {
            Self::Public | Self::NotBefore(_) => true,
            Self::Private(agents) => agents.iter().any(|agent| viewer.has_name(agent)),
            Self::Tenant(tenant) => viewer.tenant == Some(tenant),
            Self::Labelled(labels) => labels.iter().all(|label| viewer.labels.contains(&label.as_str())),
            Self::After(..) | Self::Inherit | Self::All(_) => false,
        })
    }
}

/// Builds a resolved visibility that has the restrictions of every visibility added to it.
#[derive(Default)]
struct VisibilityBuilder {
    parts: Vec<Visibility>,
    /// The latest end of any embargo added.
    embargo: Option<SystemTime>,
}

impl VisibilityBuilder {
    fn add(&mut self, visibility: &Visibility, now: Time, inherited: &Visibility) {
        match visibility {
            Visibility::Public => {}
            Visibility::NotBefore(end) => self.embargo = self.embargo.max(Some(*end)),
            Visibility::After(delay, then) => {
                let end = now.after(*delay);
                self.embargo = self.embargo.max(Some(end.into()));
                self.add(then, end, inherited);
            }
            Visibility::Inherit => self.add(inherited, now, &Visibility::Public),
            Visibility::All(parts) => {
                for part in parts {
                    self.add(part, now, inherited);
                }
            }
            part if self.parts.contains(part) => {}
            part => {
                self.parts.push(part.clone());
                if self.parts.len() > MAX_PARTS {
                    self.merge_parts();
                }
            }
        }
    }

    /// Intersects the `Private` parts into one, and unites the `Labelled` parts into one.
    fn merge_parts(&mut self) {
        let mut common_agents: Option<Vec<String>> = None;
        let mut all_labels = BTreeSet::new();
        for part in std::mem::take(&mut self.parts) {
            match (part, &mut common_agents) {
                (Visibility::Private(agents), Some(common)) => common.retain(|agent| agents.contains(agent)),
                (Visibility::Private(agents), None) => common_agents = Some(agents),
                (Visibility::Labelled(labels), _) => all_labels.extend(labels),
                (other, _) => self.parts.push(other),
            }
        }
        self.parts.extend(common_agents.map(Visibility::Private));
        if !all_labels.is_empty() {
            self.parts.push(Visibility::labelled(all_labels));
        }
    }

    fn build(mut self) -> Visibility {
        self.parts.extend(self.embargo.map(Visibility::NotBefore));
        if self.parts.len() > 1 { Visibility::All(self.parts) } else { self.parts.pop().unwrap_or_default() }
    }
}

/// The properties of an agent that a visibility is checked against.
pub(crate) struct Viewer<'a> {
    pub(crate) name: &'a str,
    pub(crate) labels: &'a [&'a str],
    pub(crate) tenant: Option<&'a str>,
    /// For an inner agent: the callers that let it read in their names.
    pub(crate) delegators: &'a [Arc<str>],
}

impl Viewer<'_> {
    fn has_name(&self, name: &str) -> bool {
        self.name == name || self.delegators.iter().any(|delegator| **delegator == *name)
    }
}

/// An agent or a caller that reads from a store: an owned [`Viewer`], with the time that embargoes are checked against.
#[derive(Clone, Debug)]
pub(crate) struct ReaderIdentity {
    pub(crate) name: String,
    pub(crate) labels: Vec<String>,
    pub(crate) tenant: Option<String>,
    delegators: Vec<Arc<str>>,
    pub(crate) now: Time,
}

impl ReaderIdentity {
    pub(crate) fn new(viewer: &Viewer<'_>, now: Time) -> Self {
        let labels = strings(viewer.labels.iter().copied());
        let tenant = viewer.tenant.map(str::to_owned);
        Self { name: viewer.name.to_owned(), labels, tenant, delegators: viewer.delegators.to_vec(), now }
    }

    /// Somebody outside the process.
    pub(crate) fn of_caller(name: &str, labels: &[String], tenant: Option<&str>, now: Time) -> Self {
        let tenant = tenant.map(str::to_owned);
        Self { name: name.to_owned(), labels: labels.to_vec(), tenant, delegators: Vec::new(), now }
    }

    pub(crate) fn sees(&self, visibility: &Visibility) -> bool {
        self.sees_after_embargo(visibility) && visibility.embargo().is_none_or(|end| end <= self.now)
    }

    pub(crate) fn sees_after_embargo(&self, visibility: &Visibility) -> bool {
        let labels: Vec<_> = self.labels.iter().map(String::as_str).collect();
        let tenant = self.tenant.as_deref();
        visibility.admits(&Viewer { name: &self.name, labels: &labels, tenant, delegators: &self.delegators })
    }

    pub(crate) fn sees_all(&self, artifacts: &[AnyArtifact]) -> bool {
        artifacts.iter().all(|artifact| self.sees(artifact.visibility()))
    }
}

impl fmt::Display for Visibility {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Public => f.write_str("public"),
            Self::Private(agents) if agents.is_empty() => f.write_str("hidden from every agent"),
            Self::Private(agents) => write!(f, "private to {}", agents.join(", ")),
            Self::Tenant(tenant) => write!(f, "for tenant {tenant}"),
            Self::Labelled(labels) => write!(f, "labelled {}", labels.join(", ")),
            Self::After(delay, then) => write!(f, "embargoed for {delay:?}, then {then}"),
            Self::Inherit => f.write_str("as visible as what was read"),
            Self::NotBefore(_) => f.write_str("embargoed"),
            Self::All(parts) => f.write_str(&parts.iter().map(Self::to_string).collect::<Vec<_>>().join(" and ")),
        }
    }
}
