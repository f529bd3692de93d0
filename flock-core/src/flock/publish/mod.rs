//! Puts values on the blackboard from outside. This file has the public API, and its modules do the work.
//!
//! A publish goes through these steps:
//!
//! | Step | File |
//! |---|---|
//! | 1. Its options are collected | `options.rs` |
//! | 2. If it is a reply, the artifact that it answers is looked up | `reply.rs` |
//! | 3. The options are checked. The value becomes an artifact, and is matched against the gates | `template.rs` |
//! | 4. The resulting `Change` is submitted to the runtime, which commits it | See below |
//! | 5. The store's receipt becomes the caller's result | `receipt.rs` |
//!
//! Three files lead through the steps: `single.rs` for one value (start there), `many.rs` for many values with the same
//! type and options, and `in_order.rs` for values that differ in both. Each leaves step 4 to `as_tenant.rs` if a tenant
//! or an authenticated caller chose an id, which somebody else may have taken.

mod as_tenant;
mod in_order;
mod many;
mod options;
mod receipt;
mod reply;
mod single;
mod template;

use std::fmt;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use tracing::Instrument;

pub(crate) use self::in_order::{PublishRequest, publish_in_order};
use self::many::publish_many;
pub(crate) use self::options::PublishOptions;
use self::single::publish_one;
pub(crate) use self::single::publish_value;
use super::{Flock, Follower, Following};
use crate::agent::trace::ParentSpan;
use crate::data::types::Value;
use crate::runtime::{Caller, Runtime};
use crate::{Accepts, AnyArtifact, Artifact, ArtifactId, CorrelationId, FlockType, Result, Visibility};

impl<W> Flock<W> {
    /// Puts a value on the blackboard when awaited, and returns its artifact. It starts a new cascade unless it names
    /// one with an option of [`Publish`].
    ///
    /// It never waits for the runs that it starts. It does wait while [`max_pending`](crate::FlockBuilder::max_pending)
    /// runs are queued, which is the flock's backpressure.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// let text = flock.publish(Text("to be or not".into())).await?;
    /// flock.wait(text.correlation_id()).await?;
    /// let words = flock.get_in_cascade::<Words>(text.correlation_id()).await?;
    /// assert_eq!(words[0].0, 4);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// A run that fails later is no error of the publish: it comes in the [`Report`](crate::Report).
    ///
    /// - [`Error::Invalid`](crate::Error::Invalid) if the value breaks a field rule.
    /// - [`Error::Refused`](crate::Error::Refused) if the type is no input of the workflow, an id, a tag or the topic
    ///   breaks its limit, or the options contradict each other.
    /// - [`Error::IdTaken`](crate::Error::IdTaken) if the [`id`](Publish::id) belongs to an artifact of another type or
    ///   tenant.
    /// - [`Error::UnknownArtifact`](crate::Error::UnknownArtifact) if [`reply_to`](Publish::reply_to) names no
    ///   artifact.
    /// - [`Error::Ambiguous`](crate::Error::Ambiguous) if a gate holds several inputs that the value could pair with,
    ///   and it has no `reply_to`.
    /// - [`Error::Cancelled`](crate::Error::Cancelled) if the cascade that it names was cancelled.
    /// - [`Error::Store`](crate::Error::Store) if the store fails. It may have committed the artifact even so: set an
    ///   `id` to make a second try safe.
    /// - [`Error::ShutDown`](crate::Error::ShutDown), [`Error::Halted`](crate::Error::Halted) or
    ///   [`Error::ReadOnly`](crate::Error::ReadOnly) if the flock takes no more work.
    #[doc(alias("send", "submit", "enqueue"))]
    pub fn publish<T: FlockType>(&self, value: T) -> Publish<'_, T>
    where
        W: Accepts<T>,
    {
        Publish { runtime: self.runtime(), caller: self.caller(), value, id: None, options: PublishOptions::default() }
    }

    /// Like [`publish`](Self::publish), with the type given by name and the value as JSON. Use it for a type that a
    /// [signature](crate::Definition::signature) declares.
    ///
    /// # Errors
    ///
    /// Those of [`publish`](Self::publish). A name that is no input of this flock is
    /// [`Error::Refused`](crate::Error::Refused), and JSON that does not fit the type is
    /// [`Error::Invalid`](crate::Error::Invalid).
    pub fn publish_json(&self, type_name: &str, json: serde_json::Value) -> Publish<'_, Json> {
        let value = Json { type_name: type_name.to_owned(), json };
        Publish { runtime: self.runtime(), caller: self.caller(), value, id: None, options: PublishOptions::default() }
    }

    /// Publishes values in order, each as [`publish`](Self::publish) would. If one is invalid, none is published.
    ///
    /// # Errors
    ///
    /// [`Error::Item`](crate::Error::Item) has the position of the value that was refused, how many were published
    /// before it, and the error of its [`publish`](Self::publish). An error in the type or the options, which all
    /// values share, is not wrapped in an `Item`.
    pub fn publish_many<T: FlockType>(&self, values: impl IntoIterator<Item = T>) -> PublishMany<'_, T>
    where
        W: Accepts<T>,
    {
        PublishMany {
            runtime: self.runtime(),
            caller: self.caller(),
            values: values.into_iter().collect(),
            options: PublishOptions::default(),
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
    options: PublishOptions,
}

/// The value of a `publish_json`, which is parsed when the publish is awaited.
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
    options: PublishOptions,
}

/// The setters that `Publish`, `PublishMany` and `Call` share.
macro_rules! option_methods {
    () => {
        /// Publishes into this cascade, which need not exist yet. The id is any text of 1 to 512 bytes.
        ///
        /// If the id belongs to another tenant's cascade, the publishing tenant gets a separate cascade. Read its id
        /// from the returned artifact.
        pub fn correlation_id(mut self, id: impl Into<CorrelationId>) -> Self {
            self.options.cascade = Some(id.into());
            self
        }

        /// Makes this a reply to `artifact`. The reply joins that artifact's cascade as its child, and so pairs only
        /// with what belongs to that artifact. It inherits the visibility unless it sets its own.
        pub fn reply_to(mut self, artifact: impl Into<ArtifactId>) -> Self {
            self.options.reply_to = Some(artifact.into());
            self
        }

        /// Sets who may see the artifact. The default is everyone, or for a reply whoever may see what it answers.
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
            self.options.trace_parent = ParentSpan::parse(traceparent).map(Box::new);
            self
        }
    };
}

pub(super) use option_methods;

impl<T> Publish<'_, T> {
    option_methods!();

    /// Sets the artifact's id, any text of 1 to 512 bytes. Publishing an id again changes nothing, and returns the
    /// existing artifact. A tenant has ids of its own, and never gets another's artifact.
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// flock.publish(Text("to be or not".into())).id("hamlet").await?;
    /// flock.publish(Text("to be or not".into())).id("hamlet").await?;
    /// flock.run_until_idle().await?;
    /// assert_eq!(flock.get_by_type::<Words>().await?.len(), 1);
    /// # Ok(()) }
    /// ```
    #[doc(alias("idempotency", "deduplication"))]
    pub fn id(mut self, id: impl Into<ArtifactId>) -> Self {
        self.id = Some(id.into());
        self
    }
}

impl<T> Publish<'_, T> {
    async fn follow_as<A: Into<AnyArtifact>>(mut self) -> Result<Following>
    where
        Self: IntoFuture<Output = Result<A>>,
    {
        let follower = Follower::new(self.runtime);
        self.options.follower = Some(follower.key());
        let artifact = self.await?.into();
        follower.follow(artifact).await
    }
}

impl<T: FlockType> Publish<'_, T> {
    /// Publishes, and gives the events of this artifact and of its descendants alone, from the first to the last.
    ///
    /// If the [`id`](Self::id) was published before, that artifact is followed, as by [`Flock::follow`].
    ///
    /// ```
    /// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
    /// use flock::Event;
    ///
    /// # #[tokio::main] async fn main() -> flock::Result<()> {
    /// # let flock = Counting::builder().build().await?;
    /// let mut following = flock.publish(Text("to be or not".into())).follow().await?;
    /// let mut published = Vec::new();
    /// while let Some(event) = following.next().await {
    ///     if let Event::Published(artifact) = event {
    ///         published.push(artifact.type_name().to_owned());
    ///     }
    /// }
    /// assert_eq!(published, ["Text", "Words"]);
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// Those of [`Flock::publish`].
    #[doc(alias = "streaming")]
    pub async fn follow(self) -> Result<Following> {
        self.follow_as().await
    }
}

impl Publish<'_, Json> {
    /// Publishes, and gives the events of this artifact and of its descendants alone, from the first to the last.
    ///
    /// # Errors
    ///
    /// Those of [`Flock::publish_json`].
    pub async fn follow(self) -> Result<Following> {
        self.follow_as().await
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
        let make_artifact = move |runtime: &Runtime, header| {
            runtime.services.validate(T::INFO, &value)?;
            Ok(AnyArtifact::new(header, value))
        };
        publish_one(runtime, caller, T::INFO, id, options, make_artifact, AnyArtifact::into_parsed)
    }
}

impl<'a> IntoFuture for Publish<'a, Json> {
    type Output = Result<AnyArtifact>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { runtime, caller, value: Json { type_name, json }, id, options } = self;
        let flock = Flock::non_owning(runtime.clone());
        let parsed = flock.input_named(&type_name).and_then(|info| Ok(Value { info, payload: info.read_json(&json)? }));
        match parsed {
            Ok(value) => publish_value(runtime, caller, value, id, options),
            Err(error) => Box::pin(std::future::ready(Err(error))),
        }
    }
}

impl<'a, T: FlockType> IntoFuture for PublishMany<'a, T> {
    type Output = Result<Vec<Artifact<T>>>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        let Self { runtime, caller, values, options } = self;
        let span = tracing::info_span!("publish", r#type = T::NAME, count = values.len());
        Box::pin(publish_many(runtime, caller, values, options).instrument(span))
    }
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
