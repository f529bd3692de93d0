//! Agent Skills: folders of instructions and files that a model loads when it wants them.
//!
//! `folder` reads the skills into memory, `front_matter` checks each `SKILL.md`, and `offer` has what a model gets.
//! A model's request is only ever looked up in memory, so no path that it writes reaches the file system.

#[cfg(feature = "skills")]
mod folder;
#[cfg(feature = "skills")]
mod front_matter;
mod offer;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use uuid::Uuid;

pub(crate) use self::offer::TOOL_NAMES;

/// The name under which a skill has its main file, also if that is saved as `skill.md`.
const SKILL_FILE: &str = "SKILL.md";

/// A set of [Agent Skills](https://agentskills.io/specification). Cloning it is cheap.
///
/// Give it to [`FlockBuilder::skills`](crate::FlockBuilder::skills). An agent names its own with `skills("..")`.
#[derive(Clone, Default)]
pub struct Skills {
    by_name: BTreeMap<String, Arc<Skill>>,
}

#[cfg_attr(not(feature = "skills"), allow(dead_code))]
struct Skill {
    name: String,
    description: String,
    /// What follows the front matter.
    body: String,
    /// By their paths within the skill, with `/`. One that cannot be loaded has the reason.
    files: BTreeMap<String, Result<TextFile, &'static str>>,
    /// Changes with anything that a model could read.
    digest: String,
}

#[cfg_attr(not(feature = "skills"), allow(dead_code))]
struct TextFile {
    text: String,
    /// Of the bytes as they are saved.
    sha256: String,
}

impl Skills {
    /// The names of the skills, sorted.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.by_name.keys().map(String::as_str)
    }

    /// Adds `others`, each in place of any skill of its name.
    pub(crate) fn extend(&mut self, others: Self) {
        self.by_name.extend(others.by_name);
    }

    /// An error message for each of the skills of `agent` that is not among these.
    pub(crate) fn missing(&self, agent: &str, names: &[&str]) -> Vec<String> {
        let fix = if self.by_name.is_empty() {
            "give the builder `.skills(Skills::open(folder)?)`, or a definition `skills = \"folder\"`".to_owned()
        } else {
            let known = Vec::from_iter(self.names()).join(", ");
            format!("it needs a folder of that name with a {SKILL_FILE}; there are {known}")
        };
        let missing = names.iter().filter(|name| !self.by_name.contains_key(**name));
        missing.map(|name| format!("the agent `{agent}` uses the skill {name:?}, which is missing: {fix}")).collect()
    }

    /// What these skills add to the identity of a request. `None` if there are none.
    pub(crate) fn digest_of(&self, names: &[&str]) -> Option<String> {
        let digests: String = self.named(names).map(|skill| skill.digest.as_str()).collect();
        (!digests.is_empty()).then(|| Uuid::new_v5(&Uuid::NAMESPACE_OID, digests.as_bytes()).simple().to_string())
    }

    /// Each once, and sorted.
    fn named(&self, names: &[&str]) -> impl Iterator<Item = &Arc<Skill>> {
        BTreeSet::from_iter(names).into_iter().filter_map(|name| self.by_name.get(*name))
    }
}

impl fmt::Debug for Skills {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.names()).finish()
    }
}
