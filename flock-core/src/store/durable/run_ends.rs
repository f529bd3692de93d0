//! Reads the ends of runs from a backend's rows, newest first.

use std::ops::ControlFlow;

use super::DurableStore;
use super::rows::{self, ABORTED};
use crate::Result;
use crate::store::{Filter, Row, RunEnd, RunRecord, Table};

pub(super) fn to_end(row: &Row) -> Result<RunEnd> {
    Ok(RunEnd { position: row.position, run: rows::to_run(row)?, is_aborted: row.kind == ABORTED })
}

impl DurableStore {
    /// Shows `visit` the runs that pass a filter, until it breaks. The filter's limit only sizes the first page.
    pub(in crate::store) async fn visit_runs(
        &self,
        filter: Filter,
        mut visit: impl FnMut(RunEnd<&RunRecord>) -> ControlFlow<()>,
    ) -> Result<()> {
        let filter = Filter { newest_first: true, needs_payload: false, ..filter };
        let mut pages = self.pages(Table::Records, filter.clone());
        while let Some(page) = pages.next().await? {
            for row in page.iter().filter(|row| filter.admits(row)) {
                if visit(to_end(row)?.as_ref()).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }
}
