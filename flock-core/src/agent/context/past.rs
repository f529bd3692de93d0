//! A run's own past: the ancestors of its inputs, and then the earlier turns of its cascade.
//!
//! A *turn* begins with a publish that finds no run of its cascade queued or executing, and the store has a record of
//! that publish. Everything before it is what the cascade held when it last settled.

use foldhash::HashSet;

use super::branches::FanOuts;
use crate::data::reads::Read;
use crate::store::Query;
use crate::{AnyArtifact, ArtifactId, Ctx, Error, Result};

/// How many artifacts are read at once, unless more are wanted.
const PAGE_SIZE: usize = 32;
/// How many ancestors are looked at beyond those that are wanted.
const MAX_ANCESTORS: usize = 1_000;
/// After skipping this many artifacts of other branches, the search jumps to before their fan-out. It jumps only once.
const MAX_SKIPPED: usize = 200;

/// Up to `count` artifacts that match `query` and that the run may see, newest first. Ancestors take priority.
pub(super) async fn of_run(ctx: &Ctx, query: &Query, count: usize) -> Result<Vec<AnyArtifact>> {
    let mut past = PastSearch::new(ctx, query, count);
    let has_all_ancestors = past.add_ancestors().await?;
    if has_all_ancestors {
        past.add_earlier_turns().await?;
    }
    past.chosen.truncate(count);
    ctx.services.store().artifacts(&Query::new().ids(past.chosen).newest_first()).await
}

struct PastSearch<'a> {
    ctx: &'a Ctx,
    query: Query,
    count: usize,
    /// The inputs and their ancestors, nearest first, whether or not the run may see them.
    ancestry: Vec<AnyArtifact>,
    ancestry_ids: HashSet<ArtifactId>,
    /// The result so far.
    chosen: Vec<ArtifactId>,
}

impl<'a> PastSearch<'a> {
    fn new(ctx: &'a Ctx, query: &Query, count: usize) -> Self {
        let ancestry = ctx.run.inputs.to_vec();
        let ancestry_ids = ancestry.iter().map(|input| input.id().clone()).collect();
        Self { ctx, query: query.clone().seen_by(ctx.reader()), count, ancestry, ancestry_ids, chosen: Vec::new() }
    }

    fn is_full(&self) -> bool {
        self.chosen.len() >= self.count
    }

    /// Walks the ancestors breadth first, in pages, since the output of an `all(..)` may have very many parents.
    ///
    /// Returns whether it visited every ancestor and still has room for more artifacts.
    async fn add_ancestors(&mut self) -> Result<bool> {
        let max_ancestry = self.ancestry.len().saturating_add(self.count).saturating_add(MAX_ANCESTORS);
        // The next parent to visit is `self.ancestry[child].parents()[nth_parent]`.
        let mut child = 0;
        let mut nth_parent = 0;
        while !self.is_full() && self.ancestry_ids.len() < max_ancestry {
            let mut page = Vec::new();
            while page.len() < PAGE_SIZE && child < self.ancestry.len() {
                match self.ancestry[child].parents().get(nth_parent) {
                    Some(parent) => {
                        nth_parent += 1;
                        if self.ancestry_ids.insert(parent.clone()) {
                            page.push(parent.clone());
                        }
                    }
                    None => {
                        child += 1;
                        nth_parent = 0;
                    }
                }
            }
            if page.is_empty() {
                return Ok(true);
            }
            for ancestor in self.ctx.services.store().artifacts(&Query::new().ids(page)).await? {
                if self.ctx.run.lineage.is_inner() && !self.ctx.is_of_own_cascade(&ancestor) {
                    continue;
                }
                if self.query.admits_at_any_depth(&ancestor) && self.ctx.may_read_cascade(ancestor.correlation_id()) {
                    self.chosen.push(ancestor.id().clone());
                }
                self.ancestry.push(ancestor);
            }
        }
        Ok(false)
    }

    /// Pages backwards through the cascade from the start of its last turn, skipping other branches of fan-outs.
    async fn add_earlier_turns(&mut self) -> Result<()> {
        let cascade = self.ctx.correlation_id();
        let Some(turn) = self.ctx.services.store().last_turn(cascade).await? else { return Ok(()) };
        self.ctx.run.totals().reads.add_types(Read::EarlierTurns, &self.query.types);
        let mut fan_outs = FanOuts::before(&turn, &self.ancestry, &self.ancestry_ids, &self.ctx.services).await?;
        let page_size = self.count.max(PAGE_SIZE);
        let query = self.query.clone().correlation_id(cascade).newest_first().limit(page_size);

        let mut cursor = turn;
        let mut skipped = 0;
        let mut has_jumped = false;
        let mut visited = HashSet::default();
        while !self.is_full() {
            let mut page = match self.ctx.query_unrecorded(query.clone().after(&cursor)).await {
                // Retention or pruning has dropped the cursor's artifact, and so everything before it.
                Err(Error::UnknownArtifact(_)) => return Ok(()),
                page => page?,
            };
            let next = page.last().filter(|_| page.len() == page_size).map(|last| last.id().clone());
            page.retain(|artifact| !self.ancestry_ids.contains(artifact.id()) && visited.insert(artifact.id().clone()));
            let other_branches = fan_outs.of_other_branches(&page).await?;
            skipped += page.extract_if(.., |artifact| other_branches.contains(artifact.id())).count();
            self.chosen.extend(page.iter().map(|artifact| artifact.id().clone()));

            cursor = match (next, fan_outs.outermost_source()) {
                (Some(next), _) if skipped < MAX_SKIPPED => next,
                (Some(_), Some(source)) if !has_jumped => {
                    skipped = 0;
                    has_jumped = true;
                    source.clone()
                }
                _ => return Ok(()),
            };
        }
        Ok(())
    }
}
