//! Counts the crashes during a run, and fails a run that keeps killing its process.
//!
//! A dying process writes nothing, so the count is written ahead: the store always has what it would be if the process
//! died now. The run's end removes it, and a shutdown puts the old one back. Only a run that a restart has resumed pays
//! for this, so the first crash is counted for none.
//!
//! A crash adds *blame* only to a run that the [`quarantine`](super::quarantine) has started alone. A stack overflow or
//! an allocation happens while the run's future is polled, whereas a kill from outside nearly always finds it waiting.
//! So the first weighs much more. The second still weighs something, since a run can kill from another thread.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};

use futures_util::FutureExt;
use tokio::sync::Notify;

use crate::agent::run::{Resumed, Run};
use crate::base::clock::Time;
use crate::data::report::Fault;
use crate::runtime::Runtime;
use crate::runtime::execution::{Executor, RunOutcome};
use crate::store::durable::CrashCount;
use crate::store::{Change, ChangeKind, PendingWork};
use crate::{Ctx, FailureKind};

const BLAME_WHILE_POLLED: u32 = 6;
const BLAME_WHILE_WAITING: u32 = 1;
const MAX_BLAME: u32 = 16;

/// [`Executor::run`] for a run that a restart has resumed.
pub(super) async fn run_counting_crashes(
    runtime: &Arc<Runtime>,
    executor: Executor<'_>,
    ctx: &mut Ctx,
    now: &mut Time,
    Resumed { crashes, is_alone }: Resumed,
) -> RunOutcome {
    if crashes.blame >= MAX_BLAME {
        return executor.fail(ctx, now, crash_fault(crashes)).await;
    }
    let run = ctx.run.clone();
    let expect_crash = async |blame: u32| {
        let count = CrashCount { crashes: crashes.crashes.saturating_add(1), blame: crashes.blame + blame };
        write_ahead(runtime, &run, count).await;
    };
    let mut work = pin!(executor.run(ctx, now));
    if !is_alone {
        expect_crash(0).await;
        return work.await;
    }

    let woken = Arc::new(WakeSignal::default());
    let waker = Waker::from(woken.clone());
    loop {
        expect_crash(BLAME_WHILE_POLLED).await;
        loop {
            if let Poll::Ready(outcome) = work.as_mut().poll(&mut Context::from_waker(&waker)) {
                return outcome;
            }
            // A run that has only yielded goes on without two commits.
            tokio::task::yield_now().await;
            if woken.0.notified().now_or_never().is_none() {
                break;
            }
        }
        expect_crash(BLAME_WHILE_WAITING).await;
        woken.0.notified().await;
    }
}

#[derive(Default)]
struct WakeSignal(Notify);

impl Wake for WakeSignal {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

async fn write_ahead(runtime: &Arc<Runtime>, run: &Run, count: CrashCount) {
    let edit = (PendingWork::crash_key(&run.origin().run_id()), Some(PendingWork::Crashes(count)));
    let change = Change::without_artifacts(ChangeKind::Bookkeeping, vec![edit]);
    // Whoever has aborted the run has had the last word on its count.
    if let Some(commit) = runtime.locked(|locked| (!run.is_aborted()).then(|| locked.submit(change))) {
        // It fails only if the flock has closed, which aborts the run.
        _ = commit.wait(runtime).await;
    }
}

/// The edit that gives a run the count that it was resumed with, because it was stopped and did not crash.
pub(super) fn restore_count(run: &Run) -> Option<(String, Option<PendingWork>)> {
    let crashes = run.resumed()?.crashes;
    let earlier = (crashes != CrashCount::default()).then_some(PendingWork::Crashes(crashes));
    Some((PendingWork::crash_key(&run.origin().run_id()), earlier))
}

fn crash_fault(count: CrashCount) -> Fault {
    let message = format!(
        "the process died {} times while it ran, as from a stack overflow or a lack of memory; mend the agent and \
         `retry` the run",
        count.crashes
    );
    Fault::new(FailureKind::Crash, message)
}
