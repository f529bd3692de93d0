//! One run, from its start to the change that ends it.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use futures_util::task::AtomicWaker;
use smallvec::SmallVec;
use tracing::Instrument;

use super::Member;
use super::attempt::execute;
use super::outputs::{Outputs, error_artifact};
use crate::artifact::Origin;
use crate::board::{AgentId, Doom, RunKey, Start, Trail};
use crate::clock::Time;
use crate::report::Fault;
use crate::store::{Change, ChangeKind, RunRecord};
use crate::{AnyArtifact, Ctx, Failure};

pub(crate) struct Run {
    pub(super) key: RunKey,
    pub(super) agent: AgentId,
    pub(crate) member: Arc<Member>,
    pub(crate) inputs: SmallVec<[AnyArtifact; 2]>,
    pub(crate) trail: Arc<Trail>,
    pub(crate) tenant: Option<Arc<str>>,
    pub(super) doom: Option<Doom>,
    aborted: AtomicBool,
    waker: AtomicWaker,
    /// Its future has been dropped.
    ended: AtomicBool,
}

impl Run {
    pub(crate) fn new(member: Arc<Member>, start: Start<AnyArtifact>) -> Arc<Self> {
        let Start { key, agent, inputs, trail, tenant, doom } = start;
        let (aborted, waker, ended) = Default::default();
        Arc::new(Self { key, agent, member, inputs, trail, tenant, doom, aborted, waker, ended })
    }

    pub(crate) fn origin(&self) -> Origin {
        let mut inputs = SmallVec::with_capacity(self.inputs.len());
        self.inputs.iter().for_each(|input| inputs.push(input.id().clone()));
        Origin { agent: self.member.name().clone(), inputs }
    }

    pub(super) fn abort(&self) {
        self.aborted.store(true, Ordering::SeqCst);
        self.waker.wake();
    }

    pub(super) fn is_aborted(&self) -> bool {
        self.aborted.load(Ordering::SeqCst)
    }

    pub(crate) fn has_ended(&self) -> bool {
        self.ended.load(Ordering::Acquire)
    }

    /// Aborting a task would end its worker, which has other runs to do.
    async fn unless_aborted<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        std::future::poll_fn(|context| {
            if !self.is_aborted() {
                if let Poll::Ready(output) = work.as_mut().poll(context) {
                    return Poll::Ready(Some(output));
                }
                self.waker.register(context.waker());
            }
            if self.is_aborted() { Poll::Ready(None) } else { Poll::Pending }
        })
        .await
    }
}

/// Executes a run that starts `now`, and moves `now` to its end. `None` if it was aborted.
pub(super) async fn drive(ctx: &mut Ctx, now: &mut Time) -> Option<Change> {
    let (run, span) = (ctx.run.clone(), ctx.span());
    let outcome = run.unless_aborted(execute(ctx).instrument(span)).await;
    run.ended.store(true, Ordering::Release);
    let started_at = std::mem::replace(now, ctx.runtime.clock.now());
    outcome.map(|outcome| conclude(ctx, started_at, *now, outcome))
}

fn conclude(ctx: &Ctx, started_at: Time, now: Time, outcome: Result<Outputs, Fault>) -> Change {
    let Ctx { runtime, run, attempt: attempts } = ctx;
    let (origin, trail) = (Arc::new(run.origin()), run.trail.clone());
    let mut arrivals = SmallVec::new();
    let arrive = |artifact| arrivals.push(runtime.routes.arrival(artifact, false));
    let failure = match outcome {
        Ok(outputs) => {
            outputs.into_artifacts(run, &origin, now).for_each(arrive);
            None
        }
        Err(fault) => {
            let failure = Failure::new(origin.clone(), trail.clone(), *attempts, fault);
            tracing::warn!(agent = failure.agent(), correlation_id = %trail.cascade, kind = ?failure.kind(), "run failed");
            // A handler that fails must not feed itself, or another handler, for ever.
            let error = (!trail.after_error).then(|| error_artifact(run, &origin, &failure, now));
            error.into_iter().for_each(arrive);
            Some(failure)
        }
    };
    let record = RunRecord { origin, trail, started_at, finished_at: now, attempts: *attempts, failure };
    Change { arrivals, kind: ChangeKind::Finish(run.key, record) }
}
