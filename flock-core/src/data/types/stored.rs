//! Values as a store has them: versioned JSON, which is parsed and migrated once its Rust type is known.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};

use parking_lot::Mutex;

use super::value::{Methods, typed};
use super::versions::reading::{NEWER, version_mismatch};
use super::versions::{self, StoredJson};
use super::{Payload, TypeInfo, ValidationError, name_clash_message};
use crate::base::causes::panic_message;
use crate::data::artifact::Header;
use crate::{AnyArtifact, Error, Result};

/// The payload of a stored artifact whose type this flock does not know, or that fails to load.
#[derive(Clone)]
pub(crate) struct Unparsed {
    pub(crate) version: u32,
    pub(crate) stored: StoredJson,
    /// Why the artifact's row could not be read, if it is corrupt.
    pub(crate) corruption: Option<String>,
}

impl Unparsed {
    /// JSON from elsewhere, which counts as the first version of its type.
    pub(crate) fn of_json(json: String) -> Self {
        Self { version: 1, stored: StoredJson { json, ..StoredJson::default() }, corruption: None }
    }
}

/// The description of each type name that has been read from a store. They are leaked, once for each name.
static UNPARSED_TYPES: Mutex<BTreeMap<&'static str, &'static TypeInfo>> = Mutex::new(BTreeMap::new());

const UNPARSED_METHODS: Methods = Methods {
    validate: |_| Ok(()),
    clone: |payload| Box::new(typed::<Unparsed>(payload).clone()),
    to_text: |payload| Ok(typed::<Unparsed>(payload).stored.json.clone()),
    from_text: |json| Ok(Box::new(Unparsed::of_json(json.to_owned()))),
    into_artifact: |payload, header| AnyArtifact::new(header, typed::<Unparsed>(&*payload).clone()),
};

impl TypeInfo {
    /// Sets the version with which values are stored.
    pub const fn versioned(self, version: u32) -> Self {
        Self { version, ..self }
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

    /// Reads a value that was stored with `version`, and migrates whatever is older in it. Field rules are not checked
    /// here, since only those of the newest versions count.
    pub(crate) fn read_stored(&self, version: u32, stored: &StoredJson) -> Result<Box<Payload>, ValidationError> {
        let refuse = |why| ValidationError::new(self.name, String::new(), why);
        if version > self.version {
            return Err(refuse(version_mismatch(self, version, NEWER)));
        }
        versions::read(stored, Some((self, version)), |json| self.read_text(json), refuse)
    }
}

impl AnyArtifact {
    /// The version of the value's type, and the value.
    pub(crate) fn to_stored(&self) -> serde_json::Result<(u32, StoredJson)> {
        let info = self.header().info;
        match self.payload().downcast_ref::<Unparsed>() {
            Some(unparsed) => Ok((unparsed.version, unparsed.stored.clone())),
            None => Ok((info.version, info.write_stored(self.payload())?)),
        }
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
        let Some(Unparsed { version, stored, corruption }) = self.payload().downcast_ref() else {
            return Err(Error::Incompatible(name_clash_message(info.name)));
        };
        if let Some(corruption) = corruption {
            return Err(unreadable(corruption.clone()));
        }
        let read = || -> Result<_, ValidationError> {
            let payload = info.read_stored(*version, stored)?;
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
