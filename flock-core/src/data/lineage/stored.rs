//! The stored form of a lineage, in which its extras stand beside its other fields.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::{Branches, Call, CycleEntry, Extras, HandleLoop, Lineage, Members};
use crate::CorrelationId;

#[derive(Serialize, Deserialize)]
#[serde(rename = "Lineage")]
struct StoredLineage<'a> {
    cascade: CorrelationId,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    others: Option<Arc<[CorrelationId]>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    members: Option<Arc<Members>>,
    #[serde(rename = "marks", default, skip_serializing_if = "Branches::is_empty")]
    branches: Cow<'a, Branches>,
    #[serde(rename = "lap", default, skip_serializing_if = "Option::is_none")]
    cycle_entry: Option<Arc<CycleEntry>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    handle_loop: Option<Arc<HandleLoop>>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    after_error: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    principal: Option<Arc<String>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    call: Option<Arc<Call>>,
}

impl Serialize for Lineage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Extras { others, members, cycle_entry, handle_loop, after_error, principal, call } =
            Extras::clone(&self.extras);
        let cascade = self.cascade.clone();
        let branches = Cow::Borrowed(&self.branches);
        StoredLineage { cascade, others, members, branches, cycle_entry, handle_loop, after_error, principal, call }
            .serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Lineage {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let StoredLineage {
            cascade,
            others,
            members,
            branches,
            cycle_entry,
            handle_loop,
            after_error,
            principal,
            call,
        } = StoredLineage::deserialize(deserializer)?;
        let extras = Extras { others, members, cycle_entry, handle_loop, after_error, principal, call };
        Ok(Self { cascade, branches: branches.into_owned(), extras: extras.into() })
    }
}
