//! Values as a store has them: versioned JSON, which is parsed and migrated once its Rust type is known.

use std::cmp::Ordering;
use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::Mutex;

use super::value::{Methods, typed};
use super::{FlockType, Payload, TypeInfo, ValidationError, name_clash_message};
use crate::base::causes::panic_message;
use crate::data::artifact::Header;
use crate::{AnyArtifact, Error, Result};

/// Reads the JSON of an older version. `#[flock_type(migrate = ..)]` makes one.
pub(crate) type Migration = fn(u32, &str) -> Result<Box<Payload>, ValidationError>;

/// The payload of a stored artifact whose type this flock does not know, or that fails to load.
#[derive(Clone)]
pub(crate) struct Unparsed {
    pub(crate) version: u32,
    pub(crate) json: String,
    /// Why the artifact's row could not be read, if it is corrupt.
    pub(crate) corruption: Option<String>,
}

/// The description of each type name that has been read from a store. They are leaked, once for each name.
static UNPARSED_TYPES: Mutex<BTreeMap<&'static str, &'static TypeInfo>> = Mutex::new(BTreeMap::new());

const UNPARSED_METHODS: Methods = Methods {
    validate: |_| Ok(()),
    clone: |payload| Box::new(typed::<Unparsed>(payload).clone()),
    to_text: |payload| Ok(typed::<Unparsed>(payload).json.clone()),
    from_text: |json| Ok(Box::new(Unparsed { version: 1, json: json.to_owned(), corruption: None })),
    into_artifact: |payload, header| AnyArtifact::new(header, typed::<Unparsed>(&*payload).clone()),
};

impl TypeInfo {
    /// Sets the version with which values are stored, and the migration that reads older ones.
    pub const fn versioned(self, version: u32, migration: Option<Migration>) -> Self {
        Self { version, migration, ..self }
    }

    /// The description for [`Unparsed`] payloads of the type called `name`.
    pub(crate) fn unparsed(name: &str) -> &'static Self {
        let mut known = UNPARSED_TYPES.lock();
        if let Some(info) = known.get(name) {
            return info;
        }
        let name: &'static str = name.to_owned().leak();
        let info = Box::leak(Box::new(Self::with_methods::<Unparsed>(name, "", UNPARSED_METHODS)));
        known.insert(name, info);
        info
    }

    /// Reads JSON that was stored with `version`, and migrates it if it is older. Field rules are not checked here,
    /// since only those of the newest version count.
    fn read_version(&self, version: u32, json: &str) -> Result<Box<Payload>, ValidationError> {
        let fix = match (version.cmp(&self.version), self.migration) {
            (Ordering::Equal, _) => return self.read_text(json),
            (Ordering::Less, Some(migrate)) => return migrate(version, json),
            (Ordering::Less, None) => "give the type a `migrate`",
            (Ordering::Greater, _) => "it needs a newer program",
        };
        let rule = format!("it has version {version}, and the type has {}: {fix}", self.version);
        Err(ValidationError::new(self.name, String::new(), rule))
    }
}

/// Reads an `Old`, which may need migrations of its own, and upgrades it to a `New`.
pub fn migrate<Old: FlockType, New: FlockType>(
    upgrade: fn(Old) -> New,
    version: u32,
    json: &str,
) -> Result<Box<Payload>, ValidationError> {
    let invalid = |rule: &str| ValidationError::new(New::NAME, String::new(), rule.to_owned());
    if Old::INFO.version >= New::INFO.version {
        return Err(invalid("its `migrate` must take a type with a lower `version`"));
    }
    let old = Old::INFO.read_version(version, json)?.downcast::<Old>().map_err(|_| invalid("it has another type"))?;
    Ok(Box::new(upgrade(*old)))
}

impl AnyArtifact {
    /// The version and the JSON of the value.
    pub(crate) fn to_stored(&self) -> serde_json::Result<(u32, String)> {
        let info = self.header().info;
        let version = self.payload().downcast_ref::<Unparsed>().map_or(info.version, |unparsed| unparsed.version);
        Ok((version, (info.methods.to_text)(self.payload())?))
    }

    /// The artifact with a payload of the type `info`. An [`Unparsed`] payload is parsed, migrated and validated.
    pub(crate) fn parse_as(&self, info: &'static TypeInfo) -> Result<Self> {
        let unreadable =
            |reason| Error::Unreadable { type_name: self.type_name().to_owned(), id: self.id().clone(), reason };
        if self.header().info.is(info) {
            return Ok(self.clone());
        }
        if self.type_name() != info.name {
            return Err(unreadable(format!("it is not a {}", info.name)));
        }
        let Some(Unparsed { version, json, corruption }) = self.payload().downcast_ref() else {
            return Err(Error::Incompatible(name_clash_message(info.name)));
        };
        if let Some(corruption) = corruption {
            return Err(unreadable(corruption.clone()));
        }
        let read = || -> Result<_, ValidationError> {
            let payload = info.read_version(*version, json)?;
            (info.methods.validate)(&*payload)?;
            Ok(payload)
        };
        let payload = match catch_unwind(AssertUnwindSafe(read)) {
            Ok(payload) => payload.map_err(|error| unreadable(error.to_string()))?,
            Err(panic) => return Err(unreadable(format!("its migration panicked: {}", panic_message(&*panic)))),
        };
        Ok((info.methods.into_artifact)(payload, Header { info, ..self.header().clone() }))
    }
}
