//! Records and replays the history of a shard, for Flock's own tests.

use std::sync::Arc;

use flock_core::{BoxError, Flock};
use temporalio_client::{WorkflowExecutionInfo, WorkflowHandle, WorkflowHistory};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use crate::Temporal;
use crate::queues::Terms;
use crate::workflow::Site;

/// The history of one run of a shard, in the JSON of the SDK.
pub async fn record(options: &Temporal, shard: &str, run: &str) -> Result<Vec<u8>, BoxError> {
    let client = crate::client::connect(options).await?;
    let execution = WorkflowExecutionInfo::builder().namespace(client.options().namespace.clone());
    let execution = execution.workflow_id(format!("{}/{shard}", options.queue)).run_id(run.to_owned()).build();
    Ok(WorkflowHandle::<_, Site>::new(client, execution).fetch_history(Default::default()).to_json().await?)
}

/// Fails unless the workflows of this flock would do what a history says.
pub async fn replay(flock: &Flock, history: &[u8]) -> Result<(), BoxError> {
    let terms = Arc::new(Terms::new(&Temporal::new("replay"), flock));
    let options = WorkflowReplayerOptions::new().register_workflow_with_factory(move || Site::new(terms.clone()))?;
    Ok(WorkflowReplayer::new(options.build())?.replay_workflow(WorkflowHistory::from_json(history)?).await?)
}
