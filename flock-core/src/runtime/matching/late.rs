//! Tells the board whether an artifact for a `maybe(..)` or a `first(..)` comes after the gate's other inputs.
//!
//! The board forgets a cascade that has finished. To it, an objection that comes too late would look like one that
//! comes early, and wait for ever.

use foldhash::HashMap;

use super::Matcher;
use crate::store::{Change, Query};

impl Matcher {
    /// Sets `follows_required` in the gate matches that need it, at the cost of one indexed read for each cascade.
    pub(super) async fn note_late_offers(&self, changes: &mut [&mut Change]) {
        let mut known = HashMap::default();
        for arrival in changes.iter_mut().flat_map(|change| &mut change.arrivals).filter(|it| !it.is_uncorrelated) {
            let cascade = arrival.artifact.correlation_id();
            for gate_match in &mut arrival.matches {
                let Some(required) = self.plan.type_before_late_offer(gate_match.gate, gate_match.slot) else {
                    continue;
                };
                let key = (cascade.clone(), required);
                if !known.contains_key(&key) {
                    let query = Query::new().correlation_id(cascade).type_name(required).on_own_board().limit(1);
                    // If the store is down, the commit says so. At worst the artifact is reported as waiting.
                    let found = self.services.store().artifacts(&query).await.unwrap_or_default();
                    known.insert(key.clone(), !found.is_empty());
                }
                gate_match.follows_required = known[&key];
            }
        }
    }
}
