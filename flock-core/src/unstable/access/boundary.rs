//! The types that a flock takes and gives, also if it declares none.

use super::Access;
use crate::data::types::TypeInfo;
use crate::{FlockType, WorkflowError};

impl Access {
    /// The inputs that it declares, or else the types that may be published and that no agent publishes.
    pub fn inputs(&self) -> Vec<&'static TypeInfo> {
        let is_made =
            |info: &TypeInfo| self.outer_agents().flat_map(|it| it.outputs).any(|it| it.info.name == info.name);
        let mut types = self.types();
        types.retain(|info| self.is_input(info) && (self.workflow().is_some() || !is_made(info)));
        types
    }

    /// The outputs that it declares, or else the types that are published and never consumed.
    pub fn outputs(&self) -> Vec<&'static TypeInfo> {
        if let Some(workflow) = self.workflow().filter(|workflow| !workflow.outputs.is_empty()) {
            return workflow.outputs.to_vec();
        }
        let consumed =
            self.outer_agents().flat_map(|agent| agent.gates).flat_map(|gate| gate.slots).map(|slot| slot.info);
        let others: Vec<_> = consumed.chain(self.inputs()).chain([WorkflowError::INFO]).collect();
        let mut types = self.types();
        types.retain(|info| !self.is_only_for_inbox(info) && others.iter().all(|other| other.name != info.name));
        types
    }
}
