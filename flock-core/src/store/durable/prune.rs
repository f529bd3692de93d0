//! Removes old cascades that nothing needs.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::read::{time_range, to_strings};
use super::{DurableStore, PAGE_SIZE};
use crate::base::clock::Time;
use crate::store::{Filter, Table};
use crate::{AnyArtifact, CorrelationId, Error, Result};

/// Roughly how many cascades are removed in one step. Commits wait during each step.
const CASCADES_PER_REMOVAL: usize = 10 * PAGE_SIZE;

/// For each stand-in cascade, the members through which it was found. It may have more.
type MembersByStandIn = HashMap<CorrelationId, Vec<CorrelationId>>;

impl DurableStore {
    /// Removes the cascades that no pending work needs and in which nothing has happened since `before`. Returns how
    /// many.
    pub(crate) async fn prune(&self, before: Time) -> Result<usize> {
        let old_artifacts = Filter { times: time_range(None, Some(before)), own_board: true, ..Filter::default() };
        let mut pages = self.pages(Table::Artifacts, old_artifacts);
        let mut removed = 0;
        loop {
            let mut old = BTreeSet::new();
            while old.len() < CASCADES_PER_REMOVAL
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

    /// One step of [`prune`](Self::prune). Each of the `candidates` has an artifact that is older than `before`.
    async fn remove_unless_needed(&self, mut candidates: BTreeSet<CorrelationId>, before: Time) -> Result<usize> {
        let _no_commits = self.write_state.lock().await;

        // A cascade is needed if pending work names it, or if it has a recent row.
        let pending = self.pending().await?;
        let mut needed: HashSet<_> = pending.iter().flat_map(|(_, work)| work.cascades()).cloned().collect();
        let stand_ins = self.stand_ins_containing(&candidates).await?;
        for cascades in to_strings(candidates.iter().chain(stand_ins.keys())).chunks(PAGE_SIZE) {
            let recent =
                Filter { cascades: cascades.to_vec(), times: time_range(Some(before), None), ..Filter::default() };
            for table in [Table::Artifacts, Table::Records] {
                needed.extend(self.select(table, recent.clone()).await?.into_iter().map(|row| row.cascade.into()));
            }
        }

        // The members of a needed stand-in cascade are needed too.
        let mut stack: Vec<_> = stand_ins.keys().filter(|id| needed.contains(*id)).collect();
        while let Some(stand_in) = stack.pop() {
            for member in stand_ins.get(stand_in).into_iter().flatten() {
                if needed.insert(member.clone()) {
                    stack.push(member);
                }
            }
        }

        candidates.retain(|cascade| !needed.contains(cascade));
        self.keep_calls_of_kept_cascades(&mut candidates).await?;
        if !candidates.is_empty() {
            let unneeded = stand_ins.into_keys().filter(|id| !needed.contains(id)).collect();
            let emptied = self.emptied_stand_ins(unneeded, &candidates).await?;
            let removal = self.backend.remove(to_strings(candidates.iter().chain(&emptied))).await;
            // One that has failed may have landed all the same.
            self.set_prune_mark(crate::base::id::random());
            removal.map_err(Error::Store)?;
            candidates.iter().for_each(|cascade| self.tallies.remove(cascade));
        }
        Ok(candidates.iter().filter(|cascade| !cascade.is_call()).count())
    }

    /// A call goes with the cascade around it. That is older, and so is among these `candidates` or earlier ones.
    async fn keep_calls_of_kept_cascades(&self, candidates: &mut BTreeSet<CorrelationId>) -> Result<()> {
        let mut is_kept = HashMap::default();
        for call in Vec::from_iter(candidates.iter().filter(|cascade| cascade.is_call()).cloned()) {
            let Some(input) = self.first_artifact(&call).await? else { continue };
            let outermost = input.outermost_correlation_id();
            if !is_kept.contains_key(outermost) {
                let stays = !candidates.contains(outermost) && self.first_artifact(outermost).await?.is_some();
                is_kept.insert(outermost.clone(), stays);
            }
            if is_kept[outermost] {
                candidates.remove(&call);
            }
        }
        Ok(())
    }

    pub(crate) async fn first_artifact(&self, cascade: &CorrelationId) -> Result<Option<AnyArtifact>> {
        let filter = Filter { cascades: to_strings([cascade]), limit: 1, own_board: true, ..Filter::default() };
        Ok(self.load_artifacts(self.select(Table::Artifacts, filter).await?).await?.pop())
    }

    /// The stand-in cascades that have one of `cascades` as a member, directly or through another stand-in.
    async fn stand_ins_containing(&self, cascades: &BTreeSet<CorrelationId>) -> Result<MembersByStandIn> {
        let mut stand_ins = MembersByStandIn::default();
        let mut frontier = Vec::from_iter(cascades.iter().cloned());
        while !frontier.is_empty() {
            let memberships = self.memberships_of(frontier.iter().collect()).await?;
            frontier.clear();
            for (member, stand_in) in memberships {
                if !stand_ins.contains_key(&stand_in) {
                    frontier.push(stand_in.clone());
                }
                stand_ins.entry(stand_in).or_default().push(member);
            }
        }
        Ok(stand_ins)
    }

    /// Narrows `stand_ins` to those that have no member left once the cascades in `removed` are gone.
    async fn emptied_stand_ins(
        &self,
        mut stand_ins: HashSet<CorrelationId>,
        removed: &BTreeSet<CorrelationId>,
    ) -> Result<HashSet<CorrelationId>> {
        let member_lists = self.members_of(stand_ins.clone()).await?;
        let members: HashSet<_> = stand_ins.iter().flat_map(|id| member_lists[id].cascades()).collect();
        let remaining = members.into_iter().filter(|id| !removed.contains(id)).collect();
        // A member that was pruned earlier is still listed, but has no membership row.
        let mut stand_ins_by_member = HashMap::<_, Vec<_>>::default();
        for (member, stand_in) in self.memberships_of(remaining).await? {
            stand_ins_by_member.entry(member).or_default().push(stand_in);
        }

        // Each remaining member keeps its stand-ins, and each of those keeps its own.
        let mut stack: Vec<_> = stand_ins_by_member.keys().filter(|member| !stand_ins.contains(*member)).collect();
        while let Some(member) = stack.pop() {
            for stand_in in stand_ins_by_member.get(member).into_iter().flatten() {
                if stand_ins.remove(stand_in) {
                    stack.push(stand_in);
                }
            }
        }
        Ok(stand_ins)
    }
}
