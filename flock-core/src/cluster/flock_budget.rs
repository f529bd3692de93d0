//! Adds up in the store what all processes have used of the flock's budget.

use super::entries::{by_key, from_json, kind, to_json};
use super::node::ClusterNode;
use crate::Result;
use crate::agent::budget::UnsavedUse;
use crate::store::durable::BudgetUse;
use crate::store::shared::{SharedEntry, WriteSet};

impl ClusterNode {
    pub(super) async fn stored_budget_use(&self) -> Result<BudgetUse> {
        let entry = self.find(by_key(BudgetUse::KEY)).await?.pop();
        entry.map_or(Ok(BudgetUse::default()), |entry| from_json(&entry.data))
    }

    /// Adds to `edit` what this process has used since it last did so, and gives the new total. Call it inside the
    /// transaction.
    pub(super) async fn add_budget_use(&self, unsaved: &UnsavedUse, edit: &mut WriteSet) -> Result<BudgetUse> {
        let total = self.stored_budget_use().await? + unsaved.change;
        edit.put.push(SharedEntry {
            key: BudgetUse::KEY.to_owned(),
            kind: kind::BUDGET.to_owned(),
            data: to_json(&total)?,
            ..SharedEntry::default()
        });
        Ok(total)
    }
}
