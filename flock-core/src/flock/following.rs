//! Follows one artifact: gives the events of its descendants, and ends when their work has ended.

use std::collections::VecDeque;
use std::fmt;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use foldhash::HashSet;
use futures_util::future::{BoxFuture, Either, select};
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt};
use tokio::sync::Notify;

use super::Flock;
use crate::agent::events::followers::{FollowerKey, News};
use crate::agent::events::trail::Trail;
use crate::data::report::WaitReason;
use crate::runtime::{Runtime, Unfinished};
use crate::spec::{GateSpec, Pairing};
use crate::store::Query;
use crate::{AnyArtifact, ArtifactId, CorrelationId, Event, Result, Waiting};

/// How long a follower waits before it asks a store again that has failed.
const PAUSE_AFTER_ERROR: Duration = Duration::from_secs(1);
const PAUSE_FOR_COMMIT: Duration = Duration::from_millis(2);

impl<W> Flock<W> {
    /// Follows an artifact that was published earlier. The events begin with an [`Event::Published`] for it and for
    /// each of its descendants so far. Of a run that has begun already, they lack the text.
    ///
    /// To miss nothing, use [`Publish::follow`](crate::Publish::follow).
    ///
    /// # Errors
    ///
    /// [`Error::UnknownArtifact`](crate::Error::UnknownArtifact) if no artifact has this id, and
    /// [`Error::Store`](crate::Error::Store) if the store cannot be read.
    pub async fn follow(&self, artifact: impl Into<ArtifactId>) -> Result<Following> {
        let artifact = self.artifact(artifact.into()).await?;
        Follower::new(self.runtime()).follow(artifact).await
    }
}

/// The events of one artifact and of all that descends from it, as a [`Stream`].
///
/// It ends once no such work is left that could go on: none runs or is queued, and none waits for a person, a timer, a
/// batch or a join. It also ends with the flock. To drop it stops no work.
pub struct Following {
    artifact: AnyArtifact,
    events: BoxStream<'static, Event>,
}

impl Following {
    /// The artifact that is followed.
    pub fn artifact(&self) -> &AnyArtifact {
        &self.artifact
    }

    /// The next event, without an import of `StreamExt`. Dropping the future loses none.
    pub async fn next(&mut self) -> Option<Event> {
        self.events.next().await
    }
}

impl Stream for Following {
    type Item = Event;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Event>> {
        self.events.poll_next_unpin(context)
    }
}

impl fmt::Debug for Following {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Following").field("artifact", self.artifact.id()).finish_non_exhaustive()
    }
}

/// A place among the flock's followers. A publish that has its [`key`](Self::key) in its options gives it the artifact
/// before the commit, so that no event is missed.
pub(crate) struct Follower {
    runtime: Arc<Runtime>,
    key: FollowerKey,
    wake: Arc<Notify>,
}

impl Follower {
    pub(crate) fn new(runtime: &Arc<Runtime>) -> Self {
        let wake = Arc::new(Notify::new());
        let key = runtime.locked(|locked| locked.state.events.followers.add(wake.clone()));
        Self { runtime: runtime.clone(), key, wake }
    }

    pub(crate) fn key(&self) -> FollowerKey {
        self.key
    }

    /// A follower that gives the events of all the inputs of a call.
    pub(super) fn of_several(runtime: &Arc<Runtime>) -> Self {
        let follower = Self::new(runtime);
        runtime.locked(|locked| locked.state.events.followers.keep_roots(follower.key));
        follower
    }

    pub(super) fn take_news(&self) -> News {
        self.runtime.locked(|locked| locked.state.events.followers.take_news(self.key))
    }

    /// A follower for a call, which keeps a trail and gives no events.
    pub(super) fn with_trail(runtime: &Arc<Runtime>, trail: Trail) -> Self {
        let follower = Self::new(runtime);
        follower.with_own_trail(|empty| *empty = trail);
        follower
    }

    pub(super) fn with_own_trail<R>(&self, step: impl FnOnce(&mut Trail) -> R) -> R {
        self.runtime.locked(|locked| step(locked.state.events.followers.trail(self.key)))
    }

    /// The artifact of the latest publish, which may not have been committed.
    pub(super) fn root(&self) -> Option<AnyArtifact> {
        self.runtime.locked(|locked| locked.state.events.followers.root(self.key).cloned())
    }

    pub(super) fn knows_any(&self, artifacts: &[ArtifactId]) -> bool {
        self.runtime.locked(|locked| artifacts.iter().any(|id| locked.state.events.followers.knows(self.key, id)))
    }

    /// Waits for news that has come since the last wait, or since [`forget_wake`](Self::forget_wake).
    pub(super) async fn woken(&self) {
        self.wake.notified().await;
    }

    pub(super) fn forget_wake(&self) {
        self.woken().now_or_never();
    }

    /// Follows a committed artifact. If no publish has just made it, its past is read from the store.
    pub(crate) async fn follow(self, artifact: AnyArtifact) -> Result<Following> {
        let is_new = self.runtime.locked(|locked| locked.state.events.followers.has_root(self.key, &artifact));
        let past = if is_new { Vec::new() } else { self.read_past(&artifact).await? };
        let reader = Reader {
            follower: self,
            cascade: artifact.correlation_id().clone(),
            taken: past.into_iter().map(|artifact| Arc::new(Event::Published(artifact))).collect(),
            may_have_ended: true,
            runs_ahead: 0,
            has_ended: false,
            settling: None,
        };
        let events = stream::unfold(reader, |mut reader| async { Some((reader.next().await?, reader)) });
        Ok(Following { artifact, events: events.fuse().boxed() })
    }

    pub(super) async fn read_past(&self, root: &AnyArtifact) -> Result<Vec<AnyArtifact>> {
        self.runtime.locked(|locked| locked.state.events.followers.set_root(self.key, root));
        let mut past = Vec::new();
        // What is committed during a read gets no event unless its parent is known. The next read finds that.
        loop {
            let stored =
                self.runtime.store().descendants_through(root, self.calls_in(root.correlation_id()).await?).await?;
            let unknown = self.runtime.locked(|locked| locked.state.events.followers.add_stored(self.key, stored));
            if unknown.is_empty() {
                return Ok(past);
            }
            past.extend(unknown);
        }
    }

    /// The cascades of the inner workflows that count towards `cascade`, whether they have ended or not.
    async fn calls_in(&self, cascade: &CorrelationId) -> Result<HashSet<CorrelationId>> {
        let runtime = &self.runtime;
        if !runtime.plan.has_inner_workflows() {
            return Ok(HashSet::default());
        }
        let Unfinished { runs, waiting, .. } = runtime.driver().unfinished(runtime, cascade, None).await?;
        let in_use = runs.iter().flat_map(|run| &run.inputs).chain(waiting.iter().flat_map(Waiting::artifacts));
        let in_use = runtime.store().artifacts(&Query::new().ids(in_use)).await?;
        let ended_runs = runtime.store().history(cascade).await?.runs;
        let lineages = in_use.iter().map(|it| &it.header().lineage).chain(ended_runs.iter().map(|run| &run.lineage));
        Ok(lineages.flat_map(|lineage| lineage.own_and_enclosing()).filter(|id| id.is_call()).cloned().collect())
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.runtime.locked(|locked| locked.state.events.followers.remove(self.key));
    }
}

/// Takes a follower's events, and finds out when there will be no more.
struct Reader {
    follower: Follower,
    /// That of the followed artifact. All work on its descendants counts towards it.
    cascade: CorrelationId,
    taken: VecDeque<Arc<Event>>,
    /// Whether to ask the driver what is left, once all events are read.
    may_have_ended: bool,
    /// How many more runs must finish before it is worth asking. A fan-out would otherwise be counted after each one.
    runs_ahead: usize,
    has_ended: bool,
    /// The wait for the cascade to settle, which events interrupt.
    settling: Option<BoxFuture<'static, ()>>,
}

impl Reader {
    async fn next(&mut self) -> Option<Event> {
        loop {
            if let Some(event) = self.taken.pop_front() {
                return Some(Arc::unwrap_or_clone(event));
            }
            self.take_news();
            if !self.taken.is_empty() {
                continue;
            }
            if self.has_ended {
                return None;
            }
            if !self.may_have_ended {
                self.follower.woken().await;
            } else if self.follower.runtime.driver().lists_all_runs() || self.settles_before_news().await {
                self.may_have_ended = false;
                self.look_for_end().await;
            }
        }
    }

    /// A driver that does not list all runs can tell only of a cascade that has none.
    async fn settles_before_news(&mut self) -> bool {
        let settling = self.settling.get_or_insert_with(|| {
            let (runtime, cascade) = (self.follower.runtime.clone(), self.cascade.clone());
            // The look that follows meets the same error.
            async move { _ = runtime.driver().until_settled(&runtime, &cascade).await }.boxed()
        });
        let has_settled = matches!(select(settling, pin!(self.follower.woken())).await, Either::Left(_));
        self.settling.take_if(|_| has_settled);
        has_settled
    }

    fn take_news(&mut self) {
        let Follower { runtime, key, .. } = &self.follower;
        let (news, is_closed) =
            runtime.locked(|locked| (locked.state.events.followers.take_news(*key), locked.is_closed()));
        let News { events, missed, may_have_ended } = &news;
        let finished = events.iter().filter(|event| matches!(***event, Event::RunFinished(_) | Event::Expired(_)));
        let finished = finished.count();
        self.runs_ahead = self.runs_ahead.saturating_sub(finished);
        let is_worth_asking = finished > 0 && self.runs_ahead == 0;
        self.may_have_ended |= *may_have_ended || is_worth_asking || *missed > 0;
        self.has_ended |= is_closed || events.iter().any(|event| matches!(**event, Event::Cancelled(_)));
        self.taken = news.into_events();
    }

    async fn look_for_end(&mut self) {
        let Follower { runtime, key, .. } = &self.follower;
        let driver = runtime.driver();
        let Unfinished { active_runs, runs, waiting, .. } = match driver.unfinished(runtime, &self.cascade, None).await
        {
            Ok(unfinished) => unfinished,
            Err(error) => {
                tracing::warn!(%error, "cannot tell whether the work that is followed has ended");
                self.may_have_ended = true;
                return tokio::time::sleep(PAUSE_AFTER_ERROR).await;
            }
        };
        // A run that is in no list may be a followed one, such as a caller whose inner workflow is just returning.
        let listed_runs = if driver.lists_all_runs() { runs.len() } else { 0 };
        if active_runs > listed_runs {
            self.may_have_ended = true;
            return tokio::time::sleep(PAUSE_FOR_COMMIT).await;
        }
        // Only then does the follower know each of its artifacts that those lists name.
        driver.wait_for_events(runtime).await;
        let (own_runs, has_waiting) = runtime.locked(|locked| {
            let has_own = |ids: &[ArtifactId]| ids.iter().any(|id| locked.state.events.followers.knows(*key, id));
            (runs.iter().filter(|run| has_own(&run.inputs)).count(), waiting.iter().any(|it| has_own(it.artifacts())))
        });
        // Any other work of the cascade may bring what a gate waits for.
        let cascade_goes_on = active_runs > 0 || waiting.iter().any(|waiting| may_go_on(runtime, waiting));
        self.runs_ahead = own_runs;
        self.has_ended = own_runs == 0 && !(has_waiting && cascade_goes_on);
    }
}

/// Whether a wait can end without a further publish into its own cascade.
fn may_go_on(runtime: &Runtime, waiting: &Waiting) -> bool {
    match waiting.reason {
        WaitReason::Answer
        | WaitReason::Batch { .. }
        | WaitReason::Embargo(_)
        | WaitReason::Optional { deadline: Some(_), .. } => true,
        WaitReason::Stranded(_) | WaitReason::UpstreamFailure(_) => false,
        _ if runtime.services.is_isolated() => false,
        _ => gates_that_take(runtime, waiting).any(|gate| gate.pairing != Pairing::Cascade),
    }
}

/// The gates that may be holding these inputs. A `Waiting` names only their agent.
pub(super) fn gates_that_take<'a>(runtime: &'a Runtime, waiting: &'a Waiting) -> impl Iterator<Item = &'a GateSpec> {
    let gates = runtime.agent(waiting.agent()).map_or(&[][..], |agent| agent.declared.gates);
    gates.iter().filter(|gate| {
        waiting.holds().iter().all(|(type_name, _)| gate.slots.iter().any(|slot| slot.info.name == *type_name))
    })
}
