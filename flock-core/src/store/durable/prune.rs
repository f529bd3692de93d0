//! Removes old cascades that nothing needs.

use std::collections::BTreeSet;

use foldhash::HashSet;

use super::read::{enough, times};
use super::{Durable, PAGE};
use crate::clock::Time;
use crate::store::{Filter, Table};
use crate::{Error, Result};

/// How many cascades go at once. Commits wait meanwhile.
const AT_ONCE: usize = 10 * PAGE;

impl Durable {
    /// Gives the number of cascades that went.
    pub(crate) async fn prune(&self, before: Time) -> Result<usize> {
        let (mut next, mut removed) = (0, 0);
        loop {
            let mut old = BTreeSet::new();
            let filter = Filter { times: times(None, Some(before)), positions: next..i64::MAX, ..Filter::default() };
            let note = |row: crate::store::Row| {
                next = row.position + 1;
                old.insert(row.cascade);
                Ok(enough(old.len() == AT_ONCE))
            };
            self.scan(Table::Artifacts, filter, note).await?;
            if old.is_empty() {
                return Ok(removed);
            }
            removed += self.remove_unless_needed(old, before).await?;
        }
    }

    async fn remove_unless_needed(&self, old: BTreeSet<String>, before: Time) -> Result<usize> {
        let _no_commits = self.writing.lock().await;
        let pending: Vec<_> = self.pending().await?.into_iter().map(|(_, work)| work).collect();
        let mut needed: HashSet<_> = pending.iter().flat_map(|it| it.cascades()).map(ToString::to_string).collect();
        let mut old = Vec::from_iter(old);
        for (cascades, table) in
            old.chunks(PAGE).flat_map(|it| [(it, Table::Artifacts), (it, Table::Records)]).collect::<Vec<_>>()
        {
            let recent = Filter { cascades: cascades.to_vec(), times: times(Some(before), None), ..Filter::default() };
            needed.extend(self.select(table, recent).await?.into_iter().map(|row| row.cascade));
        }
        old.retain(|cascade| !needed.contains(cascade));
        let count = old.len();
        if count > 0 {
            self.backend.remove(old).await.map_err(Error::Store)?;
        }
        Ok(count)
    }
}
