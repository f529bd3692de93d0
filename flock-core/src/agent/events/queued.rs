//! The form in which an event waits for its readers. Their own tasks do the costly part of making it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::Event;
use crate::agent::run::Run;
use crate::base::id::RunNamespace;
use crate::data::record::RunRecord;
use crate::{AnyArtifact, CorrelationId};

/// The kinds that every run causes are kept small.
#[derive(Clone)]
pub(super) enum QueuedEvent {
    Published(AnyArtifact),
    /// Without the run's id, which takes SHA-1.
    RunStarted {
        agent: Arc<str>,
        namespace: RunNamespace,
        cascade: CorrelationId,
        inputs: SmallVec<[AnyArtifact; 2]>,
    },
    RunFinished(RunRecord),
    Settled(CorrelationId),
    Other(Box<Event>),
}

impl QueuedEvent {
    pub(super) fn run_started(run: &Run) -> Self {
        Self::RunStarted {
            agent: run.agent.name().clone(),
            namespace: run.agent.run_namespace,
            cascade: run.lineage.cascade.clone(),
            inputs: run.inputs.clone(),
        }
    }

    pub(super) fn into_event(self) -> Event {
        match self {
            Self::Published(artifact) => Event::Published(artifact),
            Self::RunStarted { agent, namespace, cascade, inputs } => Event::RunStarted {
                run_id: namespace.run_id(inputs.iter().map(AnyArtifact::id)),
                agent: agent.as_ref().into(),
                correlation_id: cascade,
                inputs: inputs.into_vec(),
            },
            Self::RunFinished(run) => Event::RunFinished(run),
            Self::Settled(cascade) => Event::Settled(cascade),
            Self::Other(event) => *event,
        }
    }
}

impl From<Event> for QueuedEvent {
    #[inline]
    fn from(event: Event) -> Self {
        match event {
            Event::Published(artifact) => Self::Published(artifact),
            Event::RunFinished(run) => Self::RunFinished(run),
            Event::Settled(cascade) => Self::Settled(cascade),
            other => Self::Other(Box::new(other)),
        }
    }
}
