//! Counts the crashes during a run, and fails a run that keeps killing its process.
//!
//! A dying process writes nothing, so the count is written ahead: the store always has what it would be if the process
//! died now. The run's end removes it, and a shutdown puts the old one back. Only a run that a restart has resumed
//! makes these writes, so the first crash is counted for no run.
//!
//! A crash adds *blame* only to a run that its driver has started alone. A stack overflow or a failed allocation
//! happens while the run's future is polled, whereas a kill from outside nearly always finds it waiting. So the first
//! weighs much more. The second still weighs something, since a run can kill its process from another thread.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use futures_util::FutureExt;
use tokio::sync::Notify;
use tokio::time::timeout;

use crate::agent::run::Resumed;
use crate::base::clock::Time;
use crate::data::report::Fault;
use crate::runtime::execution::{Executor, RunOutcome};
use crate::store::durable::CrashCount;
use crate::{Ctx, FailureKind};

const BLAME_WHILE_POLLED: u32 = 6;
const BLAME_WHILE_WAITING: u32 = 1;
const MAX_BLAME: u32 = 16;
/// How long a run that has begun is kept from going on while its count is written. It may hold a lock that the write
/// needs, such as that of a store which it is reading.
const MAX_WAIT_FOR_WRITE: Duration = Duration::from_millis(500);

/// Whether a run with this count is failed, and not started again.
pub(crate) fn is_deadly(count: CrashCount) -> bool {
    count.blame >= MAX_BLAME
}

/// [`Executor::run`] for a run that is resumed. `write_ahead` commits the run's count.
pub(crate) async fn run_counting_crashes<F: Future<Output = ()>>(
    executor: Executor<'_>,
    ctx: &mut Ctx,
    now: &mut Time,
    Resumed { crashes, is_alone }: Resumed,
    write_ahead: impl Fn(CrashCount) -> F,
) -> RunOutcome {
    if is_deadly(crashes) {
        return executor.fail(ctx, now, crash_fault(crashes)).await;
    }
    let expect_crash = |blame: u32| {
        write_ahead(CrashCount { crashes: crashes.crashes.saturating_add(1), blame: crashes.blame + blame })
    };
    let mut work = pin!(executor.run(ctx, now));
    if !is_alone {
        expect_crash(0).await;
        return work.await;
    }

    let woken = Arc::new(WakeSignal::default());
    let waker = Waker::from(woken.clone());
    expect_crash(BLAME_WHILE_POLLED).await;
    loop {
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
        _ = timeout(MAX_WAIT_FOR_WRITE, expect_crash(BLAME_WHILE_WAITING)).await;
        woken.0.notified().await;
        _ = timeout(MAX_WAIT_FOR_WRITE, expect_crash(BLAME_WHILE_POLLED)).await;
    }
}

#[derive(Default)]
struct WakeSignal(Notify);

impl Wake for WakeSignal {
    fn wake(self: Arc<Self>) {
        self.0.notify_one();
    }
}

fn crash_fault(count: CrashCount) -> Fault {
    let message = format!(
        "the process died {} times while it ran, as from a stack overflow or a lack of memory; mend the agent and \
         `retry` the run",
        count.crashes
    );
    Fault::new(FailureKind::Crash, message)
}
