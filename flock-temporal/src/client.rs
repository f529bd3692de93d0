//! Connects to the server, and signals and queries the workflows of a flock's shards.

use std::time::Duration;

use flock_core::unstable::cluster::{CascadeView, Transport};
use flock_core::{BoxError, CorrelationId};
use futures::future::BoxFuture;
use temporalio_client::errors::ClientConnectError;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, WorkflowStartOptions};
use temporalio_common::envconfig::load_client_config_profile;
use tokio::sync::watch;

use crate::Temporal;
use crate::workflow::{ShardInput, ShardWorkflow};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) async fn connect(options: &Temporal) -> Result<Client, BoxError> {
    let unusable = |error| format!("Temporal's configuration cannot be used: {error}");
    let mut profile = load_client_config_profile(Default::default(), None).map_err(unusable)?;
    profile.address = options.address.clone().or(profile.address);
    let namespace = options.namespace.clone().or(profile.namespace.clone()).unwrap_or_else(|| "default".to_owned());
    let connection_options = ConnectionOptions::try_from(profile).map_err(unusable)?;
    let server = connection_options.target.origin().ascii_serialization();
    let unreachable = |why: &str| format!("cannot reach Temporal at {server}: {why}");
    let connected = tokio::time::timeout(CONNECT_TIMEOUT, Connection::connect(connection_options))
        .await
        .map_err(|_| unreachable(&format!("no answer in {CONNECT_TIMEOUT:?}")))?;
    let connection = connected.map_err(|error| match error {
        ClientConnectError::SystemInfoCallError(status) => unreachable(status.message()),
        error => unreachable(&root_cause(&error)),
    })?;
    let client = Client::new(connection, ClientOptions::new(&namespace).build())?;
    // Any call that names the namespace shows whether it exists, and whether this caller may use it.
    let probe = client.count_workflows("WorkflowId = 'flock'", Default::default()).await;
    probe.map_err(|error| format!("cannot use the namespace `{namespace}` at {server}: {}", root_cause(&error)))?;
    Ok(client)
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    match cause.downcast_ref::<temporalio_client::tonic::Status>() {
        Some(status) => status.message().to_owned(),
        None => cause.to_string(),
    }
}

pub(crate) fn workflow_id(queue: &str, shard: &str) -> String {
    format!("{queue}/{shard}")
}

pub(crate) struct TemporalTransport {
    pub(crate) client: Client,
    pub(crate) queue: String,
    /// The input of every new workflow, with the shard's name left empty.
    pub(crate) input_template: ShardInput,
    /// Tells the workers to stop. They hold the receivers until they have ended.
    pub(crate) must_stop: watch::Sender<bool>,
}

impl Transport for TemporalTransport {
    fn signal<'a>(&'a self, shard: &'a str) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async move {
            let options = WorkflowStartOptions::new(&self.queue, workflow_id(&self.queue, shard)).build();
            let input = ShardInput { shard: shard.to_owned(), ..self.input_template.clone() };
            self.client
                .signal_with_start_workflow(ShardWorkflow::run, input, ShardWorkflow::signal, (), options)
                .await?;
            Ok(())
        })
    }

    fn query_views<'a>(
        &'a self,
        shard: &'a str,
        cascade: Option<&'a CorrelationId>,
    ) -> BoxFuture<'a, Result<Vec<CascadeView>, BoxError>> {
        Box::pin(async move {
            let workflow = self.client.get_workflow_handle::<ShardWorkflow>(workflow_id(&self.queue, shard));
            Ok(workflow.query(ShardWorkflow::views, cascade.cloned(), Default::default()).await?)
        })
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        self.must_stop.send_replace(true);
        let must_stop = self.must_stop.clone();
        Box::pin(async move { must_stop.closed().await })
    }
}
