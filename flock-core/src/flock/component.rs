//! Hooks on what a flock does.

use std::sync::Arc;

use futures_util::future::BoxFuture;

use crate::agent::component::hooks;
use crate::data::record::RunRecord;
use crate::runtime::outbox::Subscription;
use crate::runtime::{FlockHook, HookEvent, log_panic};
use crate::{AnyArtifact, Ctx, Flock};

hooks! {
    /// Is told of everything that a flock does, and may publish. Write the hooks that you need as `async fn`s.
    ///
    /// Hooks run one at a time, in the order of the events and then of the components. Unlike
    /// [`events`](Flock::events) they miss nothing: agents do not wait for them, but `run_until_idle` does, and their
    /// backlog counts towards `max_pending`. A panic is logged, and ends only that call.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a flock component",
        note = "write `impl flock::FlockComponent for {Self} {{ .. }}`; an `AgentComponent` goes into `agent_component`"
    )]
    trait FlockComponent, DynFlockComponent {
        /// What the flock's outbox is to deliver for this component. It is asked once, in `build()`.
        fn subscription() -> Option<Subscription>;
    };

    /// An artifact has been committed, whatever its visibility. Of an inner workflow, only questions, unsure decisions
    /// and their answers come here.
    fn artifact_published(flock: &(Flock), artifact: &(AnyArtifact)) -> () = ();

    /// A gate has fired, and its run is queued.
    fn run_scheduled(flock: &(Flock), run: &(Ctx)) -> () = ();

    /// A run has succeeded or failed for good. Its outputs were published just before. One that was
    /// [called](RunRecord::called_by) is of an inner workflow, and its caller may yet handle its failure.
    fn run_finished(flock: &(Flock), run: &(RunRecord)) -> () = ();

    /// The flock has become idle: after some activity, nothing runs or can run.
    fn idle(flock: &(Flock)) -> () = ();

    /// `shutdown()` has let the last run end. The blackboard can still be read.
    fn shutdown(flock: &(Flock)) -> () = ();
}

/// The callback through which the runtime reaches these components, in their order. `None` if there are none.
pub(super) fn hook_for(components: Vec<Arc<dyn DynFlockComponent>>) -> Option<FlockHook> {
    if components.is_empty() {
        return None;
    }
    let components: Arc<[_]> = components.into();
    Some(Box::new(move |runtime, event| {
        let components = components.clone();
        Box::pin(async move {
            let flock = Flock::non_owning(runtime.clone());
            for component in components.iter() {
                log_panic(call_hook(&**component, &flock, event)).await;
            }
        })
    }))
}

async fn call_hook(component: &dyn DynFlockComponent, flock: &Flock, event: &HookEvent) {
    match event {
        HookEvent::Published(artifact) => component.artifact_published(flock, artifact).await,
        HookEvent::Scheduled(run) => {
            component.run_scheduled(flock, &Ctx::new(flock.runtime().services.clone(), run.clone())).await;
        }
        HookEvent::Finished(record) => component.run_finished(flock, record).await,
        HookEvent::Idle => component.idle(flock).await,
        HookEvent::Shutdown => component.shutdown(flock).await,
    }
}
