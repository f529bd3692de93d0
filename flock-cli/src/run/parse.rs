//! Makes a publish of each record.

use std::collections::HashMap;

use flock_core::unstable::Access;
use flock_core::unstable::operating::conform;
use flock_core::unstable::schema::OutsideSchema;
use flock_core::unstable::spec::TypeInfo;
use serde::Deserialize;
use serde_json::Value;

pub(crate) struct Publish {
    pub(crate) line: usize,
    pub(crate) info: &'static TypeInfo,
    pub(crate) payload: Value,
    pub(crate) correlation_id: Option<String>,
    pub(crate) reply_to: Option<String>,
    pub(crate) tags: Vec<String>,
    pub(crate) topic: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with \"type\" and \"payload\"")]
struct Envelope {
    r#type: String,
    payload: Value,
    correlation_id: Option<String>,
    reply_to: Option<String>,
    #[serde(default)]
    tags: Vec<String>,
    topic: Option<String>,
    /// These two are in an output, which so can be the input of another flock.
    #[serde(default, rename = "id")]
    _id: Value,
    #[serde(default, rename = "line")]
    _line: Value,
}

pub(super) struct Parser {
    outline: Access,
    /// The type of every record. `None` for envelopes.
    info: Option<&'static TypeInfo>,
    /// By the name of the type. `None` if its schema says nothing that could be used.
    schemas: HashMap<&'static str, Option<OutsideSchema>>,
}

impl Parser {
    pub(super) fn new(outline: Access, info: Option<&'static TypeInfo>) -> Self {
        Self { outline, info, schemas: HashMap::new() }
    }

    pub(super) fn parse(&mut self, line: usize, json: Value) -> Result<Publish, String> {
        let (info, envelope) = match self.info {
            Some(info) => (info, Envelope { payload: json, ..Envelope::default() }),
            None => {
                let hint = |error| format!("{error}; without `--type`, a record is {{\"type\": .., \"payload\": ..}}");
                let envelope = Envelope::deserialize(json).map_err(hint)?;
                (self.outline.input_named(&envelope.r#type).map_err(|error| error.to_string())?, envelope)
            }
        };
        let Envelope { mut payload, correlation_id, reply_to, tags, topic, .. } = envelope;
        let read_schema = || OutsideSchema::read(info.name(), &info.schema()).ok();
        if let Some(schema) = self.schemas.entry(info.name()).or_insert_with(read_schema) {
            payload = schema.repair(payload)?;
        }
        let payload = conform(info, payload).map_err(|error| error.to_string())?;
        Ok(Publish { line, info, payload, correlation_id, reply_to, tags, topic })
    }
}
