//! A workflow's declaration as plain `const` data.

use std::sync::atomic::AtomicBool;

use super::{AgentSpec, VisibilitySpec};
use crate::base::const_text::{hash_name, str_eq};
use crate::data::types::TypeInfo;

/// How deep an inner workflow may be nested. docs/composition.md states it.
pub(crate) const MAX_NESTING: usize = 16;

/// What a workflow declares.
#[derive(Debug)]
pub struct WorkflowSpec {
    /// The name of the struct.
    pub name: &'static str,
    /// Its doc comment.
    pub doc: &'static str,
    /// The types that may be published from outside.
    pub inputs: &'static [&'static TypeInfo],
    /// For each of `inputs`, the widest visibility that a publish can have.
    pub input_visibilities: &'static [VisibilitySpec],
    /// The types that the workflow produces as its results.
    pub outputs: &'static [&'static TypeInfo],
    /// Its agents. During `cargo build`, only the initializer of a `static` may look at them.
    pub members: &'static WorkflowMembers,
}

impl WorkflowSpec {
    /// What the names of its agents begin with when it is the body of `agent`, or is called by it. `backup` is given if
    /// it is the agent's fallback that uses it, since several agents may have one fallback.
    pub(crate) fn prefix(&self, agent: &str, backup: Option<&str>, is_body: bool) -> String {
        let parts = [Some(agent), backup, (!is_body).then_some(self.name)];
        parts.into_iter().flatten().flat_map(|part| [part, "/"]).collect()
    }

    /// The declared visibility of this type, if it is an input.
    pub(crate) fn input_visibility(&self, info: &TypeInfo) -> Option<VisibilitySpec> {
        let position = self.inputs.iter().position(|input| input.is(info))?;
        Some(self.input_visibilities[position])
    }
}

/// The agents of a workflow. `#[workflow]` keeps them in a `static`, so that a workflow which contains itself can be
/// described, and then refused in plain words.
#[derive(Debug)]
pub struct WorkflowMembers {
    pub(crate) agents: &'static [AgentSpec<'static>],
    /// Tells one `#[workflow]` from another, since a `const fn` can compare neither addresses nor `TypeId`s.
    pub(crate) id: u64,
    /// Whether the workflow, and all that is nested in it, passes its checks.
    pub(crate) is_sound: &'static bool,
    /// rustc follows the references in a `const`, and reports a circle of them as error E0391. It stops at a `static`
    /// with interior mutability, which this field gives without holding anything.
    _ends_const_validation: [AtomicBool; 0],
}

impl WorkflowMembers {
    /// `place` says where the workflow is declared, and is the same for no other.
    pub const fn new(agents: &'static [AgentSpec<'static>], place: &str, is_sound: &'static bool) -> Self {
        Self { agents, id: hash_name(place), is_sound, _ends_const_validation: [] }
    }

    /// For a workflow that is put together at run time. Whoever does that also checks it.
    pub(crate) fn leak<'a>(agents: impl IntoIterator<Item = AgentSpec<'a>>) -> &'static Self {
        let agents = agents.into_iter().map(|agent| AgentSpec {
            name: &*agent.name.to_owned().leak(),
            labels: &*agent.labels.to_vec().leak(),
            ..agent
        });
        Box::leak(Box::new(Self::new(Vec::from_iter(agents).leak(), "", &true)))
    }
}

/// Picks the value of [`AgentSpec::callees`] from the `N` entries of an agent's options.
#[derive(Debug)]
pub struct WorkflowList<const N: usize> {
    workflows: [&'static WorkflowSpec; N],
    len: usize,
}

impl<const N: usize> WorkflowList<N> {
    /// An entry is `None` for a tool that is a fn. A workflow that is both called and a tool is kept once.
    pub const fn new(entries: [Option<&'static WorkflowSpec>; N]) -> Self {
        static NO_MEMBERS: WorkflowMembers = WorkflowMembers::new(&[], "", &true);
        const UNUSED: &WorkflowSpec = &WorkflowSpec {
            name: "",
            doc: "",
            inputs: &[],
            input_visibilities: &[],
            outputs: &[],
            members: &NO_MEMBERS,
        };
        let mut list = Self { workflows: [UNUSED; N], len: 0 };
        each!(entry in &entries => {
            let Some(workflow) = *entry else { continue };
            let mut is_new = true;
            each!(known in list.as_slice() => { is_new &= !str_eq(known.name, workflow.name) });
            if is_new {
                list.workflows[list.len] = workflow;
                list.len += 1;
            }
        });
        list
    }

    /// The workflows, in the order of their first mention.
    pub const fn as_slice(&self) -> &[&'static WorkflowSpec] {
        self.workflows.split_at(self.len).0
    }
}
