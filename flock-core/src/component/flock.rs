//! Hooks on what a flock does.

use futures_util::future::BoxFuture;

use super::hooks;
use crate::store::RunRecord;
use crate::{AnyArtifact, Ctx, Flock};

hooks! {
    /// Hears of all that a flock does, and may publish. Write the hooks that you need as `async fn`s.
    ///
    /// Hooks run one at a time, in the order of the events and then of the components. Unlike
    /// [`events`](Flock::events) they miss nothing: agents do not wait for them, but `run_until_idle` does, and their
    /// backlog counts towards `max_pending`. A panic is logged, and ends only that call.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not a flock component",
        note = "write `impl flock::FlockComponent for {Self} {{ .. }}`; an `AgentComponent` goes into `agent_component`"
    )]
    trait FlockComponent, DynFlockComponent;

    /// An artifact has landed, whatever its visibility.
    fn artifact_published(flock: &(Flock), artifact: &(AnyArtifact)) -> () = ();

    /// A gate has fired, and its run is queued.
    fn run_scheduled(flock: &(Flock), run: &(Ctx)) -> () = ();

    /// A run has succeeded or failed for good. Its outputs were published just before.
    fn run_finished(flock: &(Flock), run: &(RunRecord)) -> () = ();

    /// Something has happened, and now nothing runs or can run.
    fn idle(flock: &(Flock)) -> () = ();

    /// `shutdown()` has let the last run end. The blackboard can still be read.
    fn shutdown(flock: &(Flock)) -> () = ();
}
