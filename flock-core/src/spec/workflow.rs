//! A workflow's declaration as plain `const` data.

use super::VisibilitySpec;
use crate::data::types::TypeInfo;

/// What a workflow declares beside its agents.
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
}

impl WorkflowSpec {
    /// The declared visibility of this type, if it is an input.
    pub(crate) fn input_visibility(&self, info: &TypeInfo) -> Option<VisibilitySpec> {
        let position = self.inputs.iter().position(|input| input.is(info))?;
        Some(self.input_visibilities[position])
    }
}
