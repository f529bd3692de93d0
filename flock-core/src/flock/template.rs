//! Checks the options of a publish, makes its artifacts, and reads the store's answer.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use super::publish::{Options, check_id};
use super::reply::Replied;
use super::tenant_ids::{NamedCascade, artifact_named};
use crate::agent::trace::{OpenSpan, Parent};
use crate::base::clock::Time;
use crate::data::artifact::{Header, Metadata};
use crate::data::lineage::Lineage;
use crate::data::text_limit::check_text;
use crate::data::types::{TypeInfo, Value, namesake};
use crate::runtime::{Caller, Runtime};
use crate::spec::VisibilitySpec;
use crate::store::{Change, ChangeKind, Publisher, Publishing, Receipt};
use crate::{AnyArtifact, Artifact, ArtifactId, CorrelationId, Error, FlockType, Result, Visibility};

const MAX_TAGS: usize = 256;
/// How many values of a `publish_many` go to the board under one lock, and to the store in one commit.
const CHUNK: usize = 256;
/// The order of a publish that begins its cascade.
const FIRST: u64 = 1;

/// The time, made to rise with every publish, so that it orders those of one instant too.
fn next_order(now: Time) -> u64 {
    static LAST: AtomicU64 = AtomicU64::new(FIRST);
    LAST.fetch_max(now.unix_micros() as u64, Relaxed);
    LAST.fetch_add(1, Relaxed) + 1
}

/// What the artifacts of one call have in common.
pub(super) struct Template<'a> {
    runtime: &'a Arc<Runtime>,
    cascade: Option<CorrelationId>,
    metadata: Option<Arc<Metadata>>,
    parent: Option<Box<Parent>>,
    principal: Option<Arc<String>>,
    replied: Option<Box<Replied>>,
    /// Only the first value of a call can begin a turn of its cascade.
    has_begun_turn: AtomicBool,
    /// Unless it is the flock's holder, publishing for no tenant.
    publisher: Option<Box<Publisher>>,
    keeps_id: bool,
}

impl<'a> Template<'a> {
    pub(super) fn new(runtime: &'a Arc<Runtime>, info: &TypeInfo, options: Options) -> Result<Self> {
        let Options { cascade, visibility, mut metadata, reply_to: _, replied, parent, principal, caller, keeps_id } =
            options;
        if runtime.matcher.has_namesake(info) {
            return Err(Error::Refused(namesake(info.name)));
        }
        let declared = match runtime.settings.workflow {
            Some(workflow) => workflow.input_visibility(info).ok_or_else(|| {
                Error::Refused(format!("`{}` is not an input of the workflow `{}`", info.name, workflow.name))
            })?,
            None => VisibilitySpec::Public,
        };
        metadata.visibility = visibility.unwrap_or_default();
        if let Some(reason) = metadata.visibility.unfit_for_publish(false) {
            return Err(Error::Refused(reason.to_owned()));
        }
        if metadata.tags.len() > MAX_TAGS {
            return Err(Error::Refused(format!(
                "an artifact may have {MAX_TAGS} tags, and this has {}",
                metadata.tags.len()
            )));
        }
        cascade.iter().try_for_each(|id| id.with_text(|id| check_id("a correlation id", id)))?;
        metadata.tags.iter().try_for_each(|tag| check_text("a tag", tag)).map_err(Error::Refused)?;
        metadata.topic.iter().try_for_each(|topic| check_text("a topic", topic)).map_err(Error::Refused)?;
        if !matches!(declared, VisibilitySpec::Public) {
            metadata.visibility = Visibility::All(vec![declared.into(), metadata.visibility]);
        }
        if metadata.visibility != Visibility::Public {
            metadata.visibility = metadata.visibility.resolve(runtime.clock.now(), &Visibility::Public);
        }
        let owner = metadata.visibility.owner();
        owner.into_iter().try_for_each(|tenant| check_text("a tenant", tenant)).map_err(Error::Refused)?;
        let publisher = match caller {
            Some(caller) => Some(Publisher::of_caller(&caller)),
            None => owner.map(|tenant| Publisher { tenant: Some(tenant.to_owned()), caller: None }),
        };
        if let Some(publisher) = publisher.as_ref().filter(|_| replied.is_none()) {
            publisher.claim(&mut metadata, cascade.is_some());
        }
        let (metadata, publisher, has_begun_turn) = (metadata.shared(), publisher.map(Box::new), false.into());
        Ok(Self { runtime, cascade, metadata, parent, principal, replied, has_begun_turn, publisher, keeps_id })
    }

    /// Whether another tenant may have its ids, so that it must go through [`publish_as_tenant`](Self::publish_as_tenant).
    pub(super) fn needs_id_lookup(&self, has_id: bool) -> bool {
        self.publisher.is_some() && (self.cascade.is_some() || (has_id && !self.keeps_id))
    }

    /// Publishes under the publisher's own ids. Later values of this template go into the same cascade.
    pub(super) async fn publish_as_tenant(
        &mut self,
        caller: Caller,
        mut value: Value,
        name: Option<ArtifactId>,
    ) -> Result<AnyArtifact> {
        let (runtime, cascade_name) = (self.runtime, self.cascade.clone());
        let store = runtime.store();
        loop {
            let mut claimant = None;
            match (&self.publisher, &self.replied, &cascade_name) {
                (Some(publisher), Some(replied), _) => publisher.check_reply(&replied.parent, store).await?,
                (Some(publisher), None, Some(name)) => {
                    let NamedCascade { id, is_new } = publisher.cascade_named(name, store).await?;
                    claimant = is_new.then(|| publisher.clone());
                    self.cascade = Some(id);
                }
                _ => {}
            }
            let owner = self.metadata.as_ref().and_then(|metadata| metadata.visibility.owner());
            let id = match (&name, owner.filter(|_| !self.keeps_id)) {
                (Some(name), Some(tenant)) => Some(artifact_named(name, tenant, store).await?),
                _ => name.clone(),
            };
            let may_rename = !self.keeps_id && owner.is_some() && id == name;

            let header = self.header(value.info, id);
            let (artifact, change) = self.claiming_change(value.into_artifact(header), name.is_some(), claimant);
            match runtime.submit(caller, &mut Some(change)).await {
                // Somebody else was quicker, which the next look finds.
                Ok(Receipt::Taken) => {}
                Ok(Receipt::Duplicate(existing)) if may_rename && existing.visibility().owner() != owner => {}
                receipt => return concluded(runtime, artifact, receipt),
            }
            value = artifact.to_value();
            self.has_begun_turn.store(false, Relaxed);
        }
    }

    pub(super) fn header(&self, info: &'static TypeInfo, id: Option<ArtifactId>) -> Header {
        let now = self.runtime.clock.now();
        let id = id.unwrap_or_else(|| ArtifactId::generate(now));
        let mut lineage = match &self.replied {
            Some(replied) => replied.lineage.clone(),
            None => Lineage::new(self.cascade.clone().unwrap_or_else(|| CorrelationId::generate(now))),
        };
        let order = if self.cascade.is_some() { next_order(now) } else { FIRST };
        self.runtime.plan.mark_publish(&mut lineage, info.name_hash, id.fingerprint(), order);
        if self.principal.is_some() {
            lineage.principal.clone_from(&self.principal);
        }
        let origin = self.replied.as_ref().map(|replied| replied.origin.clone());
        let mut metadata = self.metadata.clone();
        if let Some(tracer) = &self.runtime.services.resources.tracer {
            metadata = tracer.new_span_context(self.parent.as_deref().copied().or_else(Parent::current)).mark(metadata);
        }
        Header { info, id, created_at: now, lineage: Arc::new(lineage), origin, metadata }
    }

    pub(super) fn change(&self, artifact: AnyArtifact, chose_id: bool) -> (AnyArtifact, Change) {
        self.claiming_change(artifact, chose_id, None)
    }

    #[inline]
    fn claiming_change(
        &self,
        artifact: AnyArtifact,
        chose_id: bool,
        claimant: Option<Box<Publisher>>,
    ) -> (AnyArtifact, Change) {
        let chose_cascade = self.cascade.is_some();
        let arrivals = [self.runtime.matcher.arrival(artifact.clone(), !chose_cascade)];
        let withheld = self.runtime.matcher.withheld_among(&arrivals);
        // The values of one call are one turn, however quickly the first are worked off.
        let begins_turn = chose_cascade && !self.has_begun_turn.swap(true, Relaxed);
        let kind = ChangeKind::Publish(Publishing { chose_id, chose_cascade, begins_turn, claimant });
        (artifact, Change { arrivals: arrivals.into(), withheld, decided_subject: None, kind, work: Vec::new() })
    }

    pub(super) async fn publish_all<T: FlockType>(
        &mut self,
        caller: Caller,
        values: Vec<T>,
        published: &mut Vec<Artifact<T>>,
    ) -> Result<()> {
        let (mut values, mut chunk) = (values.into_iter(), std::collections::VecDeque::new());
        if self.needs_id_lookup(false)
            && let Some(first) = values.next()
        {
            let first = Value { info: T::INFO, payload: Box::new(first) };
            published.push(self.publish_as_tenant(caller, first, None).await?.into_parsed()?);
        }
        loop {
            let left_over = chunk.len();
            let change = |value| self.change(AnyArtifact::new(self.header(T::INFO, None), value), false);
            chunk.extend(values.by_ref().take(CHUNK - left_over).map(change));
            if chunk.is_empty() {
                return Ok(());
            }
            if self.runtime.matcher.has_semantic_match {
                self.runtime
                    .matcher
                    .score_similarity(chunk.range_mut(left_over..).map(|(_, change)| change).collect())
                    .await;
            }
            tokio::task::coop::consume_budget().await;
            let submitted = self.runtime.with_room(caller, |locked| {
                let mut tickets = Vec::with_capacity(chunk.len());
                while let Some((artifact, change)) = chunk.pop_front_if(|_| matches!(locked.has_room(caller), Ok(true)))
                {
                    tickets.push((artifact, locked.submit(change)));
                }
                Some(tickets)
            });
            for (artifact, pending) in submitted.await? {
                published.push(concluded(self.runtime, artifact, pending.wait(self.runtime).await)?.into_parsed()?);
            }
        }
    }
}

pub(super) fn concluded(runtime: &Runtime, artifact: AnyArtifact, receipt: Result<Receipt>) -> Result<AnyArtifact> {
    if runtime.services.resources.tracer.is_none() {
        return stored(artifact, receipt?);
    }
    let outcome = receipt.and_then(|receipt| stored(artifact.clone(), receipt));
    OpenSpan::publish(&runtime.services, &artifact, &outcome);
    outcome
}

fn stored(artifact: AnyArtifact, receipt: Receipt) -> Result<AnyArtifact> {
    match receipt {
        Receipt::Committed => Ok(artifact),
        Receipt::Duplicate(existing) if existing.visibility().owner() != artifact.visibility().owner() => {
            Err(Error::IdTaken(format!(
                "the id `{}` belongs to an artifact of another tenant; publish with another",
                artifact.id()
            )))
        }
        Receipt::Taken => {
            Err(Error::IdTaken(format!("the cascade `{}` is another tenant's", artifact.correlation_id())))
        }
        Receipt::Duplicate(existing) if existing.type_name() == artifact.type_name() => Ok(existing),
        Receipt::Duplicate(existing) => {
            let (id, taken, wanted) = (existing.id(), existing.type_name(), artifact.type_name());
            Err(Error::IdTaken(format!("the id `{id}` belongs to a {taken}, and cannot be a {wanted} too")))
        }
        Receipt::Cancelled => Err(Error::Cancelled(artifact.correlation_id().clone())),
    }
}
