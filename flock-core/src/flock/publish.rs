//! Puts values on the blackboard from outside.

use std::sync::Arc;

use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::{Access, Flock, namesake};
use crate::artifact::{Header, Markings};
use crate::board::Trail;
use crate::runtime::{Caller, Runtime};
use crate::store::{Change, ChangeKind, Receipt};
use crate::trace::{OpenSpan, Parent, Place};
use crate::types::{TypeInfo, Value};
use crate::{Accepts, AnyArtifact, Artifact, ArtifactId, CorrelationId, Error, FlockType, Result, Visibility};

/// The longest id, tag or topic.
const MAX_TEXT_BYTES: usize = 512;
const MAX_TAGS: usize = 256;
/// How many values of a `publish_many` go to the board under one lock, and to the store in one commit.
const CHUNK: usize = 256;

impl<W> Flock<W> {
    /// Publishes a value when awaited, and gives its artifact. It starts a cascade unless it names one.
    ///
    /// It waits while `max_pending` runs are queued, and never for the runs that it starts.
    pub fn publish<T: FlockType>(&self, value: T) -> Publish<'_, T>
    where
        W: Accepts<T>,
    {
        Publish { runtime: self.runtime(), caller: self.caller(), value, id: None, options: Options::default() }
    }

    /// Like [`publish`](Self::publish), for the type of this name. It is the way to publish one that a
    /// [signature](crate::Definition::signature) declares.
    pub fn publish_json(&self, type_name: &str, json: serde_json::Value) -> Publish<'_, Json> {
        let value = Json { type_name: type_name.to_owned(), json };
        Publish { runtime: self.runtime(), caller: self.caller(), value, id: None, options: Options::default() }
    }

    /// Publishes values in order, each as [`publish`](Self::publish) would. If one is invalid, none is published.
    pub fn publish_many<T: FlockType>(&self, values: impl IntoIterator<Item = T>) -> PublishMany<'_, T>
    where
        W: Accepts<T>,
    {
        PublishMany {
            runtime: self.runtime(),
            caller: self.caller(),
            values: values.into_iter().collect(),
            options: Options::default(),
        }
    }
}

/// A publish that happens when it is awaited.
#[must_use = "nothing is published until this is awaited"]
pub struct Publish<'a, T> {
    runtime: &'a Arc<Runtime>,
    caller: Caller,
    value: T,
    id: Option<ArtifactId>,
    options: Options,
}

/// What `publish_json` publishes.
pub struct Json {
    type_name: String,
    json: serde_json::Value,
}

/// Several publishes that happen when this is awaited.
#[must_use = "nothing is published until this is awaited"]
pub struct PublishMany<'a, T> {
    runtime: &'a Arc<Runtime>,
    caller: Caller,
    values: Vec<T>,
    options: Options,
}

#[derive(Default)]
pub(crate) struct Options {
    pub(crate) cascade: Option<CorrelationId>,
    pub(crate) markings: Markings,
    pub(crate) parent: Option<Box<Parent>>,
    pub(crate) principal: Option<Arc<String>>,
}

macro_rules! option_methods {
    () => {
        /// Publishes into this cascade, which need not exist yet. It is any text of 1 to 512 bytes.
        pub fn correlation_id(mut self, id: impl Into<CorrelationId>) -> Self {
            self.options.cascade = Some(id.into());
            self
        }

        /// Sets who may see it. The default is everyone.
        pub fn visibility(mut self, visibility: Visibility) -> Self {
            self.options.markings.visibility = visibility;
            self
        }

        /// Adds tags: at most 256, of 1 to 512 bytes each.
        pub fn tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.options.markings.tags.extend(tags.into_iter().map(Into::into));
            self
        }

        /// Sets a topic of 1 to 512 bytes.
        pub fn topic(mut self, topic: impl Into<String>) -> Self {
            self.options.markings.topic = Some(topic.into());
            self
        }

        /// Continues the trace of a W3C `traceparent` header, if tracing is on. An invalid one is ignored.
        pub fn traceparent(mut self, traceparent: &str) -> Self {
            self.options.parent = Parent::parse(traceparent).map(Box::new);
            self
        }
    };
}

impl<T> Publish<'_, T> {
    option_methods!();

    /// Sets the artifact's id, any text of 1 to 512 bytes. Publishing an id again changes nothing, and gives the
    /// artifact that has it.
    pub fn id(mut self, id: impl Into<ArtifactId>) -> Self {
        self.id = Some(id.into());
        self
    }
}

impl<T> PublishMany<'_, T> {
    option_methods!();
}

impl<'a, T: FlockType> IntoFuture for Publish<'a, T> {
    type Output = Result<Artifact<T>>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { runtime, caller, value, id, options } = self;
        let wrap = |header| {
            (T::INFO.methods.validate)(&value)?;
            Ok(AnyArtifact::new(header, value))
        };
        publish_one(runtime, caller, (T::INFO, id, options), wrap, AnyArtifact::into_parsed)
    }
}

impl<'a> IntoFuture for Publish<'a, Json> {
    type Output = Result<AnyArtifact>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { runtime, caller, value: Json { type_name, json }, id, options } = self;
        let access = Access::unrestricted(Flock::for_components(runtime.clone()));
        match access.input_named(&type_name).and_then(|info| Ok(Value { info, payload: info.read_json(&json)? })) {
            Ok(value) => publish_value(runtime, caller, value, id, options),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        }
    }
}

pub(crate) fn publish_value(
    runtime: &Arc<Runtime>,
    caller: Caller,
    value: Value,
    id: Option<ArtifactId>,
    options: Options,
) -> BoxFuture<'_, Result<AnyArtifact>> {
    let info = value.info;
    publish_one(
        runtime,
        caller,
        (info, id, options),
        |header| Ok(value.validate().map(|()| value.into_artifact(header))?),
        Ok,
    )
}

/// Publishes in this order, and in as few commits as may be. One that is refused does not stop the others.
pub(super) async fn publish_values(
    runtime: &Arc<Runtime>,
    caller: Caller,
    values: Vec<Result<(Value, Option<ArtifactId>, Options)>>,
) -> Result<Vec<Result<AnyArtifact>>> {
    let prepare = |(value, id, options): (Value, _, _)| {
        prepare(runtime, (value.info, id, options), |header| {
            Ok(value.validate().map(|()| value.into_artifact(header))?)
        })
    };
    let mut prepared: Vec<_> = values.into_iter().map(|value| value.and_then(prepare)).collect();
    if runtime.measures {
        runtime.measure(prepared.iter_mut().flatten().map(|(_, change)| change).collect()).await;
    }
    let submitted = runtime.with_room(caller, |locked| {
        Some(Vec::from_iter(
            prepared.drain(..).map(|it| it.map(|(artifact, change)| (artifact, locked.submit(change)))),
        ))
    });
    let mut published = Vec::new();
    for submission in submitted.await? {
        published.push(match submission {
            Ok((artifact, ticket)) => concluded(runtime, artifact, Ok(ticket.redeem(runtime).await?)),
            Err(error) => Err(error),
        });
    }
    Ok(published)
}

fn prepare(
    runtime: &Arc<Runtime>,
    (info, id, options): (&'static TypeInfo, Option<ArtifactId>, Options),
    wrap: impl FnOnce(Header) -> Result<AnyArtifact>,
) -> Result<(AnyArtifact, Change)> {
    let (template, chose_id) = (Template::new(runtime, info, options)?, id.is_some());
    id.iter().try_for_each(|id| id.with_text(|id| check_text("an id", id)))?;
    Ok(template.change(wrap(template.header(info, id))?, chose_id))
}

/// `wrap` validates the value and makes its artifact, and `unwrap` makes the result of what was stored.
fn publish_one<'a, R: Send + 'a>(
    runtime: &'a Arc<Runtime>,
    caller: Caller,
    (info, id, options): (&'static TypeInfo, Option<ArtifactId>, Options),
    wrap: impl FnOnce(Header) -> Result<AnyArtifact>,
    unwrap: fn(AnyArtifact) -> Result<R>,
) -> BoxFuture<'a, Result<R>> {
    let span = tracing::info_span!(
        "publish",
        r#type = info.name,
        id = tracing::field::Empty,
        correlation_id = tracing::field::Empty
    );
    let (artifact, mut change) = match span.in_scope(|| prepare(runtime, (info, id, options), wrap)) {
        Ok((artifact, change)) => (artifact, Some(change)),
        Err(error) => return Box::pin(std::future::ready(Err(error))),
    };
    span.record("id", tracing::field::display(artifact.id()));
    span.record("correlation_id", tracing::field::display(artifact.correlation_id()));
    let publish = async move {
        // A loop of publishes must let other tasks run, although none of them ever has to wait.
        tokio::task::coop::consume_budget().await;
        let receipt = runtime.submit(caller, &mut change).await;
        unwrap(concluded(runtime, artifact, receipt)?)
    };
    Box::pin(publish.instrument(span))
}

impl<'a, T: FlockType> IntoFuture for PublishMany<'a, T> {
    type Output = Result<Vec<Artifact<T>>>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { runtime, caller, values, options } = self;
        let span = tracing::info_span!("publish", r#type = T::NAME, count = values.len());
        let publish = async move {
            let template = Template::new(runtime, T::INFO, options)?;
            for (index, value) in values.iter().enumerate() {
                let invalid = |error| Error::Item { index, published: 0, cause: Box::new(Error::Invalid(error)) };
                (T::INFO.methods.validate)(value).map_err(invalid)?;
            }
            let mut published = Vec::with_capacity(values.len());
            match template.publish_all(caller, values, &mut published).await {
                Ok(()) => Ok(published),
                Err(cause) => {
                    Err(Error::Item { index: published.len(), published: published.len(), cause: Box::new(cause) })
                }
            }
        };
        Box::pin(publish.instrument(span))
    }
}

/// What the artifacts of one call have in common.
struct Template<'a> {
    runtime: &'a Arc<Runtime>,
    cascade: Option<CorrelationId>,
    markings: Option<Arc<Markings>>,
    parent: Option<Box<Parent>>,
    principal: Option<Arc<String>>,
}

impl<'a> Template<'a> {
    fn new(
        runtime: &'a Arc<Runtime>,
        info: &TypeInfo,
        Options { cascade, mut markings, parent, principal }: Options,
    ) -> Result<Self> {
        if runtime.routes.has_namesake(info) {
            return Err(Error::Refused(namesake(info.name)));
        }
        if let Some(workflow) = runtime.settings.workflow
            && !workflow.inputs.iter().any(|input| input.is(info))
        {
            return Err(Error::Refused(format!("`{}` is not an input of the workflow `{}`", info.name, workflow.name)));
        }
        if let Some(reason) = markings.visibility.unfit_for_publish() {
            return Err(Error::Refused(reason.to_owned()));
        }
        if markings.tags.len() > MAX_TAGS {
            return Err(Error::Refused(format!(
                "an artifact may have {MAX_TAGS} tags, and this has {}",
                markings.tags.len()
            )));
        }
        cascade.iter().try_for_each(|id| id.with_text(|id| check_text("a correlation id", id)))?;
        markings.tags.iter().try_for_each(|tag| check_text("a tag", tag))?;
        markings.topic.iter().try_for_each(|topic| check_text("a topic", topic))?;
        if markings.visibility != Visibility::Public {
            markings.visibility = markings.visibility.resolve(runtime.clock.now(), &[]);
        }
        Ok(Self { runtime, cascade, markings: markings.shared(), parent, principal })
    }

    fn header(&self, info: &'static TypeInfo, id: Option<ArtifactId>) -> Header {
        let now = self.runtime.clock.now();
        let id = id.unwrap_or_else(|| ArtifactId::generate(now));
        let cascade = self.cascade.clone().unwrap_or_else(|| CorrelationId::generate(now));
        let mut trail = Trail::of_publish(cascade, info.name_hash, id.fingerprint());
        trail.principal.clone_from(&self.principal);
        let mut markings = self.markings.clone();
        if let Some(tracer) = &self.runtime.settings.tracer {
            markings = Place::under(self.parent.as_deref().copied().or_else(Parent::current), tracer).mark(markings);
        }
        Header { info, id, created_at: now, trail: Arc::new(trail), origin: None, markings }
    }

    fn change(&self, artifact: AnyArtifact, chose_id: bool) -> (AnyArtifact, Change) {
        let chose_cascade = self.cascade.is_some();
        let arrivals = [self.runtime.routes.arrival(artifact.clone(), !chose_cascade)].into();
        (artifact, Change::new(arrivals, ChangeKind::Publish { chose_id, chose_cascade }))
    }

    async fn publish_all<T: FlockType>(
        &self,
        caller: Caller,
        values: Vec<T>,
        published: &mut Vec<Artifact<T>>,
    ) -> Result<()> {
        let (mut values, mut chunk) = (values.into_iter(), std::collections::VecDeque::new());
        loop {
            let left_over = chunk.len();
            let change = |value| self.change(AnyArtifact::new(self.header(T::INFO, None), value), false);
            chunk.extend(values.by_ref().take(CHUNK - left_over).map(change));
            if chunk.is_empty() {
                return Ok(());
            }
            if self.runtime.measures {
                self.runtime.measure(chunk.range_mut(left_over..).map(|(_, change)| change).collect()).await;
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
            for (artifact, ticket) in submitted.await? {
                published.push(concluded(self.runtime, artifact, ticket.redeem(self.runtime).await)?.into_parsed()?);
            }
        }
    }
}

fn concluded(runtime: &Runtime, artifact: AnyArtifact, receipt: Result<Receipt>) -> Result<AnyArtifact> {
    if runtime.settings.tracer.is_none() {
        return stored(artifact, receipt?);
    }
    let outcome = receipt.and_then(|receipt| stored(artifact.clone(), receipt));
    OpenSpan::publish(runtime, &artifact, &outcome);
    outcome
}

fn stored(artifact: AnyArtifact, receipt: Receipt) -> Result<AnyArtifact> {
    match receipt {
        Receipt::Committed => Ok(artifact),
        Receipt::Duplicate(existing) if existing.type_name() == artifact.type_name() => Ok(existing),
        Receipt::Duplicate(existing) => {
            let (id, taken, wanted) = (existing.id(), existing.type_name(), artifact.type_name());
            Err(Error::Refused(format!("the id `{id}` belongs to a {taken}, and cannot be a {wanted} too")))
        }
        Receipt::Cancelled => Err(Error::Cancelled(artifact.correlation_id().clone())),
    }
}

pub(crate) fn check_text(what: &str, text: &str) -> Result<()> {
    // Databases cannot index it.
    if text.contains('\0') {
        return Err(Error::Refused(format!("{what} must not hold the character NUL")));
    }
    let bytes = text.len();
    if (1..=MAX_TEXT_BYTES).contains(&bytes) {
        return Ok(());
    }
    Err(Error::Refused(format!("{what} must have 1 to {MAX_TEXT_BYTES} bytes, and this has {bytes}")))
}
