//! Puts values on the blackboard from outside.

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tracing::Instrument;

use super::Flock;
use super::reply::Replied;
use super::template::{Template, concluded};
use crate::agent::trace::Parent;
use crate::base::id::without_prefix;
use crate::data::artifact::{Header, Metadata};
use crate::data::text_limit::{MAX_TEXT_BYTES, check_text};
use crate::data::types::{TypeInfo, Value};
use crate::data::visibility::Reader;
use crate::runtime::{Caller, Runtime};
use crate::{Accepts, AnyArtifact, Artifact, ArtifactId, CorrelationId, Error, FlockType, Result, Visibility};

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

impl<T> fmt::Debug for Publish<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Publish").field("id", &self.id).finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for PublishMany<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PublishMany").field("count", &self.values.len()).finish_non_exhaustive()
    }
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
    pub(crate) visibility: Option<Visibility>,
    pub(crate) metadata: Metadata,
    /// `find_replied` turns the first into the second.
    pub(crate) reply_to: Option<ArtifactId>,
    pub(crate) replied: Option<Box<Replied>>,
    pub(crate) parent: Option<Box<Parent>>,
    pub(crate) principal: Option<Arc<String>>,
    /// Who publishes, unless that is the holder of the flock.
    pub(crate) caller: Option<Box<Reader>>,
    /// The id is unique to its publisher as it is, so it is never moved among those of a tenant.
    pub(crate) keeps_id: bool,
}

macro_rules! option_methods {
    () => {
        /// Publishes into this cascade, which need not exist yet. It is any text of 1 to 512 bytes.
        ///
        /// If another tenant has a cascade of this id, a tenant gets one of its own, whose id the artifact tells.
        pub fn correlation_id(mut self, id: impl Into<CorrelationId>) -> Self {
            self.options.cascade = Some(id.into());
            self
        }

        /// Says which artifact this answers. It joins that one's cascade as its child, and so pairs only with what belongs
        /// to that artifact. It has that one's visibility unless it sets its own.
        pub fn reply_to(mut self, artifact: impl Into<ArtifactId>) -> Self {
            self.options.reply_to = Some(artifact.into());
            self
        }

        /// Sets who may see it. The default is everyone, or for a reply whoever may see what it answers.
        ///
        /// A visibility that the workflow declares for this input holds as well, so this can only narrow that.
        pub fn visibility(mut self, visibility: Visibility) -> Self {
            self.options.visibility = Some(visibility);
            self
        }

        /// Adds tags: at most 256, of 1 to 512 bytes each.
        pub fn tags(mut self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
            self.options.metadata.tags.extend(tags.into_iter().map(Into::into));
            self
        }

        /// Sets a topic of 1 to 512 bytes.
        pub fn topic(mut self, topic: impl Into<String>) -> Self {
            self.options.metadata.topic = Some(topic.into());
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
    /// artifact that has it. A tenant has ids of its own, and never gets another's artifact.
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
        let wrap = move |header| {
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
        let flock = Flock::for_components(runtime.clone());
        match flock.input_named(&type_name).and_then(|info| Ok(Value { info, payload: info.read_json(&json)? })) {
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
        move |header| Ok(value.validate().map(|()| value.into_artifact(header))?),
        Ok,
    )
}

pub(super) fn template_for<'a>(
    runtime: &'a Arc<Runtime>,
    info: &TypeInfo,
    id: Option<&ArtifactId>,
    options: Options,
) -> Result<Template<'a>> {
    let template = Template::new(runtime, info, options)?;
    id.into_iter().try_for_each(|id| id.with_text(|id| check_id("an id", id)))?;
    Ok(template)
}

/// `wrap` validates the value and makes its artifact, and `unwrap` makes the result of what was stored.
fn publish_one<'a, R: Send + 'a>(
    runtime: &'a Arc<Runtime>,
    caller: Caller,
    (info, id, mut options): (&'static TypeInfo, Option<ArtifactId>, Options),
    wrap: impl FnOnce(Header) -> Result<AnyArtifact> + Send + 'a,
    unwrap: fn(AnyArtifact) -> Result<R>,
) -> BoxFuture<'a, Result<R>> {
    if options.reply_to.is_some() {
        return Box::pin(async move {
            options.find_replied(runtime).await?;
            publish_one(runtime, caller, (info, id, options), wrap, unwrap).await
        });
    }
    let span = tracing::info_span!(
        "publish",
        r#type = info.name,
        id = tracing::field::Empty,
        correlation_id = tracing::field::Empty
    );
    let prepared = span.in_scope(|| {
        let template = template_for(runtime, info, id.as_ref(), options)?;
        Ok((wrap(template.header(info, id.clone()))?, template))
    });
    let (artifact, mut template) = match prepared {
        Ok(prepared) => prepared,
        Err(error) => return Box::pin(std::future::ready(Err(error))),
    };
    let note_ids = |span: &tracing::Span, artifact: &AnyArtifact| {
        span.record("id", tracing::field::display(artifact.id()));
        span.record("correlation_id", tracing::field::display(artifact.correlation_id()));
    };
    if template.needs_id_lookup(id.is_some()) {
        let publish = async move {
            tokio::task::coop::consume_budget().await;
            let artifact = template.publish_as_tenant(caller, artifact.to_value(), id).await?;
            note_ids(&tracing::Span::current(), &artifact);
            unwrap(artifact)
        };
        return Box::pin(publish.instrument(span));
    }
    note_ids(&span, &artifact);
    let (artifact, change) = span.in_scope(|| template.change(artifact, id.is_some()));
    let mut change = Some(change);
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
        let Self { runtime, caller, values, mut options } = self;
        let span = tracing::info_span!("publish", r#type = T::NAME, count = values.len());
        let publish = async move {
            options.find_replied(runtime).await?;
            let mut template = Template::new(runtime, T::INFO, options)?;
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

/// The prefix of a tenant's id does not count towards its length.
pub(super) fn check_id(what: &str, id: &str) -> Result<()> {
    let name = without_prefix(id);
    // The longest prefix is two tildes around a tenant's name, every byte of which is escaped as three.
    let has_long_prefix = id.len() - name.len() > 3 * MAX_TEXT_BYTES + 2;
    check_text(what, if name.is_empty() || has_long_prefix || id.contains('\0') { id } else { name })
        .map_err(Error::Refused)
}
