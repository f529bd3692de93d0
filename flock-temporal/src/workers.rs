//! Joins a flock's task queue, and polls the queues that this process works on.
//!
//! The SDK has a thread and a runtime of its own: its workflows cannot move between threads, and its heartbeats must go
//! on while an agent keeps the program's threads busy.

use std::sync::Arc;
use std::time::Duration;

use flock_core::unstable::cluster::ClusterNode;
use flock_core::{BoxError, Error, Flock, Result};
use futures::future::try_join_all;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::sync::{oneshot, watch};

use crate::Temporal;
use crate::activities::Activities;
use crate::client::{TemporalTransport, connect, root_cause};
use crate::schedules::{self, ScheduleWorkflow};
use crate::settings::WorkflowSettings;
use crate::workflow::{ShardInput, ShardWorkflow};

/// How many workflow tasks, and how many activities on the store, a worker executes at once.
const MAIN_QUEUE_SLOTS: usize = 200;
/// How long the workflows of a worker that has died wait for it, before they move to another.
const STICKY_TIMEOUT: Duration = Duration::from_secs(3);

/// Makes the flock a node of its task queue, and returns once its workers, if any, have been created.
pub(crate) async fn start(options: Temporal, flock: Flock) -> Result<()> {
    let build_error = |error: BoxError| Error::Build(vec![error.to_string()]);
    let settings = Arc::new(WorkflowSettings::new(&options, &flock));
    // This connection belongs to the program's runtime, so that it outlives the workers.
    let client = connect(&options).await.map_err(build_error)?;
    let (must_stop, stop_requests) = watch::channel(false);
    let input_template = ShardInput {
        shard: String::new(),
        wiring_digest: settings.layout.wiring_digest().to_owned(),
        max_history: options.max_history,
        carried: None,
    };
    let transport =
        TemporalTransport { client: client.clone(), queue: options.queue.clone(), input_template, must_stop };
    let node = ClusterNode::join(&flock, &options.queue, Arc::new(transport), options.polls_main_queue()).await?;
    if options.polls_main_queue() {
        for schedule in node.register_schedules().await? {
            schedules::create(&client, &options.queue, schedule).await.map_err(build_error)?;
        }
    }
    if options.polled_queues.is_empty() {
        return Ok(());
    }

    let (startup_sender, startup) = oneshot::channel();
    std::thread::Builder::new()
        .name("flock-temporal".to_owned())
        .spawn(move || worker_thread(&options, settings, &node, stop_requests, startup_sender))?;
    match startup.await {
        Ok(started) => started.map_err(build_error),
        Err(thread_ended) => Err(build_error(thread_ended.into())),
    }
}

/// Runs the workers on the SDK's own runtime. An early error goes to `startup`, and a later one halts the flock.
fn worker_thread(
    options: &Temporal,
    settings: Arc<WorkflowSettings>,
    node: &ClusterNode,
    stop_requests: watch::Receiver<bool>,
    startup: oneshot::Sender<Result<(), BoxError>>,
) {
    let mut startup = Some(startup);
    let on_started = || {
        if let Some(startup) = startup.take() {
            _ = startup.send(Ok(()));
        }
    };
    let outcome = match tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build() {
        Ok(tokio) => tokio.block_on(run_workers(options, settings, node, stop_requests, on_started)),
        Err(error) => Err(error.into()),
    };
    if let Err(error) = outcome {
        match startup {
            Some(startup) => _ = startup.send(Err(error)),
            None => node.halt(format!("its Temporal worker failed: {}", root_cause(&*error))),
        }
    }
}

/// Runs one SDK worker for each task queue, until all have stopped or one fails.
async fn run_workers(
    options: &Temporal,
    settings: Arc<WorkflowSettings>,
    node: &ClusterNode,
    mut stop_requests: watch::Receiver<bool>,
    on_started: impl FnOnce(),
) -> Result<(), BoxError> {
    let runtime = Runtime::from_current_tokio(Default::default())?;
    let client = connect(options).await?;
    let mut workers = Vec::new();
    for worker_options in options_of_workers(options, settings, node)? {
        workers.push(Worker::new(&runtime, client.clone(), worker_options)?);
    }
    let shutdown_handles: Vec<_> = workers.iter().map(Worker::shutdown_handle).collect();
    on_started();
    let shut_down_on_request = async {
        _ = stop_requests.wait_for(|must_stop| *must_stop).await;
        for shut_down in &shutdown_handles {
            shut_down();
        }
        std::future::pending().await
    };
    tokio::select! {
        ended = try_join_all(workers.iter_mut().map(Worker::run)) => Ok(ended.map(drop)?),
        never = shut_down_on_request => never,
    }
}

fn options_of_workers(
    options: &Temporal,
    settings: Arc<WorkflowSettings>,
    node: &ClusterNode,
) -> Result<Vec<WorkerOptions>, BoxError> {
    let worker_on = |queue: &str, activity_slots: usize| {
        let fixed = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder()
            .activity_task_slot_supplier(fixed(activity_slots))
            .nexus_task_slot_supplier(fixed(1))
            .workflow_task_slot_supplier(fixed(MAIN_QUEUE_SLOTS))
            .local_activity_task_slot_supplier(fixed(MAIN_QUEUE_SLOTS))
            .build();
        WorkerOptions::new(queue)
            .tuner(tuner)
            .sticky_queue_schedule_to_start_timeout(STICKY_TIMEOUT)
            .max_heartbeat_throttle_interval(options.heartbeat_timeout / 4)
            .register_activities(Activities { node: node.clone(), queue: options.queue.clone() })
    };
    let agent_queues = settings.served_queues(options, node.max_concurrency());
    let mut workers: Vec<_> = agent_queues.into_iter().map(|(queue, slots)| worker_on(queue, slots).build()).collect();
    if options.polls_main_queue() {
        let main_worker = worker_on(&options.queue, MAIN_QUEUE_SLOTS)
            .register_workflow::<ScheduleWorkflow>()?
            .register_workflow_with_factory(move || ShardWorkflow::new(settings.clone()))?;
        workers.push(main_worker.build());
    }
    Ok(workers)
}
