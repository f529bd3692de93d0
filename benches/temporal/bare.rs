//! The diamond as a workflow of three activities, with its values in the history and no store.

use std::time::{Duration, Instant};

use futures::{StreamExt, TryStreamExt, stream};
use temporalio_client::{Client, ClientOptions, Connection, WorkflowStartOptions};
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityOptions, Runtime, Worker, WorkerOptions, WorkflowContext, WorkflowResult};

/// As many as Flock starts at once.
const AT_ONCE: usize = 32;

struct Steps;

#[activities]
impl Steps {
    #[activity]
    async fn add(_ctx: ActivityContext, terms: (u64, u64)) -> Result<u64, ActivityError> {
        Ok(terms.0 + terms.1)
    }
}

#[workflow]
#[derive(Default)]
struct Diamond;

#[workflow_methods]
impl Diamond {
    #[run]
    async fn run(ctx: &mut WorkflowContext<Self>, job: u64) -> WorkflowResult<u64> {
        let options = || ActivityOptions::start_to_close_timeout(Duration::from_secs(60));
        let add = |terms: (u64, u64)| ctx.execute_activity(Steps::add, terms, options());
        let (left, right) = (add((job, 0)), add((job, job)));
        Ok(add((left.await?, right.await?)).await?)
    }
}

pub(crate) async fn seconds_for(queue: &str, count: u64) -> crate::Result<f64> {
    let (connection, options) =
        ClientOptions::load_from_config(Default::default()).map_err(|error| error.to_string())?;
    let client = Client::new(Connection::connect(connection).await?, options)?;
    let options = WorkerOptions::new(queue).register_activities(Steps).register_workflow::<Diamond>()?.build();
    let mut worker = Worker::new(&Runtime::from_current_tokio(Default::default())?, client.clone(), options)?;
    let stop = worker.shutdown_handle();
    let timed = async {
        let started = Instant::now();
        let start = |job| {
            client.start_workflow(Diamond::run, job, WorkflowStartOptions::new(queue, format!("{queue}-{job}")).build())
        };
        let workflows: Vec<_> = stream::iter(0..count).map(start).buffered(AT_ONCE).try_collect().await?;
        let results = stream::iter(&workflows).map(|workflow| workflow.get_result(Default::default()));
        let sums: Vec<u64> = results.buffered(AT_ONCE).try_collect().await?;
        crate::check(count, sums.iter().sum()).map(|()| started.elapsed().as_secs_f64())
    };
    let (worked, seconds) = tokio::join!(worker.run(), async { (timed.await, stop()).0 });
    worked.map_err(Into::into).and(seconds)
}
