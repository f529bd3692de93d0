//! What an operator does to a blackboard: retry, prune, import.

use std::sync::Arc;
use std::time::SystemTime;

use foldhash::{HashMap, HashSet};

use super::{Flock, check_text};
use crate::agent::spec::EXTERNAL;
use crate::artifact::{Header, Markings, Origin};
use crate::board::{Arrival, Trail};
use crate::store::{AnyStore, Change, ChangeKind, Notes, Query, Receipt, RunRecord};
use crate::types::TypeInfo;
use crate::types::stored::Unparsed;
use crate::{AnyArtifact, ArtifactId, Error, Failure, FailureKind, Result, Visibility};

impl<W> Flock<W> {
    /// Starts a failed run again, on the same inputs and with the same id, and does not wait for it. If it succeeds,
    /// its cascade no longer counts as failed, and the `all(..)` gates that it blocked fire.
    ///
    /// The failure comes from a report, a [`status`](Self::status) or [`runs`](Self::runs), also of an earlier process.
    pub async fn retry(&self, failure: &Failure) -> Result<()> {
        let (runtime, id, cascade) = (self.runtime(), failure.run_id(), failure.correlation_id());
        let refused = |reason: &str| Error::Refused(format!("cannot retry this run of {}: {reason}", failure.agent()));
        let _one_at_a_time = runtime.retrying.lock().await;
        // A driver starts each retry once by itself, and may not yet know that the run has ended.
        if runtime.driver().is_none()
            && runtime.unfinished(cascade, None).await?.runs.iter().any(|run| runtime.id_of(run) == id)
        {
            return Err(refused("it is running"));
        }
        if self.is_on_another_board(cascade).await? {
            return Err(refused("it belongs to another board"));
        }
        let history = runtime.settings.store.history(cascade).await?;
        let is_open = history.open_failures().iter().any(|open| open.run_id() == id);
        let run = history.runs.iter().find(|run| is_open && run.id() == id);
        let run = run.ok_or_else(|| refused("it has succeeded since, or is not on record"))?;
        if failure.kind() == FailureKind::Predicate {
            return Err(refused("its gate failed, so publish its input again"));
        }
        let gate = runtime.gate_of(run).ok_or_else(|| refused("this flock does not have its gate"))?;
        let found = self.query(Query::new().ids(run.inputs())).await?;
        let found: HashMap<_, _> = found.iter().map(|input| (input.id(), input)).collect();
        let inputs =
            run.inputs().iter().map(|id| found.get(id).copied().cloned().ok_or(Error::UnknownArtifact(id.clone())));
        let start = runtime.start_again(gate, inputs.collect::<Result<_>>()?, run.trail.clone())?;
        let work = runtime.claim(&start);
        // The board has forgotten them.
        let members = HashSet::from_iter(Trail::real_cascades([&*run.trail]));
        let mut cancelled = Vec::from_iter(runtime.settings.store.cancelled_among(members).await?);
        cancelled.sort_unstable();
        let change = Change::bare(ChangeKind::Retry(Box::new(start), cancelled), work);
        match runtime.submit(self.caller(), &mut Some(change)).await? {
            Receipt::Cancelled => Err(Error::Cancelled(cascade.clone())),
            _ => Ok(()),
        }
    }

    /// Removes this board's cascades in which nothing has happened since `before`, and gives their number. It keeps
    /// every cascade that unfinished work belongs to or descends from.
    pub async fn prune(&self, before: SystemTime) -> Result<usize> {
        let runtime = self.runtime();
        runtime.locked(|locked| locked.check_open())?;
        match &runtime.settings.store {
            AnyStore::Durable(durable) if runtime.driver().is_some() => {
                durable.lead().await?;
                let removed = durable.prune(before.into()).await;
                durable.resign();
                removed
            }
            AnyStore::Durable(durable) => durable.prune(before.into()).await,
            AnyStore::Memory(memory) => {
                Ok(runtime.locked(|locked| memory.prune(before.into(), |id| locked.state.board.is_unfinished(id))))
            }
        }
    }
}

/// An artifact of another system.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Foreign {
    pub id: String,
    pub type_name: String,
    pub json: String,
    pub produced_by: String,
    pub correlation_id: String,
    pub created_at: SystemTime,
    pub visibility: Visibility,
    pub tags: Vec<String>,
    /// Each agent that consumed it, and when.
    pub consumptions: Vec<(String, SystemTime)>,
}

impl Foreign {
    /// Why a store cannot take it.
    pub fn check(&self) -> Result<()> {
        let names = [&self.id, &self.type_name, &self.produced_by, &self.correlation_id].into_iter();
        let mut names = names.chain(&self.tags).chain(self.consumptions.iter().map(|(agent, _)| agent));
        names.try_for_each(|text| check_text("a name, an id or a tag", text))?;
        serde_json::from_str::<serde::de::IgnoredAny>(&self.json).map(drop).map_err(|error| Error::Other(error.into()))
    }

    fn into_change(self) -> Change {
        let (id, created_at) = (ArtifactId::from(self.id), self.created_at.into());
        let (trail, visibility) = (
            Arc::new(Trail::new(self.correlation_id.into())),
            self.visibility.resolve(created_at, &Visibility::Public),
        );
        let origin =
            |agent: &str, inputs: &[ArtifactId]| Arc::new(Origin { agent: agent.into(), inputs: inputs.into() });
        let runs = self.consumptions.iter().map(|(agent, at)| RunRecord {
            notes: Some(Arc::new(Notes { visibility: visibility.clone(), ..Notes::default() })),
            ..RunRecord::new(origin(agent, std::slice::from_ref(&id)), trail.clone(), (*at).into())
        });
        let runs = runs.collect();
        let origin = (self.produced_by != EXTERNAL).then(|| origin(&self.produced_by, &[]));
        let markings = Markings { visibility, tags: self.tags, ..Markings::default() }.shared();
        let header = Header { info: TypeInfo::unparsed(&self.type_name), id, created_at, trail, origin, markings };
        let token = AnyArtifact::new(header, Unparsed { version: 1, json: self.json, damage: None });
        let arrival = Arrival { token, plain: false, embargo: None, verdicts: Default::default() };
        Change::new([arrival].into(), ChangeKind::Import(runs))
    }
}

/// Adds artifacts that trigger nothing, and gives how many of them were new.
pub async fn import<W>(flock: &Flock<W>, artifacts: Vec<Foreign>) -> Result<usize> {
    let (mut changes, mut new) = (Vec::from_iter(artifacts.into_iter().map(Foreign::into_change)), 0);
    let submitted = flock.runtime().with_room(flock.caller(), |locked| {
        Some(changes.drain(..).map(|change| locked.submit(change)).collect::<Vec<_>>())
    });
    for ticket in submitted.await? {
        new += usize::from(matches!(ticket.redeem(flock.runtime()).await?, Receipt::Committed));
    }
    Ok(new)
}
