//! Hooks around the runs of an agent.

use futures_util::future::BoxFuture;

use super::{Payloads, hooks};
use crate::{AnyArtifact, BoxError, Ctx, Failure};

hooks! {
    /// Hooks around the runs of an agent. Write those that you need as `async fn`s.
    ///
    /// At each hook, the components of [`agent_component`](crate::FlockBuilder::agent_component) go first, and then
    /// the agent's `components(..)`, each in the order given. An error refuses the run: it fails with
    /// [`FailureKind::Refused`](crate::FailureKind::Refused), and later components are not asked.
    #[diagnostic::on_unimplemented(
        message = "`{Self}` is not an agent component",
        note = "write `impl flock::AgentComponent for {Self} {{ .. }}`"
    )]
    trait AgentComponent, DynAgentComponent;

    /// Once for each agent, in `build()`. An error fails the build.
    fn initialize(agent: &(str)) -> Result<(), BoxError> = Ok(());

    /// Once for each run. It may change the inputs as this run sees them. A refusal here is not retried.
    fn pre_consume(ctx: &(Ctx), inputs: &mut (Payloads)) -> Result<(), BoxError> = Ok(());

    /// Before each attempt. It may add instructions to the prompt.
    fn pre_evaluate(ctx: &(Ctx), instructions: &mut (Vec<String>)) -> Result<(), BoxError> = Ok(());

    /// After each attempt that made valid outputs. It may change them, and they are validated again.
    fn post_evaluate(ctx: &(Ctx), outputs: &mut (Payloads)) -> Result<(), BoxError> = Ok(());

    /// After the outputs are committed. It is called in sequence with the hooks of
    /// [`FlockComponent`](crate::FlockComponent).
    fn post_publish(ctx: &(Ctx), outputs: &([AnyArtifact])) -> () = ();

    /// After a run has failed for good. It is called in the same sequence as `post_publish`.
    fn on_error(ctx: &(Ctx), failure: &(Failure)) -> () = ();

    /// Once for each agent, in `shutdown()`.
    fn terminate(agent: &(str)) -> () = ();
}
