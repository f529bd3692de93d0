//! [`Flock`], the handle that users hold. This file has the calls that wait, and each module adds a group of methods.
//!
//! | Module | Job |
//! |---|---|
//! | `builder` | Composes a flock, checks it and starts it |
//! | `publish` | Puts values on the blackboard. Read this first |
//! | `tenant_ids`, `known_types` | Find what a caller means by an id, and by the name of a type |
//! | `call` | Runs one cascade as a function |
//! | `invoke` | Runs one agent directly |
//! | `inbox`, `answer` | List the questions that wait for people, and answer one |
//! | `reading`, `lineage`, `until` | Query the blackboard, and wait for a condition on it |
//! | `following` | Gives the events of one artifact's descendants |
//! | `status`, `explain` | Say where a cascade stands, and why an agent did or did not fire |
//! | `rerun` | Runs a stored cascade again |
//! | `stopping` | Pauses the flock, and shuts it down |
//! | `maintenance` | Retries a failed run, prunes old cascades, and resets the budget |
//! | `component`, `console`, `traced_run` | Observe the flock |
//!
//! Two similar terms differ. A `Caller` says whether a handle is used by the program, a component or a run. A
//! `ReaderIdentity` is the identity of somebody outside the process, which limits what they see; where it is `None`,
//! everything is visible.

mod answer;
pub(crate) mod builder;
mod call;
mod component;
mod console;
mod explain;
mod following;
mod inbox;
mod invoke;
mod known_types;
mod lineage;
mod maintenance;
pub(crate) mod publish;
mod reading;
mod rerun;
mod status;
mod stopping;
pub(crate) mod tenant_ids;
mod traced_run;
mod until;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

pub use self::answer::Answer;
pub use self::builder::{DriverSetup, FlockBuilder, workflow_builder};
pub(crate) use self::call::OpenCall;
pub use self::call::{Call, FollowedCall};
pub(crate) use self::component::DynFlockComponent;
pub use self::component::FlockComponent;
pub use self::console::Console;
pub use self::explain::{Explanation, Reason};
pub(crate) use self::following::Follower;
pub use self::following::Following;
pub use self::inbox::{Inbox, InboxItem};
pub use self::invoke::Invoke;
pub use self::publish::{Publish, PublishMany};
pub(crate) use self::publish::{PublishOptions, publish_value};
pub(crate) use self::rerun::Timers;
pub use self::rerun::{Rerun, RerunOf};
pub use self::status::{CascadeState, CascadeStatus};
use self::stopping::CloseOnDrop;
pub use self::until::Until;
use crate::runtime::{Caller, Runtime};
use crate::{CorrelationId, Events, Graph, Report, Result, RunsFailed, Untyped, Usage, Workflow};

/// A blackboard and its agents. The builder of a [`workflow`](macro@crate::workflow) makes one.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/flock.rs"));
/// use flock::prelude::*;
///
/// #[flock_type]
/// struct Text(String);
///
/// #[flock_type]
/// struct Words(usize);
///
/// #[agent(consumes(Text), publishes(Words))]
/// async fn counter(text: &Text) -> Result<Words, &'static str> {
///     match text.0.split_whitespace().count() {
///         0 => Err("there are no words"),
///         count => Ok(Words(count)),
///     }
/// }
///
/// #[workflow(inputs(Text), agents(counter), outputs(Words))]
/// struct Counting;
///
/// #[tokio::main]
/// async fn main() -> flock::Result<()> {
///     let flock = Counting::builder().build().await?;
///     let words: Words = flock.call(Text("to be or not".into())).await?;
///     assert_eq!(words.0, 4);
///     Ok(())
/// }
/// ```
///
/// The examples of the methods use this workflow and this `flock`, unless they show their own.
///
/// | To | Use |
/// |---|---|
/// | Get the answer to one input | [`call`](Self::call) |
/// | Start work, and wait for it later | [`publish`](Self::publish), and [`wait`](Self::wait) or [`run_until_idle`](Self::run_until_idle) |
/// | Read results | [`get_by_type`](Self::get_by_type), [`get_in_cascade`](Self::get_in_cascade), [`query`](Self::query) |
/// | Stream progress and text | [`Call::follow`], [`events`](Self::events) |
/// | Put a human in the loop | [`inbox`](Self::inbox), [`answer`](Self::answer) |
/// | Find out what went wrong, and mend it | [`status`](Self::status), [`explain`](Self::explain), [`retry`](Self::retry), [`rerun`](Self::rerun) |
/// | Test or measure one agent | [`invoke`](Self::invoke), [`evaluate`](Self::evaluate) |
/// | Stop | [`cancel`](Self::cancel), [`pause`](Self::pause), [`shutdown`](Self::shutdown) |
///
/// Agents run as soon as their inputs are there, on the tokio runtime on which the flock was built. The handle is cheap
/// to clone, and sees every artifact whatever its visibility. Dropping the last one ends every task of the flock;
/// [`shutdown`](Self::shutdown) lets them finish first.
///
/// `W` is the workflow, by which the compiler checks what you publish and ask for. A flock from [`Flock::builder`] has
/// none.
pub struct Flock<W = Untyped> {
    runtime: Arc<Runtime>,
    /// `None` in a [non-owning](Flock::non_owning) handle.
    owner: Option<Arc<CloseOnDrop>>,
    workflow: PhantomData<fn() -> W>,
}

impl Flock {
    /// A handle that does not keep the flock alive, such as the one that components get.
    pub(crate) fn non_owning(runtime: Arc<Runtime>) -> Self {
        Self { runtime, owner: None, workflow: PhantomData }
    }
}

impl<W> Flock<W> {
    fn new(runtime: Arc<Runtime>) -> Self {
        Self { owner: Some(Arc::new(CloseOnDrop(runtime.clone()))), runtime, workflow: PhantomData }
    }

    fn untyped(&self) -> Flock {
        Flock { runtime: self.runtime().clone(), owner: self.owner.clone(), workflow: PhantomData }
    }

    /// Every call of a handle comes through here.
    pub(crate) fn runtime(&self) -> &Arc<Runtime> {
        self.runtime.note_use_of_handle();
        &self.runtime
    }

    pub(crate) fn caller(&self) -> Caller {
        match self.owner {
            _ if self.runtime.is_inside_run() => Caller::Run,
            Some(_) => Caller::Program,
            None => Caller::Component,
        }
    }

    /// Waits until nothing runs or can run now. Batch timeouts and embargoes stay armed, and are not waited for.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// flock.publish(Text("one".into())).await?;
    /// flock.publish(Text("two words".into())).await?;
    /// flock.run_until_idle().await?;
    /// assert_eq!(flock.get_by_type::<Words>().await?.len(), 2);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`RunsFailed`] if a run has failed that no report has shown yet, or if the flock has [halted](Report::halted). A
    /// failure does not stop the other runs, and the error has the whole report.
    pub async fn run_until_idle(&self) -> Result<Report, RunsFailed> {
        self.wait_until_idle(false).await.into_result()
    }

    /// Like [`run_until_idle`](Self::run_until_idle), but partial batches run too.
    ///
    /// # Errors
    ///
    /// Those of [`run_until_idle`](Self::run_until_idle).
    pub async fn drain(&self) -> Result<Report, RunsFailed> {
        self.wait_until_idle(true).await.into_result()
    }

    async fn wait_until_idle(&self, flush_batches: bool) -> Report {
        let flush_batches = flush_batches && !self.runtime().locked(|locked| locked.is_paused());
        let until_idle = || self.runtime().driver().wait_until_idle(self.runtime(), self.caller(), flush_batches);
        let report = self.idle_with_reruns(until_idle).await;
        let report = self.runtime().with_leftovers(report);
        self.flush_spans(false).await;
        report
    }

    /// Only the last flush waits for the network.
    async fn flush_spans(&self, is_last: bool) {
        if let Some(tracer) = &self.runtime().services.resources.tracer {
            tracer.flush(is_last).await;
        }
    }

    /// Waits until one cascade has settled: nothing more happens in it unless something is published. That includes
    /// waiting for its batch timeouts and embargoes, and going on with a [rerun](Self::rerun) that has publishes left.
    ///
    /// The report covers this cascade alone.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// let good = flock.publish(Text("to be or not".into())).await?;
    /// let bad = flock.publish(Text("".into())).await?;
    /// assert!(flock.wait(good.correlation_id()).await.is_ok());
    /// assert!(flock.wait(bad.correlation_id()).await.is_err());
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// [`RunsFailed`] if a run of this cascade has failed, or if the flock has [halted](Report::halted) or shut down
    /// before the cascade settled.
    pub async fn wait(&self, cascade: impl Into<CorrelationId>) -> Result<Report, RunsFailed> {
        let cascade = cascade.into();
        if cascade.is_rerun() {
            return Box::pin(self.wait_for_rerun(&cascade)).await.into_result();
        }
        self.runtime().wait_for_cascade(&cascade).await.into_result()
    }

    /// Drops the running futures and waiting inputs of a cascade, and refuses further publishes into it.
    ///
    /// A run that also serves a cascade that is not cancelled goes on. A cascade that has finished stays as it is.
    ///
    /// # Errors
    ///
    /// - [`Error::UnknownCascade`](crate::Error::UnknownCascade) if no cascade has this id.
    /// - [`Error::Store`](crate::Error::Store) if the store fails.
    /// - [`Error::ShutDown`](crate::Error::ShutDown), [`Error::Halted`](crate::Error::Halted) or
    ///   [`Error::ReadOnly`](crate::Error::ReadOnly) if the flock takes no more work. While a shutdown waits for runs,
    ///   they can still be cancelled.
    #[doc(alias = "abort")]
    pub async fn cancel(&self, cascade: impl Into<CorrelationId>) -> Result<()> {
        let cascade = cascade.into();
        let had_unfinished_work = self.runtime().cancel(&cascade).await?;
        if !had_unfinished_work {
            // This fails for an unknown cascade, and not for a finished one.
            self.status(cascade).await?;
        }
        Ok(())
    }

    /// Checks that the flock takes publishes and that its store works. It is cheap enough for a load balancer's probe.
    ///
    /// # Errors
    ///
    /// - [`Error::ShutDown`](crate::Error::ShutDown), [`Error::Halted`](crate::Error::Halted) or
    ///   [`Error::ReadOnly`](crate::Error::ReadOnly) if the flock takes no more work.
    /// - [`Error::Store`](crate::Error::Store) if a durable store cannot be read and written within three seconds.
    #[doc(alias("liveness", "readiness"))]
    pub async fn check_health(&self) -> Result<()> {
        self.runtime().check_health().await
    }

    /// The flock's events from now on. A receiver that falls more than 65,536 events behind gets
    /// [`Event::Lagged`](crate::Event::Lagged) in place of those that it missed, and never slows the flock.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// use flock::Event;
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// let mut events = flock.events();
    /// flock.publish(Text("to be or not".into())).await?;
    /// while let Some(event) = events.next().await {
    ///     if let Event::RunFinished(run) = event {
    ///         assert_eq!(run.agent(), "counter");
    ///         break;
    ///     }
    /// }
    /// # Ok(()) }
    /// ```
    #[doc(alias("streaming", "subscribe", "callbacks"))]
    pub fn events(&self) -> Events {
        self.runtime().locked(|locked| locked.state.events.subscribe(false))
    }

    /// Like [`events`](Self::events), and with each [`Event::Text`](crate::Event::Text).
    pub fn events_with_text(&self) -> Events {
        self.runtime().locked(|locked| locked.state.events.subscribe(true))
    }

    /// The total usage of the flock's models since it was built.
    pub fn usage(&self) -> Usage {
        self.runtime().services.meters.flock.spent()
    }

    /// How the flock's agents are wired, to draw with Mermaid or Graphviz.
    #[doc(alias("diagram", "visualize"))]
    pub fn graph(&self) -> Graph {
        let runtime = self.runtime();
        let agents: Vec<_> = runtime.outer_agents().iter().map(|agent| agent.spec()).collect();
        let approvals = runtime.agents.iter().map(|agent| (agent.name.clone(), agent.approvals()));
        Graph::new(&agents, runtime.settings.workflow).with_approvals(approvals)
    }
}

impl<W> Clone for Flock<W> {
    fn clone(&self) -> Self {
        Self { runtime: self.runtime.clone(), owner: self.owner.clone(), workflow: PhantomData }
    }
}

/// The untyped flock still refuses what is not an input of the workflow, but at run time.
impl<W: Workflow> From<Flock<W>> for Flock {
    fn from(flock: Flock<W>) -> Self {
        Self { runtime: flock.runtime, owner: flock.owner, workflow: PhantomData }
    }
}

impl<W> fmt::Debug for Flock<W> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let agents: Vec<_> = self.runtime().agents.iter().map(|agent| agent.name()).collect();
        f.debug_struct("Flock").field("agents", &agents).finish_non_exhaustive()
    }
}
