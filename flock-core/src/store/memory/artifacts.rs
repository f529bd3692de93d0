//! Reads artifacts from the memory store, in steps.

use std::collections::BTreeSet;
use std::ops::Range;

use super::{Contents, MemoryStore, STEP, STEPS_PER_YIELD};
use crate::base::const_text::hash_name;
use crate::data::visibility::ReaderIdentity;
use crate::store::{Query, Scan};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Error, Result};

type Candidates<'a> = Box<dyn DoubleEndedIterator<Item = (i64, &'a AnyArtifact)> + 'a>;

impl MemoryStore {
    pub(in crate::store) async fn scan(&self, query: &Query) -> Result<Scan> {
        let mut scan = Scan::new(query);
        if let Some(ids) = &query.ids {
            scan.listed = Some(self.positions_of(ids).await);
        }
        scan.positions.end = self.step(|contents| contents.end);
        if let Some(id) = &query.after {
            scan.pass(query, self.cursor(id).await?);
        }
        Ok(scan)
    }

    /// What a bounded number of steps finds, which may be nothing.
    pub(in crate::store) fn next_page(&self, query: &Query, scan: &mut Scan) -> Vec<AnyArtifact> {
        let mut page = Vec::new();
        for _ in 0..STEPS_PER_YIELD {
            self.step(|contents| contents.scan_step(query, scan, &mut page));
            if scan.is_done() {
                break;
            }
        }
        page
    }

    pub(in crate::store) async fn first_artifact_of(&self, cascade: &CorrelationId) -> Option<AnyArtifact> {
        self.in_steps(|contents| {
            let is_indexed = contents.artifacts_by_cascade.catch_up(&contents.artifacts, STEP);
            is_indexed.then(|| contents.first_artifact_of(cascade).cloned())
        })
        .await
    }

    /// Whether retention has dropped an artifact of this id that `reader` could see.
    pub(in crate::store) fn has_dropped(&self, id: &ArtifactId, reader: Option<&ReaderIdentity>) -> bool {
        let dropped_ids = &self.contents.lock().dropped_ids;
        match dropped_ids.get(id) {
            Some(dropped) => reader.is_none_or(|reader| reader.sees(dropped.visibility())),
            None => dropped_ids.time_if_forgotten(id).is_some(),
        }
    }

    pub(in crate::store) async fn index_ids(&self) {
        self.positions_of(&[]).await;
    }

    async fn positions_of(&self, ids: &[ArtifactId]) -> BTreeSet<i64> {
        let mut positions = BTreeSet::new();
        let mut rest = ids.iter();
        self.in_steps(|contents| {
            if !contents.by_id.catch_up(&contents.artifacts, STEP) {
                return None;
            }
            positions.extend(rest.by_ref().take(STEP).filter_map(|id| contents.by_id.get(id)));
            (rest.len() == 0).then_some(())
        })
        .await;
        positions
    }

    /// The positions that an artifact takes or took. They are an empty range if only its time is known.
    async fn cursor(&self, id: &ArtifactId) -> Result<Range<i64>> {
        let stored = self.positions_of(std::slice::from_ref(id)).await.pop_first();
        let known = stored.or_else(|| self.step(|contents| Some(contents.dropped_ids.get(id)?.position)));
        if let Some(position) = known {
            return Ok(position..position + 1);
        }
        let time = self.step(|contents| contents.dropped_ids.time_if_forgotten(id));
        let time = time.ok_or_else(|| Error::UnknownArtifact(id.clone()))?;
        // Only what has outlasted retention is older, so this search is short.
        let mut next = 0;
        self.in_steps(|contents| {
            let mut rest = contents.artifacts.range(next..i64::MAX);
            for (position, artifact) in rest.by_ref().take(STEP) {
                if artifact.header().created_at >= time {
                    return Some(());
                }
                next = position + 1;
            }
            rest.next().is_none().then_some(())
        })
        .await;
        Ok(next..next)
    }
}

impl Contents {
    fn scan_step(&mut self, query: &Query, scan: &mut Scan, page: &mut Vec<AnyArtifact>) {
        let Some(candidates) = self.candidates(query, scan) else { return };
        let candidates = if query.newest_first { Box::new(candidates.rev()) } else { candidates };
        let mut remaining = scan.remaining;
        let mut resume_after = None;
        for (nth, (position, artifact)) in (1..).zip(candidates) {
            if query.admits(artifact) {
                page.push(artifact.clone());
                remaining -= 1;
            }
            if remaining == 0 || nth == STEP {
                resume_after = Some(position);
                break;
            }
        }
        scan.remaining = remaining;
        match resume_after {
            Some(position) => scan.pass(query, position..position + 1),
            None => scan.finish(),
        }
    }

    /// What is left of the scan, from the narrowest index. `None` if that index needs more steps to catch up.
    fn candidates<'a>(&'a mut self, query: &Query, scan: &'a Scan) -> Option<Candidates<'a>> {
        let Self { artifacts, by_type, artifacts_by_cascade, .. } = self;
        let artifacts = &*artifacts;
        let range = scan.positions.clone();
        let mut get = artifacts.getter();
        let mut at = move |position: i64| Some((position, get(position)?));
        Some(if let Some(listed) = &scan.listed {
            Box::new(listed.range(range).copied().filter_map(at))
        } else if let Some(cascade) = &query.correlation_id {
            artifacts_by_cascade.catch_up(artifacts, STEP).then_some(())?;
            Box::new(artifacts_by_cascade.own.within(cascade, range).filter_map(at))
        } else if let [type_name] = &query.types[..] {
            by_type.catch_up(artifacts, STEP).then_some(())?;
            let of_type = by_type.get(&hash_name(type_name)).into_iter().flat_map(move |log| log.range(range.clone()));
            Box::new(of_type.filter_map(move |(position, ())| at(position)))
        } else {
            Box::new(artifacts.range(range))
        })
    }
}
