//! Values on the blackboard, with where they came from.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;

use crate::base::clock::Time;
use crate::base::sparse::Usual;
use crate::data::lineage::Lineage;
use crate::data::rerun::CopyOf;
use crate::data::span_context::SpanContext;
use crate::data::types::{FlockType, Payload, TypeInfo, Value, typed};
use crate::{ArtifactId, CorrelationId, Error, Result, RunId, Visibility};

/// The producer of every artifact that was published from outside.
pub(crate) const EXTERNAL: &str = "external";

/// The tags of a question for a person, and of its answer. They are part of the stored format.
pub(crate) const QUESTION_TAG: &str = "flock:question";
pub(crate) const ANSWER_TAG: &str = "flock:answer";

/// Fails for a tag that only the flock may set, since it would make an artifact pass for a question or an answer.
pub(crate) fn check_not_reserved(tag: &str) -> Result<(), String> {
    if tag.starts_with("flock:") {
        return Err(format!("the tag {tag:?} begins with `flock:`, which is reserved for the flock's own tags"));
    }
    Ok(())
}

/// A run's agent and inputs, shared by its record and all its outputs.
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct Origin {
    pub(crate) agent: Arc<str>,
    pub(crate) inputs: SmallVec<[ArtifactId; 2]>,
}

impl Origin {
    pub(crate) fn run_id(&self) -> RunId {
        RunId::derive(&self.agent, &self.inputs)
    }
}

/// The header fields that most artifacts leave at their defaults. They are kept apart so that a header stays small.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Metadata {
    pub(crate) visibility: Visibility,
    pub(crate) tags: Vec<String>,
    pub(crate) topic: Option<String>,
    /// Set if the producer has a `hand_off`.
    pub(crate) hand_off: Option<HandOffChoice>,
    /// For a caller's publish: the tenant that owns the cascade if this publish begins one. `None` if the visibility
    /// already names that tenant.
    pub(crate) claimed_by: Option<String>,
    /// The name of the caller who published the artifact, if its visibility hides it from that caller.
    pub(crate) published_by: Option<String>,
    /// For a person's answer: their name, if known.
    pub(crate) answered_by: Option<String>,
    /// The artifact's similarity to each `semantic_match` query, keyed by a hash of the query and the field.
    pub(crate) similarities: Vec<(u64, f32)>,
    /// In a rerun: the artifact that this one stands for.
    pub(crate) copy_of: Option<Arc<CopyOf>>,
    /// The span that made the artifact, if tracing is on. It is not stored.
    pub(crate) span_context: Option<Arc<SpanContext>>,
}

/// What a `hand_off` chose. Its JSON is part of the stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct HandOffChoice {
    /// The chosen agent, or `None` if no agent was chosen.
    pub(crate) to: Option<String>,
}

impl Usual for Metadata {
    const USUAL: &'static Self = &Self {
        visibility: Visibility::Public,
        tags: Vec::new(),
        topic: None,
        hand_off: None,
        claimed_by: None,
        published_by: None,
        answered_by: None,
        similarities: Vec::new(),
        copy_of: None,
        span_context: None,
    };
}

impl Default for Metadata {
    fn default() -> Self {
        Self::USUAL.clone()
    }
}

impl Metadata {
    /// Sorts and deduplicates the tags, and gives the form that a [`Header`] holds: `None` if all fields are defaults.
    pub(crate) fn into_shared(mut self) -> Option<Arc<Self>> {
        self.tags.sort_unstable();
        self.tags.dedup();
        (self != *Self::USUAL).then(|| Arc::new(self))
    }
}

/// Everything about an artifact except its value.
#[derive(Clone)]
pub(crate) struct Header {
    pub(crate) info: &'static TypeInfo,
    pub(crate) id: ArtifactId,
    pub(crate) created_at: Time,
    pub(crate) lineage: Arc<Lineage>,
    /// The run that made the artifact. A reply has the agent [`EXTERNAL`], and any other publish has `None`.
    pub(crate) origin: Option<Arc<Origin>>,
    pub(crate) metadata: Option<Arc<Metadata>>,
}

/// Header and value in one allocation. `P` is the value's type, which is then unsized to [`Payload`].
struct ArtifactInner<P: ?Sized> {
    header: Header,
    payload: P,
}

/// An artifact of any type. Cloning it is cheap.
#[derive(Clone)]
pub struct AnyArtifact(Arc<ArtifactInner<Payload>>);

/// An immutable, validated `T` on the blackboard. It dereferences to `T`, and cloning it is cheap.
///
/// ```
/// # include!(concat!(env!("CARGO_MANIFEST_DIR"), "/doctests/counting.rs"));
/// # #[tokio::main] async fn main() -> flock::Result<()> {
/// # let flock = Counting::builder().build().await?;
/// let text = flock.publish(Text("to be or not".into())).await?;
/// flock.run_until_idle().await?;
///
/// let words: &Artifact<Words> = &flock.get_by_type().await?[0];
/// assert_eq!(words.0, 4); // a field of `Words`
/// assert_eq!(words.produced_by(), "counter");
/// assert_eq!(words.parents(), [text.id().clone()]);
/// assert_eq!(words.correlation_id(), text.correlation_id());
/// # Ok(()) }
/// ```
///
/// Here `flock` is the one on the page of [`Flock`](crate::Flock).
pub struct Artifact<T> {
    any: AnyArtifact,
    payload: PhantomData<fn() -> T>,
}

impl AnyArtifact {
    pub(crate) fn new<T: Send + Sync + 'static>(header: Header, payload: T) -> Self {
        Self(Arc::new(ArtifactInner { header, payload }))
    }

    pub(crate) fn header(&self) -> &Header {
        &self.0.header
    }

    pub(crate) fn payload(&self) -> &Payload {
        &self.0.payload
    }

    pub(crate) fn metadata(&self) -> Metadata {
        self.header().metadata.as_deref().cloned().unwrap_or_default()
    }

    pub(crate) fn hand_off(&self) -> Option<&HandOffChoice> {
        self.header().metadata.as_ref()?.hand_off.as_ref()
    }

    pub(crate) fn span_context(&self) -> Option<SpanContext> {
        self.header().metadata.as_ref()?.span_context.as_deref().copied()
    }

    pub(crate) fn to_value(&self) -> Value {
        let info = self.header().info;
        Value { info, payload: (info.methods.clone)(self.payload()) }
    }

    /// Downcasts without parsing, so it gives `None` for an artifact that is still stored JSON.
    pub(crate) fn typed<T: 'static>(self) -> Option<Artifact<T>> {
        self.payload().is::<T>().then_some(Artifact { any: self, payload: PhantomData })
    }

    /// The typed artifact, if this is a `T`.
    pub fn downcast<T: FlockType>(&self) -> Option<Artifact<T>> {
        if self.header().info.name_hash != T::INFO.name_hash {
            return None;
        }
        self.parse().ok()
    }

    /// The typed artifact. A stored one of an older version is migrated.
    ///
    /// # Errors
    ///
    /// - [`Error::Unreadable`] if it is of another type, or if the stored value does not fit `T`, breaks a field rule
    ///   or fails its migration.
    /// - [`Error::Incompatible`] if it is a value of another Rust type that has the same name as `T`.
    pub fn parse<T: FlockType>(&self) -> Result<Artifact<T>> {
        self.clone().into_parsed()
    }

    pub(crate) fn into_parsed<T: FlockType>(self) -> Result<Artifact<T>> {
        let any = if self.payload().is::<T>() { self } else { self.parse_as(T::INFO)? };
        Ok(Artifact { any, payload: PhantomData })
    }

    /// The name of its type.
    pub fn type_name(&self) -> &str {
        self.header().info.name
    }

    /// Whether a run has put it to a person. It is then no output of that run, whatever its type.
    pub fn is_question(&self) -> bool {
        self.tags().iter().any(|tag| tag == QUESTION_TAG)
    }

    /// Whether it is a person's answer to a question in the inbox.
    pub fn is_answer(&self) -> bool {
        self.tags().iter().any(|tag| tag == ANSWER_TAG)
    }

    pub(crate) fn is_question_or_answer(&self) -> bool {
        self.is_question() || self.is_answer()
    }

    /// Whether it is only of concern to an inner workflow. Its questions are for people, and so are not.
    pub(crate) fn stays_inside(&self) -> bool {
        self.is_inner() && !self.is_question_or_answer() && !self.is_unsure()
    }

    /// The JSON Schema (draft 2020-12) of its type. It is `true` for a stored type that no agent of the flock knows.
    pub fn schema(&self) -> serde_json::Value {
        self.header().info.schema()
    }

    /// Its value as JSON.
    ///
    /// # Errors
    ///
    /// [`Error::Other`] if the value cannot be written as JSON, as when a map has structs as its keys.
    pub fn to_json(&self) -> Result<serde_json::Value> {
        self.header().info.methods.write_json(self.payload()).map_err(|error| Error::Other(error.into()))
    }
}

impl<T> Artifact<T> {
    fn header(&self) -> &Header {
        self.any.header()
    }
}

/// The accessors of both artifact types. `Artifact<T>` dereferences to `T`, so it cannot get them from `AnyArtifact`.
macro_rules! header_methods {
    () => {
        /// Its id.
        pub fn id(&self) -> &ArtifactId {
            &self.header().id
        }

        /// The cascade that it belongs to.
        pub fn correlation_id(&self) -> &CorrelationId {
            &self.header().lineage.cascade
        }

        /// Whether an inner workflow has it. It is then in a cascade of that call, and triggers only agents of that
        /// workflow.
        pub fn is_inner(&self) -> bool {
            self.header().lineage.is_inner()
        }

        /// The cascade that a publish has begun: its own, or for an inner artifact that of the outermost caller.
        pub fn outermost_correlation_id(&self) -> &CorrelationId {
            self.header().lineage.outermost()
        }

        /// The agent that made it, or `external` for a publish.
        pub fn produced_by(&self) -> &str {
            self.header().origin.as_ref().map_or(EXTERNAL, |origin| &origin.agent)
        }

        /// The inputs of the run that made it.
        pub fn parents(&self) -> &[ArtifactId] {
            self.header().origin.as_ref().map_or(&[], |origin| &origin.inputs)
        }

        /// When it was published.
        pub fn created_at(&self) -> SystemTime {
            self.header().created_at.into()
        }

        /// Who may see it, with `Inherit` and `After` resolved.
        pub fn visibility(&self) -> &Visibility {
            self.header().metadata.as_ref().map_or(&Visibility::Public, |metadata| &metadata.visibility)
        }

        /// Its tags, sorted.
        pub fn tags(&self) -> &[String] {
            self.header().metadata.as_ref().map_or(&[], |metadata| &metadata.tags)
        }

        /// Its topic.
        pub fn topic(&self) -> Option<&str> {
            self.header().metadata.as_ref()?.topic.as_deref()
        }

        /// The agent that its producer's `hand_off` chose.
        pub fn handed_to(&self) -> Option<&str> {
            self.header().metadata.as_ref()?.hand_off.as_ref()?.to.as_deref()
        }

        /// Who gave it, if it is an answer from the inbox and they have a name.
        pub fn answered_by(&self) -> Option<&str> {
            self.header().metadata.as_ref()?.answered_by.as_deref()
        }

        /// The artifact that it is an unchanged copy of, if a [rerun](crate::Flock::rerun) has reused one.
        pub fn reused_from(&self) -> Option<&ArtifactId> {
            let copy_of = self.header().metadata.as_ref()?.copy_of.as_ref()?;
            (!copy_of.is_replaced).then_some(&copy_of.original)
        }

        fn debug_header<'a, 'b>(&self, f: &'a mut fmt::Formatter<'b>) -> fmt::DebugStruct<'a, 'b> {
            let mut fields = f.debug_struct("Artifact");
            fields.field("id", self.id());
            fields.field("correlation_id", self.correlation_id());
            fields.field("produced_by", &self.produced_by());
            fields
        }
    };
}

impl AnyArtifact {
    header_methods!();
}

impl<T> Artifact<T> {
    header_methods!();
}

impl<T: 'static> Deref for Artifact<T> {
    type Target = T;

    fn deref(&self) -> &T {
        typed(self.any.payload())
    }
}

impl<T> Clone for Artifact<T> {
    fn clone(&self) -> Self {
        Self { any: self.any.clone(), payload: PhantomData }
    }
}

impl<T> From<Artifact<T>> for AnyArtifact {
    fn from(artifact: Artifact<T>) -> Self {
        artifact.any
    }
}

impl<T: fmt::Debug + 'static> fmt::Debug for Artifact<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.debug_header(f).field("payload", &**self).finish_non_exhaustive()
    }
}

impl fmt::Debug for AnyArtifact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.debug_header(f).field("type_name", &self.type_name()).finish_non_exhaustive()
    }
}

/// Validates a value and wraps it for an agent or an engine, without putting it on the blackboard.
pub(crate) fn unpublished_artifact(
    value: Value,
    lineage: &Arc<Lineage>,
    now: Time,
    visibility: Visibility,
) -> Result<AnyArtifact> {
    value.validate()?;
    let info = value.info;
    let id = ArtifactId::generate(now);
    let metadata = Metadata { visibility, ..Metadata::default() }.into_shared();
    Ok(value.into_artifact(Header { info, id, created_at: now, lineage: lineage.clone(), origin: None, metadata }))
}
