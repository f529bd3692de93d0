//! The stored form of the outbox: a piece of pending work for each delivery, and a record once it has been made.

use serde::{Deserialize, Serialize};

use super::pending::digest;
use super::read::to_strings;
use super::rows::{self, DELIVERED};
use super::{DurableStore, PendingWork};
use crate::base::clock::Time;
use crate::store::{Filter, Row, Table};
use crate::{AnyArtifact, ArtifactId, CorrelationId, Result};

/// An artifact that a receiver outside the process has yet to get.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Delivery {
    /// The name of its subscription.
    pub(crate) receiver: String,
    pub(crate) artifact: ArtifactId,
    /// The artifact's cascades, with its own first.
    pub(crate) cascades: Vec<CorrelationId>,
    /// Higher than that of each delivery that was pending at its commit. On Temporal the entry's position says that.
    pub(crate) order: u64,
    /// When the receiver may see the artifact, until the end of that embargo has been committed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) embargo: Option<Time>,
    /// The artifact itself if the store is in memory, which may forget it meanwhile.
    #[serde(skip)]
    pub(crate) value: Option<AnyArtifact>,
}

impl Delivery {
    pub(crate) fn cascade(&self) -> &CorrelationId {
        &self.cascades[0]
    }

    pub(crate) fn key(&self) -> String {
        format!("delivery/{}", digest(&format!("{}\0{}", self.receiver, self.artifact)))
    }

    pub(crate) fn into_edit(self) -> (String, Option<PendingWork>) {
        (self.key(), Some(PendingWork::Delivery(self)))
    }
}

/// A receiver has had this many deliveries of a cascade.
pub(crate) struct Delivered {
    pub(crate) receiver: String,
    pub(crate) cascade: CorrelationId,
    pub(crate) sequence: u64,
}

impl Delivered {
    pub(crate) fn to_row(&self, now: Time) -> serde_json::Result<Row> {
        Ok(Row { id: self.receiver.clone(), ..rows::record(DELIVERED, &self.cascade, now, &self.sequence)? })
    }
}

impl DurableStore {
    /// 0 if the receiver has had nothing of this cascade.
    pub(crate) async fn last_sequence(&self, receiver: &str, cascade: &CorrelationId) -> Result<u64> {
        let filter = Filter {
            cascades: to_strings([cascade]),
            kinds: to_strings([DELIVERED]),
            ids: to_strings([receiver]),
            newest_first: true,
            limit: 1,
            own_board: true,
            ..Filter::default()
        };
        self.select(Table::Records, filter).await?.first().map_or(Ok(0), rows::header)
    }
}
