//! Connects to the server, and reaches the workflows of a flock.

use std::time::Duration;

use flock_core::unstable::cluster::{CascadeView, Transport};
use flock_core::{BoxError, CorrelationId};
use futures::future::BoxFuture;
use temporalio_client::errors::ClientConnectError;
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions, WorkflowStartOptions};
use temporalio_common::envconfig::load_client_config_profile;
use tokio::sync::watch;

use crate::Temporal;
use crate::workflow::{Opening, Site};

const PATIENCE: Duration = Duration::from_secs(10);

pub(crate) async fn connect(options: &Temporal) -> Result<Client, BoxError> {
    let unusable = |error| format!("Temporal's configuration cannot be used: {error}");
    let mut profile = load_client_config_profile(Default::default(), None).map_err(unusable)?;
    profile.address = options.address.clone().or(profile.address);
    let namespace = options.namespace.clone().or(profile.namespace.clone()).unwrap_or_else(|| "default".to_owned());
    let connection = ConnectionOptions::try_from(profile).map_err(unusable)?;
    let server = connection.target.origin().ascii_serialization();
    let unreachable = |why: &str| format!("cannot reach Temporal at {server}: {why}");
    let connection = match tokio::time::timeout(PATIENCE, Connection::connect(connection)).await {
        Ok(Ok(connection)) => connection,
        Ok(Err(ClientConnectError::SystemInfoCallError(status))) => Err(unreachable(status.message()))?,
        Ok(Err(error)) => Err(unreachable(&root_cause(&error)))?,
        Err(_) => Err(unreachable(&format!("no answer in {PATIENCE:?}")))?,
    };
    let client = Client::new(connection, ClientOptions::new(&namespace).build())?;
    // Any call that names the namespace shows whether it exists, and whether this caller may use it.
    let probe = client.count_workflows("WorkflowId = 'flock'", Default::default()).await;
    probe.map_err(|error| format!("cannot use the namespace `{namespace}` at {server}: {}", root_cause(&error)))?;
    Ok(client)
}

pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    let cause = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    cause
        .downcast_ref::<temporalio_client::tonic::Status>()
        .map_or_else(|| cause.to_string(), |it| it.message().to_owned())
}

pub(crate) struct Sites {
    pub(crate) client: Client,
    pub(crate) queue: String,
    /// For every shard, but for its name.
    pub(crate) opening: Opening,
    /// The workers hold its receivers until they have ended.
    pub(crate) must_stop: watch::Sender<bool>,
}

impl Transport for Sites {
    fn signal<'a>(&'a self, shard: &'a str) -> BoxFuture<'a, Result<(), BoxError>> {
        Box::pin(async move {
            let options = WorkflowStartOptions::new(&self.queue, format!("{}/{shard}", self.queue)).build();
            let opening = Opening { shard: shard.to_owned(), ..self.opening.clone() };
            self.client.signal_with_start_workflow(Site::run, opening, Site::signal, (), options).await?;
            Ok(())
        })
    }

    fn ask<'a>(
        &'a self,
        shard: &'a str,
        of: Option<&'a CorrelationId>,
    ) -> BoxFuture<'a, Result<Vec<CascadeView>, BoxError>> {
        Box::pin(async move {
            let workflow = self.client.get_workflow_handle::<Site>(format!("{}/{shard}", self.queue));
            Ok(workflow.query(Site::views, of.cloned(), Default::default()).await?)
        })
    }

    fn stop(&self) -> BoxFuture<'static, ()> {
        self.must_stop.send_replace(true);
        let must_stop = self.must_stop.clone();
        Box::pin(async move { must_stop.closed().await })
    }
}
