//! Keeps the losses of `all(..)` gates, so that they outlast a restart, and on Temporal the workflow that noted them.

use super::DurableStore;
use super::read::to_strings;
use super::rows::{self, LOST};
use crate::Result;
use crate::base::clock::Time;
use crate::board::Loss;
use crate::store::{Filter, Row, Table};

impl DurableStore {
    pub(crate) fn loss_to_row(&self, loss: &Loss, at: Time) -> serde_json::Result<Row> {
        let gate = &self.gate_names[loss.gate];
        let row = rows::record(LOST, &loss.cascade, at, &loss.publish)?;
        Ok(Row { id: gate.shape.clone(), agent: gate.agent.clone(), ..row })
    }

    /// `None` if this flock does not have the gate. A damaged record counts as a loss for all of its cascade.
    fn row_to_loss(&self, row: &Row) -> Option<Loss> {
        let gate = self.gate_names.iter().position(|name| name.agent == row.agent && name.shape == row.id)?;
        Some(Loss { cascade: row.cascade.as_str().into(), gate, publish: rows::header(row).unwrap_or_default() })
    }

    pub(crate) async fn losses(&self) -> Result<Vec<Loss>> {
        let mut losses = Vec::new();
        let mut pages = self.pages(Table::Records, loss_filter());
        while self.plan.has_collector
            && let Some(page) = pages.next().await?
        {
            losses.extend(page.iter().filter_map(|row| self.row_to_loss(row)));
        }
        Ok(losses)
    }

    #[cfg(feature = "cluster")]
    pub(crate) async fn losses_in(&self, cascades: Vec<&crate::CorrelationId>) -> Result<Vec<Loss>> {
        if !self.plan.has_collector {
            return Ok(Vec::new());
        }
        let rows = self.select_in_cascades(cascades, Table::Records, loss_filter()).await?;
        Ok(rows.iter().filter_map(|row| self.row_to_loss(row)).collect())
    }
}

fn loss_filter() -> Filter {
    Filter { kinds: to_strings([LOST]), own_board: true, ..Filter::default() }
}
