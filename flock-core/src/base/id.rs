//! Ids of artifacts, cascades and runs.

use std::cell::RefCell;
use std::fmt;
use std::hash::{BuildHasher, Hash, Hasher, RandomState};
use std::num::NonZeroU64;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use sha1::{Digest, Sha1};
use uuid::Uuid;

use crate::base::clock::Time;
use crate::base::const_text::hash_name;

/// A UUID or any other text, in 16 bytes. A UUID is held as its high and its low half.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Id {
    Uuid(NonZeroU64, u64),
    // `Arc<String>` is a thin pointer, unlike `Arc<str>`, so it fits beside the niche of the `NonZeroU64`.
    Text(Arc<String>),
}

impl Hash for Id {
    #[inline]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match self {
            Self::Uuid(high, low) => state.write_u128(u128::from(high.get()) << 64 | u128::from(*low)),
            Self::Text(text) => text.hash(state),
        }
    }
}

thread_local! {
    static RANDOM: RefCell<fastrand::Rng> = RefCell::new(fastrand::Rng::with_seed(RandomState::new().hash_one(0)));
}

/// A fast random number, not fit for secrets.
pub(crate) fn random() -> u64 {
    RANDOM.with_borrow_mut(|random| random.u64(..))
}

impl Id {
    /// A version 7 UUID.
    fn generate(now: Time) -> Self {
        let [ten_random_bytes @ .., _, _, _, _, _, _] = RANDOM.with_borrow_mut(|random| random.u128(..)).to_le_bytes();
        uuid::Builder::from_unix_timestamp_millis(now.unix_millis(), &ten_random_bytes).into_uuid().into()
    }

    /// Calls `read` with the id as text, without allocating.
    fn with_text<R>(&self, read: impl FnOnce(&str) -> R) -> R {
        match self {
            Self::Uuid(high, low) => {
                read(Uuid::from_u64_pair(high.get(), *low).hyphenated().encode_lower(&mut Uuid::encode_buffer()))
            }
            Self::Text(text) => read(text),
        }
    }
}

impl From<Uuid> for Id {
    fn from(uuid: Uuid) -> Self {
        let (high, low) = uuid.as_u64_pair();
        match NonZeroU64::new(high) {
            Some(high) => Self::Uuid(high, low),
            None => Self::Text(Arc::new(uuid.to_string())),
        }
    }
}

impl From<&str> for Id {
    fn from(text: &str) -> Self {
        // Only a lower-case, hyphenated UUID is packed, so every id reads back as it was written.
        let packed = Uuid::try_parse(text).ok().map(Self::from).filter(|id| id.with_text(|printed| printed == text));
        packed.unwrap_or_else(|| Self::Text(Arc::new(text.to_owned())))
    }
}

/// Ends the id of a rerun, so that the board and the executor can tell one by its id alone. It is part of the stored
/// format.
const RERUN_SUFFIX: &str = "@rerun";

/// Ends the id of the cascade in which an inner workflow runs. It is part of the stored format.
const CALL_SUFFIX: &str = "@call";

/// The prefix `~tenant~`. An id that a tenant chooses gets it if somebody else already uses that id. It is part of the
/// stored format.
fn tenant_prefix(tenant: &str) -> String {
    format!("~{}~", tenant.replace('%', "%25").replace('~', "%7E"))
}

/// Whether `id` has the form `~tenant~id`.
pub(crate) fn has_tenant_prefix(id: &str) -> bool {
    without_tenant_prefix(id).len() < id.len()
}

/// `id` without any `~tenant~` prefix.
pub(crate) fn without_tenant_prefix(id: &str) -> &str {
    id.strip_prefix('~').and_then(|rest| rest.split_once('~')).map_or(id, |(_, name)| name)
}

/// `text` without the `@rerun` or `@call` that a generated id may end in, and that ending.
pub(crate) fn split_suffix(text: &str) -> (&str, &'static str) {
    let split = |suffix| Some((text.strip_suffix(suffix)?, suffix));
    split(RERUN_SUFFIX).or_else(|| split(CALL_SUFFIX)).unwrap_or((text, ""))
}

macro_rules! id_type {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(Id);

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.into())
            }
        }

        impl From<String> for $name {
            fn from(text: String) -> Self {
                text.as_str().into()
            }
        }

        impl From<&String> for $name {
            fn from(text: &String) -> Self {
                text.as_str().into()
            }
        }

        impl From<&$name> for $name {
            fn from(id: &$name) -> Self {
                id.clone()
            }
        }

        impl PartialEq<str> for $name {
            fn eq(&self, other: &str) -> bool {
                self.0.with_text(|text| text == other)
            }
        }

        impl PartialEq<&str> for $name {
            fn eq(&self, other: &&str) -> bool {
                self == *other
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.with_text(|text| f.pad(text))
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.0.with_text(|text| fmt::Debug::fmt(text, f))
            }
        }

        impl Serialize for $name {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                self.0.with_text(|text| serializer.serialize_str(text))
            }
        }

        impl<'de> Deserialize<'de> for $name {
            fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                String::deserialize(deserializer).map(Self::from)
            }
        }
    };
}

id_type! {
    /// Names one artifact: a generated UUID, or the text given to [`Publish::id`](crate::Publish::id).
    ArtifactId
}

id_type! {
    /// Names one cascade: a generated UUID, or the text given to
    /// [`Publish::correlation_id`](crate::Publish::correlation_id).
    CorrelationId
}

id_type! {
    /// Names one run. It follows from the agent and its inputs, so every attempt has the same id, and it serves as
    /// an idempotency key.
    RunId
}

impl ArtifactId {
    pub(crate) fn with_text<R>(&self, read: impl FnOnce(&str) -> R) -> R {
        self.0.with_text(read)
    }

    pub(crate) fn generate(now: Time) -> Self {
        Self(Id::generate(now))
    }

    pub(crate) fn with_tenant_prefix(&self, tenant: &str) -> Self {
        format!("{}{self}", tenant_prefix(tenant)).into()
    }

    /// The id of the first answer to a question about this artifact. It is part of the stored format.
    pub(crate) fn first_answer_id(&self, question: &str) -> Self {
        let question_namespace = Uuid::new_v5(&Uuid::NAMESPACE_URL, question.as_bytes());
        Self(self.with_text(|subject| Uuid::new_v5(&question_namespace, subject.as_bytes())).into())
    }

    /// The id of a person's answer to the question or the unsure decision that has this id. It is part of the stored
    /// format.
    pub(crate) fn persons_answer_id(&self) -> Self {
        self.first_answer_id("flock:answer")
    }

    /// The id of a person's reply of this type to the input that has this id, at a gate that has `earlier` of them. It
    /// is part of the stored format.
    pub(crate) fn missing_input_id(&self, type_name: &str, earlier: usize) -> Self {
        self.first_answer_id(&format!("flock:input:{earlier}:{type_name}"))
    }

    /// The id with which `rerun` repeats the publish that has this id. It is part of the stored format.
    pub(crate) fn in_rerun(&self, rerun: &CorrelationId) -> Self {
        rerun.with_text(|rerun| self.first_answer_id(rerun))
    }

    /// A 64-bit hash of the id that is the same in every process. Lineages name artifacts by it.
    pub(crate) fn fingerprint(&self) -> u64 {
        match &self.0 {
            Id::Uuid(high, low) => high.get().rotate_left(32) ^ low,
            Id::Text(text) => hash_name(text),
        }
    }
}

impl CorrelationId {
    pub(crate) fn with_text<R>(&self, read: impl FnOnce(&str) -> R) -> R {
        self.0.with_text(read)
    }

    pub(crate) fn generate(now: Time) -> Self {
        Self(Id::generate(now))
    }

    pub(crate) fn with_tenant_prefix(&self, tenant: &str) -> Self {
        format!("{}{self}", tenant_prefix(tenant)).into()
    }

    pub(crate) fn generate_for_rerun(now: Time) -> Self {
        format!("{}{RERUN_SUFFIX}", Self::generate(now)).into()
    }

    /// Whether it has the form that [`generate_for_rerun`](Self::generate_for_rerun) gives.
    #[inline]
    pub(crate) fn is_rerun(&self) -> bool {
        self.is_generated_with(RERUN_SUFFIX)
    }

    pub(crate) fn generate_for_call(now: Time) -> Self {
        format!("{}{CALL_SUFFIX}", Self::generate(now)).into()
    }

    /// Whether it has the form that [`generate_for_call`](Self::generate_for_call) gives.
    #[inline]
    pub(crate) fn is_call(&self) -> bool {
        self.is_generated_with(CALL_SUFFIX)
    }

    /// Names a call among the questions that a run waits for.
    pub(crate) fn awaited_id(&self) -> ArtifactId {
        ArtifactId(self.0.clone())
    }

    #[inline]
    fn is_generated_with(&self, suffix: &str) -> bool {
        let Id::Text(text) = &self.0 else { return false };
        text.strip_suffix(suffix).is_some_and(|generated| Uuid::try_parse(generated).is_ok())
    }

    pub(crate) fn has_prefix_of(&self, tenant: Option<&str>) -> bool {
        tenant.is_some_and(|tenant| self.with_text(|id| id.starts_with(&tenant_prefix(tenant))))
    }

    /// The id as `tenant` wrote it, which is without that tenant's prefix.
    pub(crate) fn name_for(&self, tenant: Option<&str>) -> String {
        self.with_text(|id| tenant.and_then(|tenant| id.strip_prefix(&tenant_prefix(tenant))).unwrap_or(id).to_owned())
    }
}

impl RunId {
    pub(crate) fn with_text<R>(&self, read: impl FnOnce(&str) -> R) -> R {
        self.0.with_text(read)
    }

    /// Whether `text` has the form that [`derive`](Self::derive) gives.
    pub(crate) fn has_form(text: &str) -> bool {
        matches!(Id::from(text), Id::Uuid(high, low) if Uuid::from_u64_pair(high.get(), low).get_version_num() == 5)
    }

    pub(crate) fn derive(agent: &str, inputs: &[ArtifactId]) -> Self {
        RunNamespace::of(agent).run_id(inputs)
    }
}

/// What the ids of one agent's runs have in common. An id hashes the agent's name and then each input, as a chain of
/// version 5 UUIDs. That is part of the stored format.
#[derive(Clone, Copy)]
pub(crate) struct RunNamespace(Uuid);

impl RunNamespace {
    pub(crate) fn of(agent: &str) -> Self {
        Self(Uuid::new_v5(&Uuid::NAMESPACE_OID, agent.as_bytes()))
    }

    pub(crate) fn run_id<'a>(self, inputs: impl IntoIterator<Item = &'a ArtifactId>) -> RunId {
        RunId(inputs.into_iter().fold(self.0, |so_far, input| input.with_text(|text| uuid_v5(so_far, text))).into())
    }
}

/// `Uuid::new_v5`, but with the processor's SHA-1 instructions. A reader of events needs an id for every run.
fn uuid_v5(namespace: Uuid, name: &str) -> Uuid {
    let digest: [u8; 20] = Sha1::new().chain_update(namespace).chain_update(name).finalize().into();
    let [first_sixteen @ .., _, _, _, _] = digest;
    uuid::Builder::from_sha1_bytes(first_sixteen).into_uuid()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_id_reads_back_as_it_was_written() {
        let uuid = "0193fe2a-7c1e-7a40-8b1c-0d2f3e4a5b6c";
        for text in [uuid, &uuid.to_uppercase(), &uuid.replace('-', ""), &Uuid::nil().to_string(), "order-1", ""] {
            assert_eq!(ArtifactId::from(text).to_string(), text);
        }
    }

    #[test]
    fn a_run_id_is_a_chain_of_version_5_uuids() {
        let chain = ["merge", "left-1", "right-1"]
            .iter()
            .fold(Uuid::NAMESPACE_OID, |so_far, name| Uuid::new_v5(&so_far, name.as_bytes()));
        assert_eq!(RunId::derive("merge", &["left-1".into(), "right-1".into()]).to_string(), chain.to_string());
    }

    #[test]
    fn a_generated_id_equals_its_own_text() {
        let id = ArtifactId::generate(Time::default());
        assert_eq!(ArtifactId::from(id.to_string()), id);
        assert_eq!(size_of::<ArtifactId>(), 16);
    }
}
