//! One run, from its task's start to the change that ends it.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Poll;

use futures_util::task::AtomicWaker;
use smallvec::SmallVec;
use tracing::Instrument;

use super::attempt::execute;
use super::outputs::{Outputs, error_artifact};
use super::{Member, Runtime};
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
        Origin {
            agent: self.member.name().clone(),
            inputs: self.inputs.iter().map(|input| input.id().clone()).collect(),
        }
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

    /// Unlike a task's abort handle, this exists before the task does, so starting a run takes the lock only once.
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

/// The task of one run.
pub(super) async fn drive(runtime: Arc<Runtime>, run: Arc<Run>) {
    let started_at = runtime.clock.now();
    let mut ctx = Ctx::new(runtime, run.clone());
    let span = ctx.span();
    let outcome = run.unless_aborted(execute(&mut ctx).instrument(span)).await;
    run.ended.store(true, Ordering::Release);
    let change = outcome.map(|outcome| conclude(&ctx, started_at, outcome));
    ctx.runtime.locked(|state| state.end_task(&run, change));
}

fn conclude(ctx: &Ctx, started_at: Time, outcome: Result<Outputs, Fault>) -> Change {
    let Ctx { runtime, run, attempt: attempts } = ctx;
    let (origin, trail, now) = (Arc::new(run.origin()), run.trail.clone(), runtime.clock.now());
    let arrival = |artifact| runtime.routes.arrival(artifact, false);
    let (arrivals, failure) = match outcome {
        Ok(outputs) => (outputs.into_artifacts(run, &origin, now).map(arrival).collect(), None),
        Err(fault) => {
            let failure = Failure::new(origin.clone(), trail.clone(), *attempts, fault);
            tracing::warn!(agent = failure.agent(), correlation_id = %trail.cascade, kind = ?failure.kind(), "run failed");
            // A handler that fails must not feed itself, or another handler, for ever.
            let error = (!trail.after_error).then(|| error_artifact(run, &origin, &failure, now));
            (error.into_iter().map(arrival).collect(), Some(failure))
        }
    };
    let record = RunRecord { origin, trail, started_at, finished_at: now, attempts: *attempts, failure };
    Change { arrivals, kind: ChangeKind::Finish(run.key, record) }
}
