//! A run's own past: the ancestors of its inputs, and then the earlier turns of its cascade.
//!
//! A *turn* begins with a publish that finds no run of its cascade queued or executing, and the store has a record of
//! that publish. All that stands before it is what the cascade held when it last came to rest.

use foldhash::HashSet;

use super::branches::FanOuts;
use crate::store::Query;
use crate::{AnyArtifact, ArtifactId, Ctx, Error, Result};

/// How many artifacts are read at once, unless more are wanted.
const PAGE: usize = 32;
/// How many ancestors are looked at beyond those that are wanted.
const MAX_ANCESTORS: usize = 1_000;
/// After so many artifacts of other branches, the search goes on before their fan-out.
const MAX_SKIPPED: usize = 200;

/// Up to `count` that pass `query` and that the run may see, newest first. Ancestors have the first claim.
pub(super) async fn of_run(ctx: &Ctx, query: &Query, count: usize) -> Result<Vec<AnyArtifact>> {
    let mut past = Past::new(ctx, query, count);
    if past.add_ancestors().await? {
        past.add_earlier_turns().await?;
    }
    past.chosen.truncate(count);
    ctx.services.store().artifacts(&Query::new().ids(past.chosen).newest_first()).await
}

struct Past<'a> {
    ctx: &'a Ctx,
    query: Query,
    count: usize,
    /// The inputs and their ancestors, nearest first, whether or not the run may see them.
    lineage: Vec<AnyArtifact>,
    in_lineage: HashSet<ArtifactId>,
    chosen: Vec<ArtifactId>,
}

impl<'a> Past<'a> {
    fn new(ctx: &'a Ctx, query: &Query, count: usize) -> Self {
        let lineage = ctx.run.inputs.to_vec();
        let in_lineage = lineage.iter().map(|input| input.id().clone()).collect();
        Self { ctx, query: query.clone().seen_by(ctx.reader()), count, lineage, in_lineage, chosen: Vec::new() }
    }

    fn is_full(&self) -> bool {
        self.chosen.len() >= self.count
    }

    /// True if it has found every ancestor, and still has room. A gather may have very many, so it reads them in pages.
    async fn add_ancestors(&mut self) -> Result<bool> {
        let most = self.lineage.len().saturating_add(self.count).saturating_add(MAX_ANCESTORS);
        let (mut child, mut nth_parent) = (0, 0);
        while !self.is_full() && self.in_lineage.len() < most {
            let mut page = Vec::new();
            while page.len() < PAGE && child < self.lineage.len() {
                match self.lineage[child].parents().get(nth_parent) {
                    Some(parent) => {
                        nth_parent += 1;
                        if self.in_lineage.insert(parent.clone()) {
                            page.push(parent.clone());
                        }
                    }
                    None => (child, nth_parent) = (child + 1, 0),
                }
            }
            if page.is_empty() {
                return Ok(true);
            }
            for ancestor in self.ctx.services.store().artifacts(&Query::new().ids(page)).await? {
                if self.query.admits(&ancestor) && self.ctx.reaches(ancestor.correlation_id()) {
                    self.chosen.push(ancestor.id().clone());
                }
                self.lineage.push(ancestor);
            }
        }
        Ok(false)
    }

    async fn add_earlier_turns(&mut self) -> Result<()> {
        let cascade = self.ctx.correlation_id();
        let Some(turn) = self.ctx.services.store().last_turn(cascade).await? else { return Ok(()) };
        let mut fan_outs = FanOuts::before(&turn, &self.lineage, &self.in_lineage, &self.ctx.services).await?;
        let page_size = self.count.max(PAGE);
        let query = self.query.clone().correlation_id(cascade).newest_first().limit(page_size);

        let (mut cursor, mut skipped, mut has_jumped) = (turn, 0, false);
        let mut looked_at = HashSet::default();
        while !self.is_full() {
            let mut page = match self.ctx.visible(query.clone().after(&cursor)).await {
                // Retention or pruning has dropped it, and so all before it.
                Err(Error::UnknownArtifact(_)) => return Ok(()),
                page => page?,
            };
            let next = page.last().filter(|_| page.len() == page_size).map(|last| last.id().clone());
            page.retain(|it| !self.in_lineage.contains(it.id()) && looked_at.insert(it.id().clone()));
            let foreign = fan_outs.of_other_branches(&page).await?;
            skipped += page.extract_if(.., |it| foreign.contains(it.id())).count();
            self.chosen.extend(page.iter().map(|it| it.id().clone()));

            cursor = match (next, fan_outs.outermost_source()) {
                (Some(next), _) if skipped < MAX_SKIPPED => next,
                (Some(_), Some(source)) if !has_jumped => {
                    (skipped, has_jumped) = (0, true);
                    source.clone()
                }
                _ => return Ok(()),
            };
        }
        Ok(())
    }
}
