//! After a crash, starts the runs that may have caused it apart from each other, so that the innocent get to end.
//!
//! A *suspect* is a run that [`crash_count`](crate::runtime::crash_count) has on record as executing when a process
//! died. The suspects start in *rounds*, the most suspicious first, and each round waits for the one before. All other
//! runs wait for the suspects, but not for long.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use tokio::task::AbortHandle;
use tokio::time::timeout;

use super::pending::crash_key;
use super::scheduler::Scheduler;
use crate::agent::run::{Resumed, Run};
use crate::board::RunKey;
use crate::runtime::{Locked, Runtime};
use crate::store::durable::CrashCount;

/// Up to this many equally suspicious runs start one at a time. More share this many rounds, so that thousands of model
/// calls do not take hours. Each further crash then narrows the suspects to one round's.
const MAX_ROUNDS: usize = 16;
/// How long the runs that are not suspects wait.
const MAX_HOLD: Duration = Duration::from_secs(10);
/// How long a round may hold up the next, doubled for each crash of its runs. A run may never end, or wait for another.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Quarantine {
    /// The runs that wait for the suspects, in their order. `None` if none have to.
    others: Option<Vec<RunKey>>,
    /// The runs of the current round that may not have ended.
    round: Vec<RunKey>,
    task: Option<AbortHandle>,
}

struct Round {
    runs: Vec<RunKey>,
    patience: Duration,
}

impl Quarantine {
    /// From now on no run starts until it is released.
    pub(super) fn begin(&mut self) {
        self.others = Some(Vec::new());
    }

    /// Gives a new run to the scheduler.
    #[inline]
    pub(super) fn admit(&mut self, scheduler: &mut Scheduler, run: Arc<Run>) {
        match &mut self.others {
            Some(others) => {
                others.push(run.key);
                scheduler.hold(run);
            }
            None => scheduler.enqueue(run),
        }
    }

    /// True if the current round has just ended.
    #[inline]
    pub(super) fn take_end_of_round(&mut self, scheduler: &Scheduler) -> bool {
        if self.round.is_empty() {
            return false;
        }
        while self.round.pop_if(|key| scheduler.get(*key).is_none()).is_some() {}
        self.round.is_empty()
    }

    pub(super) fn stop(&mut self) {
        if let Some(task) = std::mem::take(self).task {
            task.abort();
        }
    }
}

impl Locked<'_> {
    /// Sorts the runs that a restore has started into suspects and others. `stored` has the store's crash counts by
    /// their keys, and is left with those of runs that no longer exist.
    pub(super) fn quarantine_suspects(&mut self, stored: &mut HashMap<String, CrashCount>) {
        let mut take_count = |run: &Run| {
            let key = (!stored.is_empty()).then(|| crash_key(run));
            key.and_then(|key| stored.remove(&key)).unwrap_or_default()
        };
        let local = &mut self.state.local;
        for run in local.claiming.values() {
            run.set_resumed(Resumed { crashes: take_count(run), is_alone: false });
        }
        let mut suspects = Vec::new();
        local.quarantine.others.get_or_insert_default().retain(|key| {
            let Some(run) = local.scheduler.get(*key) else { return false };
            let crashes = take_count(run);
            let is_suspect = crashes.crashes > 0;
            if is_suspect {
                suspects.push((run.clone(), crashes));
            } else {
                run.set_resumed(Resumed { crashes, is_alone: false });
            }
            !is_suspect
        });

        if suspects.is_empty() {
            return self.release_others();
        }
        tracing::warn!(runs = suspects.len(), "runs that were executing at a crash resume apart from each other");
        let task = self.runtime.tokio.spawn(release_all(self.runtime.clone(), into_rounds(suspects)));
        self.state.local.quarantine.task = Some(task.abort_handle());
    }

    fn release_others(&mut self) {
        let local = &mut self.state.local;
        for key in local.quarantine.others.take().unwrap_or_default() {
            local.scheduler.release(key);
        }
    }

    fn release_round(&mut self, runs: Vec<RunKey>) {
        let local = &mut self.state.local;
        for key in &runs {
            local.scheduler.release(*key);
        }
        local.quarantine.round = runs;
    }
}

fn into_rounds(mut suspects: Vec<(Arc<Run>, CrashCount)>) -> Vec<Round> {
    suspects.sort_by_key(|(_, count)| Reverse((count.blame, count.crashes)));
    let mut rounds = Vec::new();
    for equals in suspects.chunk_by(|(_, one), (_, other)| one == other) {
        let crashes = equals[0].1;
        for round in equals.chunks(equals.len().div_ceil(MAX_ROUNDS)) {
            for (run, _) in round {
                run.set_resumed(Resumed { crashes, is_alone: round.len() == 1 });
            }
            let patience = PATIENCE.saturating_mul(2_u32.saturating_pow(crashes.crashes));
            rounds.push(Round { runs: round.iter().map(|(run, _)| run.key).collect(), patience });
        }
    }
    rounds
}

async fn release_all(runtime: Arc<Runtime>, rounds: Vec<Round>) {
    let until_resumed = || runtime.poll_on_idle(|locked| (!locked.is_paused()).then_some(()));
    let mut release_suspects = std::pin::pin!(async {
        for Round { runs, patience } in rounds {
            until_resumed().await;
            runtime.locked(|locked| locked.release_round(runs));
            let ended = runtime.poll_on_idle(|locked| locked.state.local.quarantine.round.is_empty().then_some(()));
            _ = timeout(patience, ended).await;
        }
    });
    until_resumed().await;
    let has_rounds_left = timeout(MAX_HOLD, &mut release_suspects).await.is_err();
    runtime.locked(|locked| locked.release_others());
    if has_rounds_left {
        release_suspects.await;
    }
}
