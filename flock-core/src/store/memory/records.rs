//! Reads runs and histories from the memory store, in steps.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};

use super::{Contents, MemoryStore, Record, STEP};
use crate::CorrelationId;
use crate::base::clock::Time;
use crate::store::history::Bookmark;
use crate::store::{History, RunEnd, RunQuery, RunRecord};

/// A read starts afresh once retention has dropped this many runs that its caller still holds.
const MAX_STALE_RUNS: u64 = 1_000;

/// The progress of one read of a history.
struct HistoryRead {
    /// All but the records.
    history: History,
    /// The position before which retention had dropped the cascade's entries when the read began.
    trimmed_before: i64,
    /// What is left to read: a cascade, whether its own records or its shared ones, and their positions.
    sources: Vec<(CorrelationId, bool, Range<i64>)>,
    records: BTreeMap<i64, Record>,
}

impl MemoryStore {
    pub(in crate::store) async fn runs(&self, query: &RunQuery) -> Vec<RunRecord> {
        let limit = query.limit.unwrap_or(usize::MAX);
        let mut positions = 0..self.step(|contents| contents.end);
        let mut to_skip = query.skip;
        let mut found = Vec::new();
        self.in_steps(|contents| {
            let mut records = contents.records.range(positions.clone());
            for _ in 0..STEP {
                let next = if query.newest_first { records.next_back() } else { records.next() };
                let Some((position, record)) = next.filter(|_| found.len() < limit) else { return Some(()) };
                positions = if query.newest_first { positions.start..position } else { position + 1..positions.end };
                match record.as_run().filter(|run| query.admits(run)) {
                    Some(_) if to_skip > 0 => to_skip -= 1,
                    admitted => found.extend(admitted.map(Cow::into_owned)),
                }
            }
            None
        })
        .await;
        found
    }

    /// Shows `visit` the runs before a position, newest first, until it breaks.
    pub(in crate::store) async fn visit_runs(
        &self,
        mut before: i64,
        mut visit: impl FnMut(RunEnd<&RunRecord>) -> ControlFlow<()>,
    ) {
        self.in_steps(|contents| {
            let mut records = contents.records.range(0..before).rev();
            for _ in 0..STEP {
                let Some((position, record)) = records.next() else { return Some(()) };
                before = position;
                if record.read_end(position, &mut visit).is_some_and(|flow| flow.is_break()) {
                    return Some(());
                }
            }
            None
        })
        .await;
    }

    pub(in crate::store) async fn history(&self, cascade: &CorrelationId, after: Option<&Bookmark>) -> History {
        let mut progress: Option<HistoryRead> = None;
        let HistoryRead { mut history, records, .. } = self
            .in_steps(|contents| {
                if !contents.records_by_cascade.catch_up(&contents.records, STEP) {
                    return None;
                }
                let trimmed_before = contents.trimmed(cascade).map_or(0, |trimmed| trimmed.before);
                progress.take_if(|read| read.trimmed_before != trimmed_before);
                contents.history_step(progress.get_or_insert_with(|| contents.begin_history(cascade, after)));
                progress.take_if(|read| read.sources.is_empty())
            })
            .await;
        for (position, record) in records {
            match record {
                Record::Run(run) => history.push_run(position, *run),
                Record::PlainRun { .. } => {
                    if let Some(run) = record.as_run() {
                        history.push_run(position, run.into_owned());
                    }
                }
                Record::Aborted(run) => history.aborted.push((position, *run)),
                Record::Expired(expired) => history.expired.push(*expired),
                Record::Withheld(withheld) => history.withheld.push(*withheld),
            }
        }
        history
    }

    pub(in crate::store) async fn runs_shared_with(&self, cascades: &[&CorrelationId], since: Time) -> Vec<RunRecord> {
        let mut runs = Vec::new();
        let mut cascades = cascades;
        let mut before = i64::MAX;
        self.in_steps(|contents| {
            let [cascade, rest @ ..] = cascades else { return Some(()) };
            if !contents.records_by_cascade.catch_up(&contents.records, STEP) {
                return None;
            }
            let positions = contents.records_by_cascade.shared.within(cascade, 0..before).rev();
            let shared = positions.filter_map(|at| Some((at, contents.records.get(at)?.as_run()?)));
            let count_before = runs.len();
            for (position, run) in shared.take_while(|(_, run)| run.finished_at >= since).take(STEP) {
                runs.push(run.into_owned());
                before = position;
            }
            if runs.len() - count_before < STEP {
                cascades = rest;
                before = i64::MAX;
            }
            None
        })
        .await;
        runs
    }
}

impl Contents {
    fn begin_history(&self, cascade: &CorrelationId, after: Option<&Bookmark>) -> HistoryRead {
        let trimmed = self.trimmed(cascade);
        let trimmed_before = trimmed.map_or(0, |trimmed| trimmed.before);
        let forgotten = trimmed.map(|trimmed| trimmed.forgotten.clone()).unwrap_or_default();
        let after = after.filter(|bookmark| {
            bookmark.position >= trimmed_before && forgotten.spending.runs <= bookmark.forgotten_runs + MAX_STALE_RUNS
        });
        let positions = after.map_or(0, |bookmark| bookmark.position)..self.end;

        // The first is `cascade` itself.
        let cascades = self.stand_ins.with_stand_ins(cascade);
        let notes = cascades.iter().filter_map(|id| self.notes.get(*id));
        let mut stops: Vec<_> = notes.flat_map(|notes| &notes.stopped_by).collect();
        stops.sort_unstable();
        let bookmark = Bookmark {
            position: self.end,
            stand_ins: cascades[1..].iter().copied().cloned().collect(),
            forgotten_runs: after.map_or(forgotten.spending.runs, |bookmark| bookmark.forgotten_runs),
            ..Bookmark::default()
        };
        let history = History {
            cancelled: self.is_cancelled(cascade),
            stopped_by: stops.into_iter().map(|(_, cause)| cause.clone()).collect(),
            forgotten,
            is_continuation: after.is_some(),
            bookmark,
            ..History::default()
        };
        let mut sources = vec![(cascade.clone(), true, positions.clone())];
        sources.extend(cascades.into_iter().map(|id| (id.clone(), false, positions.clone())));
        HistoryRead { history, trimmed_before, sources, records: BTreeMap::new() }
    }

    fn history_step(&self, HistoryRead { sources, records, .. }: &mut HistoryRead) {
        for _ in 0..STEP {
            let Some((cascade, is_own, positions)) = sources.last_mut() else { return };
            let index = if *is_own { &self.records_by_cascade.own } else { &self.records_by_cascade.shared };
            match index.within(cascade, positions.clone()).next() {
                Some(position) => {
                    records.extend(self.records.get(position).map(|record| (position, record.clone())));
                    positions.start = position + 1;
                }
                None => _ = sources.pop(),
            }
        }
    }
}
