//! Removes old cascades that nothing needs.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::read::{texts, times};
use super::{Durable, PAGE};
use crate::base::clock::Time;
use crate::store::{Filter, Table};
use crate::{CorrelationId, Error, Result};

/// How many cascades go at once. Commits wait meanwhile.
const AT_ONCE: usize = 10 * PAGE;

/// By stand-in, some of its members.
type MembersOf = HashMap<CorrelationId, Vec<CorrelationId>>;

impl Durable {
    /// Gives the number of cascades that went.
    pub(crate) async fn prune(&self, before: Time) -> Result<usize> {
        let early = Filter { times: times(None, Some(before)), own_board: true, ..Filter::default() };
        let mut pages = self.pages(Table::Artifacts, early);
        let mut removed = 0;
        loop {
            let mut old = BTreeSet::new();
            while old.len() < AT_ONCE
                && let Some(page) = pages.next().await?
            {
                old.extend(page.into_iter().map(|row| CorrelationId::from(row.cascade)));
            }
            if old.is_empty() {
                return Ok(removed);
            }
            removed += self.remove_unless_needed(old, before).await?;
        }
    }

    async fn remove_unless_needed(&self, mut old: BTreeSet<CorrelationId>, before: Time) -> Result<usize> {
        let _no_commits = self.writing.lock().await;
        let pending: Vec<_> = self.pending().await?.into_iter().map(|(_, work)| work).collect();
        let mut needed: HashSet<_> = pending.iter().flat_map(|it| it.cascades()).cloned().collect();
        let members_of = self.stand_ins_before(&old).await?;
        for cascades in texts(old.iter().chain(members_of.keys())).chunks(PAGE) {
            let recent = Filter { cascades: cascades.to_vec(), times: times(Some(before), None), ..Filter::default() };
            for table in [Table::Artifacts, Table::Records] {
                needed.extend(self.select(table, recent.clone()).await?.into_iter().map(|row| row.cascade.into()));
            }
        }
        let mut open: Vec<_> = members_of.keys().filter(|id| needed.contains(*id)).collect();
        while let Some(stand_in) = open.pop() {
            open.extend(members_of.get(stand_in).into_iter().flatten().filter(|id| needed.insert((*id).clone())));
        }
        old.retain(|cascade| !needed.contains(cascade));
        let count = old.len();
        if count > 0 {
            let deserted =
                self.deserted(members_of.into_keys().filter(|id| !needed.contains(id)).collect(), &old).await?;
            self.backend.remove(texts(old.iter().chain(&deserted))).await.map_err(Error::Store)?;
        }
        Ok(count)
    }

    /// The stand-ins that these cascades are behind, however far, each with the members that lead to it.
    async fn stand_ins_before(&self, cascades: &BTreeSet<CorrelationId>) -> Result<MembersOf> {
        let mut members_of = MembersOf::default();
        let mut open = Vec::from_iter(cascades.iter().cloned());
        while !open.is_empty() {
            for (member, stand_in) in self.memberships_of(std::mem::take(&mut open).iter().collect()).await? {
                if !members_of.contains_key(&stand_in) {
                    open.push(stand_in.clone());
                }
                members_of.entry(stand_in).or_default().push(member);
            }
        }
        Ok(members_of)
    }

    /// Those of the stand-ins that have no member left once `leaving` has gone.
    async fn deserted(
        &self,
        mut stand_ins: HashSet<CorrelationId>,
        leaving: &BTreeSet<CorrelationId>,
    ) -> Result<HashSet<CorrelationId>> {
        let lists = self.members_of(stand_ins.clone()).await?;
        let members: HashSet<_> = stand_ins.iter().flat_map(|id| lists[id].cascades()).collect();
        let staying = members.into_iter().filter(|id| !leaving.contains(id)).collect();
        let mut stand_ins_of = HashMap::<_, Vec<_>>::default();
        for (member, stand_in) in self.memberships_of(staying).await? {
            stand_ins_of.entry(member).or_default().push(stand_in);
        }
        let mut open: Vec<_> = stand_ins_of.keys().filter(|member| !stand_ins.contains(*member)).collect();
        while let Some(member) = open.pop() {
            open.extend(stand_ins_of.get(member).into_iter().flatten().filter(|id| stand_ins.remove(*id)));
        }
        Ok(stand_ins)
    }
}
