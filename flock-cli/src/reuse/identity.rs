//! How a record is known in the store: by its content and its occurrence among equal records.

use std::collections::{BTreeSet, HashMap};

use flock_core::{ArtifactId, CorrelationId};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use uuid::Uuid;

use crate::run::Publish;

/// Above this, not every whole number is a float.
const LARGEST_EXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;

/// A record of today's input, without its payload.
pub(super) struct Entry {
    pub(super) line: usize,
    pub(super) key: Uuid,
    pub(super) type_name: &'static str,
    pub(super) correlation_id: Option<String>,
    pub(super) reply_to: Option<ArtifactId>,
}

/// Gives each record its key, and so counts how often each content has come.
#[derive(Default)]
pub(super) struct Occurrences(HashMap<Uuid, u64>);

impl Occurrences {
    pub(super) fn entry(&mut self, publish: &Publish) -> Entry {
        let Publish { line, info, payload, correlation_id, reply_to, tags, topic, .. } = publish;
        let tags = BTreeSet::from_iter(tags);
        let mut content = json!([info.name(), payload, correlation_id, reply_to, tags, topic]);
        content.sort_all_objects();
        drop_zero_fractions(&mut content);
        let content = Uuid::new_v5(&Uuid::NAMESPACE_OID, content.to_string().as_bytes());
        let count = self.0.entry(content).or_default();
        *count += 1;
        Entry {
            line: *line,
            key: Uuid::new_v5(&content, &count.to_be_bytes()),
            type_name: info.name(),
            correlation_id: correlation_id.clone(),
            reply_to: reply_to.as_ref().map(ArtifactId::from),
        }
    }
}

fn drop_zero_fractions(json: &mut Value) {
    match json {
        Value::Array(items) => items.iter_mut().for_each(drop_zero_fractions),
        Value::Object(entries) => entries.values_mut().for_each(drop_zero_fractions),
        _ => {
            if let Some(whole) = json.as_f64().filter(|it| it.fract() == 0.0 && it.abs() < LARGEST_EXACT) {
                *json = (whole as i64).into();
            }
        }
    }
}

/// The id of a record's artifact. A record that must be worked on again is published in its next `generation`.
pub(super) fn artifact_id(key: Uuid, edition: &str, generation: u32) -> ArtifactId {
    Uuid::new_v5(&key, format!("{edition} {generation}").as_bytes()).to_string().into()
}

/// What is stored beside a record's artifact. Its JSON is part of the stored format.
#[derive(Deserialize, Serialize)]
pub(crate) struct Note {
    pub(super) edition: String,
    pub(super) key: Uuid,
    /// Where it stood when it was published.
    pub(crate) line: usize,
    /// The same for the records of one input, and for those that were added to it later.
    pub(super) input: Uuid,
    /// A digest of the input's path. `None` for standard input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(super) file: Option<Uuid>,
    /// Whether it went into a cascade that its input had not begun.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_answer: bool,
}

/// The line in the id of a record that has no note: one in memory, or one that was stored before format 4.
pub(crate) fn line_in(id: &ArtifactId) -> Option<usize> {
    id.to_string().strip_prefix("line-")?.split_once('-')?.0.parse().ok()
}

/// The cascade that stands for a correlation id when its records are worked on for the `nth` time, from 1.
pub(crate) fn nth_cascade(name: &str, nth: u32) -> CorrelationId {
    if nth == 1 { name.into() } else { format!("{name}@run{nth}").into() }
}

/// The reverse of [`nth_cascade`].
pub(crate) fn split_cascade(cascade: &CorrelationId) -> (String, u32) {
    let text = cascade.to_string();
    let split = text.rsplit_once("@run").and_then(|(name, nth)| Some((name.to_owned(), nth.parse().ok()?)));
    split.filter(|(name, nth)| *nth > 1 && nth_cascade(name, *nth) == *cascade).unwrap_or((text, 1))
}
