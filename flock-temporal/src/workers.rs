//! Polls the task queues of this process.
//!
//! The SDK has a thread and a runtime of its own: its workflows cannot move between threads, and its heartbeats must go
//! on while an agent keeps the program's threads busy.

use std::sync::Arc;
use std::time::Duration;

use flock_core::unstable::cluster::Node;
use flock_core::{BoxError, Error, Flock, Result};
use futures::future::try_join_all;
use temporalio_client::Client;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::sync::{oneshot, watch};

use crate::Temporal;
use crate::activities::Activities;
use crate::client::{Sites, connect, root_cause};
use crate::queues::Terms;
use crate::schedules::{self, Tick};
use crate::workflow::{Opening, Site};

/// For workflow tasks, and for the activities on the store.
const HOUSE_SLOTS: usize = 200;
/// How long the workflows of a worker that has died wait for it.
const STICKINESS: Duration = Duration::from_secs(3);

pub(crate) async fn start(options: Temporal, flock: Flock) -> Result<()> {
    let failed = |error: BoxError| Error::Build(vec![error.to_string()]);
    let (terms, runs_sweeper) = (Arc::new(Terms::new(&options, &flock)), options.worked.contains(&options.queue));
    // The connection belongs to the program's runtime, so that it outlives the workers.
    let client = connect(&options).await.map_err(failed)?;
    let (must_stop, stopping) = watch::channel(false);
    let (wiring, history_events) = (terms.layout.wiring().to_owned(), options.history_events);
    let opening = Opening { shard: String::new(), wiring, history_events, carried: None };
    let shards = Sites { client: client.clone(), queue: options.queue.clone(), opening, must_stop };
    let node = Node::join(&flock, &options.queue, Arc::new(shards), runs_sweeper).await?;
    if runs_sweeper {
        for timetable in node.timetables().await? {
            schedules::create(&client, &options.queue, timetable).await.map_err(failed)?;
        }
    }
    if options.worked.is_empty() {
        return Ok(());
    }
    let (started, has_started) = oneshot::channel();
    let work = move || {
        let mut started = Some(started);
        let outcome = tokio::runtime::Builder::new_multi_thread().worker_threads(2).enable_all().build().map(|tokio| {
            tokio.block_on(work(&options, terms, &node, stopping, || _ = started.take().map(|it| it.send(Ok(())))))
        });
        match (outcome.unwrap_or_else(|error| Err(error.into())), started) {
            (Err(error), Some(started)) => _ = started.send(Err(error)),
            (Err(error), None) => node.halt(format!("its Temporal worker failed: {}", root_cause(&*error))),
            (Ok(()), _) => {}
        }
    };
    std::thread::Builder::new().name("flock-temporal".to_owned()).spawn(work)?;
    has_started.await.map_err(BoxError::from).flatten().map_err(failed)
}

async fn work(
    options: &Temporal,
    terms: Arc<Terms>,
    node: &Node,
    mut stopping: watch::Receiver<bool>,
    has_started: impl FnOnce(),
) -> Result<(), BoxError> {
    let (runtime, client) = (Runtime::from_current_tokio(Default::default())?, connect(options).await?);
    let worker_on = |queue: &str, slots: usize| {
        let fixed = FixedSizeSlotSupplier::new;
        let tuner = TunerHolder::builder().activity_task_slot_supplier(fixed(slots)).nexus_task_slot_supplier(fixed(1));
        let tuner =
            tuner.workflow_task_slot_supplier(fixed(HOUSE_SLOTS)).local_activity_task_slot_supplier(fixed(HOUSE_SLOTS));
        WorkerOptions::new(queue)
            .tuner(tuner.build())
            .sticky_queue_schedule_to_start_timeout(STICKINESS)
            .max_heartbeat_throttle_interval(options.heartbeat_timeout / 4)
            .register_activities(Activities { node: node.clone(), queue: options.queue.clone() })
    };
    let agents = terms.worked(options, node.max_concurrency());
    let mut all: Vec<_> = agents.into_iter().map(|(queue, slots)| worker_on(queue, slots).build()).collect();
    if options.worked.contains(&options.queue) {
        let house = worker_on(&options.queue, HOUSE_SLOTS).register_workflow::<Tick>()?;
        all.push(house.register_workflow_with_factory(move || Site::new(terms.clone()))?.build());
    }
    let new = |options| Worker::new(&runtime, Client::clone(&client), options);
    let mut workers = all.into_iter().map(new).collect::<Result<Vec<_>, _>>()?;
    let stops: Vec<_> = workers.iter().map(Worker::shutdown_handle).collect();
    has_started();
    let stop = async {
        _ = stopping.wait_for(|must_stop| *must_stop).await;
        stops.iter().for_each(|stop| stop());
        std::future::pending().await
    };
    tokio::select! {
        ended = try_join_all(workers.iter_mut().map(Worker::run)) => Ok(ended.map(drop)?),
        never = stop => never,
    }
}
