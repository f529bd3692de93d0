//! Values as a store has them: JSON of some version, which becomes a value once its Rust type is known.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::Mutex;

use super::value::{Methods, typed};
use super::{FlockType, Payload, TypeInfo, ValidationError};
use crate::base::causes::panic_message;
use crate::base::const_text::hash_name;
use crate::data::artifact::Header;
use crate::{AnyArtifact, Error, Result};

/// Reads the JSON of an older version. `#[flock_type(migrate = ..)]` makes one.
pub(crate) type Migration = fn(u32, &str) -> Result<Box<Payload>, ValidationError>;

/// The payload of an artifact whose type is unknown here, or that does not load.
#[derive(Clone)]
pub(crate) struct Unparsed {
    pub(crate) version: u32,
    pub(crate) json: String,
    pub(crate) damage: Option<String>,
}

/// One description for each name that a store has shown, for as long as the process lives.
static UNPARSED: Mutex<BTreeMap<&'static str, &'static TypeInfo>> = Mutex::new(BTreeMap::new());

const UNPARSED_METHODS: Methods = Methods {
    validate: |_| Ok(()),
    clone: |payload| Box::new(typed::<Unparsed>(payload).clone()),
    to_text: |payload| Ok(typed::<Unparsed>(payload).json.clone()),
    from_text: |json| Ok(Box::new(Unparsed { version: 1, json: json.to_owned(), damage: None })),
    into_artifact: |payload, header| AnyArtifact::new(header, typed::<Unparsed>(&*payload).clone()),
};

impl TypeInfo {
    /// Says that stored values have this version, and how older ones are read.
    pub const fn versioned(self, version: u32, migration: Option<Migration>) -> Self {
        Self { version, migration, ..self }
    }

    pub(crate) fn unparsed(name: &str) -> &'static Self {
        let mut known = UNPARSED.lock();
        known.get(name).copied().unwrap_or_else(|| {
            let (name, type_id): (&'static str, _) = (name.to_owned().leak(), TypeId::of::<Unparsed>());
            let (name_hash, schema, methods) = (hash_name(name), || true.into(), UNPARSED_METHODS);
            let (path, version, migration, question, shape) = ("", 1, None, None, None);
            let info = Self { name, name_hash, path, type_id, schema, methods, version, migration, question, shape };
            known.entry(name).or_insert(Box::leak(Box::new(info)))
        })
    }

    /// Leaves the rules unchecked: only those of the newest version count.
    fn read(&self, version: u32, json: &str) -> Result<Box<Payload>, ValidationError> {
        let fix = match self.migration {
            _ if version == self.version => return self.read_text(json),
            _ if version > self.version => "it needs a newer program",
            Some(migrate) => return migrate(version, json),
            None => "give the type a `migrate`",
        };
        let rule = format!("it has version {version}, and the type has {}: {fix}", self.version);
        Err(ValidationError::new(self.name, String::new(), rule))
    }
}

/// Reads an `Old`, itself through its own migrations, and upgrades it.
pub fn migrate<Old: FlockType, New: FlockType>(
    upgrade: fn(Old) -> New,
    version: u32,
    json: &str,
) -> Result<Box<Payload>, ValidationError> {
    let invalid = |rule: &str| ValidationError::new(New::NAME, String::new(), rule.to_owned());
    if Old::INFO.version >= New::INFO.version {
        return Err(invalid("its `migrate` must take a type with a lower `version`"));
    }
    let old = Old::INFO.read(version, json)?.downcast::<Old>().map_err(|_| invalid("it has another type"))?;
    Ok(Box::new(upgrade(*old)))
}

impl AnyArtifact {
    /// Its version and its JSON.
    pub(crate) fn to_stored(&self) -> serde_json::Result<(u32, String)> {
        let info = self.header().info;
        let version = self.payload().downcast_ref::<Unparsed>().map_or(info.version, |unparsed| unparsed.version);
        Ok((version, (info.methods.to_text)(self.payload())?))
    }

    pub(crate) fn parse_as(&self, info: &'static TypeInfo) -> Result<Self> {
        let unreadable =
            |reason| Error::Unreadable { type_name: self.type_name().to_owned(), id: self.id().clone(), reason };
        let Unparsed { version, json, damage } = match self.payload().downcast_ref() {
            _ if self.header().info.is(info) => return Ok(self.clone()),
            _ if self.type_name() != info.name => return Err(unreadable(format!("it is not a {}", info.name))),
            Some(unparsed) => unparsed,
            None => return Err(Error::Incompatible(crate::data::types::namesake(info.name))),
        };
        damage.clone().map_or(Ok(()), |damage| Err(unreadable(damage)))?;
        let read = || info.read(*version, json).and_then(|value| (info.methods.validate)(&*value).map(|()| value));
        let payload = match catch_unwind(AssertUnwindSafe(read)) {
            Ok(payload) => payload.map_err(|error| unreadable(error.to_string()))?,
            Err(panic) => return Err(unreadable(format!("its migration panicked: {}", panic_message(&*panic)))),
        };
        Ok((info.methods.into_artifact)(payload, Header { info, ..self.header().clone() }))
    }
}
