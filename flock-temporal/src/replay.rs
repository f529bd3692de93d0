//! Records and replays the history of a shard, for Flock's own tests.
#![allow(clippy::missing_errors_doc, reason = "not public API")]

use std::sync::Arc;

use flock_core::{BoxError, Flock};
use temporalio_client::{WorkflowExecutionInfo, WorkflowHandle, WorkflowHistory};
use temporalio_sdk::workflow_replayer::{WorkflowReplayer, WorkflowReplayerOptions};

use crate::Temporal;
use crate::client::{connect, workflow_id};
use crate::settings::WorkflowSettings;
use crate::workflow::ShardWorkflow;

/// The history of one execution of a shard's workflow, in the JSON of the SDK.
pub async fn record(options: &Temporal, shard: &str, run_id: &str) -> Result<Vec<u8>, BoxError> {
    let client = connect(options).await?;
    let execution = WorkflowExecutionInfo::builder()
        .namespace(client.options().namespace.clone())
        .workflow_id(workflow_id(&options.queue, shard))
        .run_id(run_id.to_owned())
        .build();
    Ok(WorkflowHandle::<_, ShardWorkflow>::new(client, execution).fetch_history(Default::default()).to_json().await?)
}

/// Fails unless the workflows of this flock would do what a history says.
pub async fn replay(flock: &Flock, history: &[u8]) -> Result<(), BoxError> {
    let settings = Arc::new(WorkflowSettings::new(&Temporal::new("replay"), flock));
    let options =
        WorkflowReplayerOptions::new().register_workflow_with_factory(move || ShardWorkflow::new(settings.clone()))?;
    Ok(WorkflowReplayer::new(options.build())?.replay_workflow(WorkflowHistory::from_json(history)?).await?)
}
