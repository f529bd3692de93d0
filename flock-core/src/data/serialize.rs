//! How artifacts, run records and reports serialise, for a program's own logs and APIs.
//!
//! The fields have the names of the public accessors. A store has a format of its own, in `store/durable/rows`.

use std::collections::BTreeMap;
use std::time::SystemTime;

use jiff1::Timestamp;
use serde::ser::Error as _;
use serde::{Serialize, Serializer};

use super::record::RunRecord;
use crate::{AnyArtifact, Artifact, Expired, Failure, FlockType, Report, Waiting, Withheld};

/// Serialises as RFC 3339 in UTC. A time beyond the range of that format, which ends with the year 9999, is clamped.
struct Rfc3339(SystemTime);

impl Serialize for Rfc3339 {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let clamped = if self.0 < SystemTime::UNIX_EPOCH { Timestamp::MIN } else { Timestamp::MAX };
        serializer.collect_str(&Timestamp::try_from(self.0).unwrap_or(clamped))
    }
}

/// For `#[serde(serialize_with = "..")]`.
pub(super) fn rfc3339<S: Serializer>(time: &SystemTime, serializer: S) -> Result<S::Ok, S::Error> {
    Rfc3339(*time).serialize(serializer)
}

/// Serialises a struct with these fields.
macro_rules! serialize_fields {
    ($serializer:ident, $name:literal { $($field:ident: $value:expr,)* }) => {{
        use serde::ser::SerializeStruct;
        let mut fields = $serializer.serialize_struct($name, [$(stringify!($field)),*].len())?;
        $(fields.serialize_field(stringify!($field), &$value)?;)*
        fields.end()
    }};
}

impl AnyArtifact {
    fn serialize_with<S: Serializer>(&self, payload: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_fields!(serializer, "Artifact" {
            id: self.id(),
            type_name: self.type_name(),
            payload: payload,
            correlation_id: self.correlation_id(),
            produced_by: self.produced_by(),
            parents: self.parents(),
            created_at: Rfc3339(self.created_at()),
            visibility: self.visibility(),
            tags: self.tags(),
            topic: self.topic(),
            handed_to: self.handed_to(),
            answered_by: self.answered_by(),
        })
    }
}

impl<T: FlockType + Serialize> Serialize for Artifact<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        AnyArtifact::from(self.clone()).serialize_with(&**self, serializer)
    }
}

impl Serialize for AnyArtifact {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.serialize_with(&self.to_json().map_err(S::Error::custom)?, serializer)
    }
}

impl Serialize for RunRecord {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_fields!(serializer, "RunRecord" {
            id: self.id(),
            agent: self.agent(),
            correlation_id: self.correlation_id(),
            inputs: self.inputs(),
            outputs: self.outputs(),
            started_at: Rfc3339(self.started_at()),
            finished_at: Rfc3339(self.finished_at()),
            attempts: self.attempts(),
            failure: self.failure(),
            fallback: self.fallback(),
            tool_calls: self.tool_calls(),
            usage: self.usage(),
            reasoning: self.reasoning(),
            reused_from: self.reused_from(),
            visibility: self.visibility(),
        })
    }
}

impl Serialize for Failure {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_fields!(serializer, "Failure" {
            run_id: self.run_id(),
            agent: self.agent(),
            correlation_id: self.correlation_id(),
            inputs: self.inputs(),
            attempts: self.attempts(),
            kind: self.kind(),
            message: self.message(),
        })
    }
}

impl Serialize for Waiting {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_fields!(serializer, "Waiting" {
            agent: self.agent(),
            correlation_id: self.correlation_id(),
            artifacts: self.artifacts(),
            holds: BTreeMap::from_iter(self.holds().iter().copied()),
            lacks: BTreeMap::from_iter(self.lacks().iter().copied()),
            deadline: self.deadline().map(Rfc3339),
            is_stranded: self.is_stranded(),
            message: self.to_string(),
        })
    }
}

impl Serialize for Expired {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_fields!(serializer, "Expired" {
            agent: self.agent(),
            correlation_id: self.correlation_id(),
            artifact: self.artifact(),
            reason: self.reason(),
            candidates: self.candidates(),
        })
    }
}

impl Serialize for Withheld {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_fields!(serializer, "Withheld" {
            artifact: self.artifact(),
            type_name: self.type_name(),
            correlation_id: self.correlation_id(),
            produced_by: self.produced_by(),
            visibility: self.visibility(),
            consumers: self.consumers(),
        })
    }
}

impl Serialize for Report {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serialize_fields!(serializer, "Report" {
            failures: self.failures(),
            waiting: self.waiting(),
            expired: self.expired(),
            withheld: self.withheld(),
            unfinished_runs: self.unfinished_runs(),
            undelivered: self.undelivered(),
            usage: self.usage(),
            model_runs: self.model_runs(),
            halted: self.halted(),
            omitted: self.omitted(),
            forgotten: self.forgotten(),
        })
    }
}
