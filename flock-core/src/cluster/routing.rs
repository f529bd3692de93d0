//! Chooses the shard of each gate match: that of its cascade, or one of its gate if that reaches across cascades.

use std::collections::BTreeMap;

use smallvec::SmallVec;
use uuid::Uuid;

use super::entries::to_strings;
use super::messages::{ArtifactStub, Command};
use super::node::ClusterNode;
use crate::base::clock::Time;
use crate::board::{Arrival, Destination, GateId, GateMatch, MatchOutcome};
use crate::data::key::JoinKey;
use crate::store::shared::{EntryFilter, SharedEntry};
use crate::{AnyArtifact, CorrelationId, Result};

/// Part of the stored format.
const SHARDS_PER_JOIN: u8 = 16;
/// Temporal's tables take ids of 255 bytes, and the task queue's name comes first.
const MAX_NAME_BYTES: usize = 100;

pub(super) type ArrivalsByShard = BTreeMap<String, Vec<Arrival<ArtifactStub>>>;

/// The name, or a digest of it if it is too long to be part of a workflow id.
pub(super) fn shorten(name: &str) -> String {
    if name.len() <= MAX_NAME_BYTES {
        name.to_owned()
    } else {
        Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes()).simple().to_string()
    }
}

pub(super) fn cascade_shard(cascade: &CorrelationId) -> String {
    format!("cascade/{}", cascade.with_text(shorten))
}

pub(super) fn is_gate_shard(shard: &str) -> bool {
    shard.starts_with("gate/")
}

impl ClusterNode {
    fn gate_shard(&self, gate: GateId, index: u8) -> String {
        let agent = &self.runtime.agents[self.runtime.plan.gates[gate].agent];
        format!("gate/{}/{gate}/{index}", shorten(agent.name()))
    }

    /// The gate match as history may hold it: with digests for its key and tenant, and without a fault's message.
    fn redacted(&self, gate_match: &GateMatch) -> GateMatch {
        let digest = |bytes: &[u8]| Uuid::new_v5(&self.salt, bytes);
        let outcome = match gate_match.outcome() {
            MatchOutcome::Accepted => MatchOutcome::Accepted,
            MatchOutcome::Keyed(JoinKey(key)) => MatchOutcome::Keyed(digest(key).as_bytes().to_vec().into()),
            MatchOutcome::Faulted(_) => MatchOutcome::Faulted(Box::default()),
        };
        let tenant = gate_match.tenant().map(|tenant| digest(tenant.as_bytes()).simple().to_string().into());
        let mut redacted = GateMatch::new(gate_match.gate, gate_match.slot, tenant, outcome);
        redacted.publish_routes = gate_match.publish_routes;
        redacted.follows_required = gate_match.follows_required;
        redacted
    }

    /// Splits an arrival by the shards of its gate matches, and adds the parts to `by_shard`.
    ///
    /// `holding_shards` is from [`gate_shards_holding_cascade`](Self::gate_shards_holding_cascade).
    pub(super) fn route(
        &self,
        arrival: &Arrival<AnyArtifact>,
        holding_shards: &[String],
        by_shard: &mut ArrivalsByShard,
    ) {
        let cascade = arrival.artifact.correlation_id();
        let mut matches_by_shard = BTreeMap::<_, SmallVec<_>>::new();
        for gate_match in arrival.matches.iter().map(|gate_match| self.redacted(gate_match)) {
            let gate = gate_match.gate;
            let joins_uncorrelated = !holding_shards.is_empty() && holding_shards.contains(&self.gate_shard(gate, 0));
            let shard = match self.runtime.plan.destination(
                &gate_match,
                cascade,
                arrival.is_uncorrelated,
                joins_uncorrelated,
            ) {
                Destination::Cascade => cascade_shard(arrival.artifact.outermost_correlation_id()),
                Destination::Gate => self.gate_shard(gate, 0),
                Destination::GateByKey(JoinKey(key)) => self.gate_shard(gate, key[0] % SHARDS_PER_JOIN),
            };
            matches_by_shard.entry(shard).or_default().push(gate_match);
        }
        for (shard, matches) in matches_by_shard {
            let artifact = ArtifactStub::of(&arrival.artifact);
            let part =
                Arrival { artifact, is_uncorrelated: arrival.is_uncorrelated, embargo: arrival.embargo, matches };
            by_shard.entry(shard).or_default().push(part);
        }
    }

    /// The gate shards at which the uncorrelated publish that began this arrival's cascade may be waiting for it.
    pub(super) async fn gate_shards_holding_cascade(&self, arrival: &Arrival<AnyArtifact>) -> Result<Vec<String>> {
        let owners: Vec<_> = arrival
            .matches
            .iter()
            .filter(|gate_match| self.runtime.plan.pairs_uncorrelated_publishes(gate_match.gate))
            .map(|gate_match| self.gate_shard(gate_match.gate, 0))
            .collect();
        if arrival.is_uncorrelated || owners.is_empty() {
            return Ok(Vec::new());
        }
        let search =
            EntryFilter { owners, cascades: to_strings([arrival.artifact.correlation_id()]), ..EntryFilter::default() };
        Ok(self.find(search).await?.into_iter().map(|entry| entry.owner).collect())
    }

    /// The outbox messages that deliver these arrivals.
    ///
    /// An `all(..)` must hear of the runs that feed it before it sees the arrival itself. So the gate shards that may
    /// start such runs form a chain, in which each forwards the remaining commands, and the other shards come last.
    pub(super) fn arrival_messages(&self, at: Time, by_shard: ArrivalsByShard) -> Result<Vec<SharedEntry>> {
        let feeds_a_collector = |arrivals: &[Arrival<ArtifactStub>]| {
            let mut matches = arrivals.iter().flat_map(|arrival| &arrival.matches);
            matches.any(|gate_match| self.runtime.plan.feeds_a_collector(gate_match.gate))
        };
        let arrive = |arrivals: Vec<Arrival<ArtifactStub>>, then| Command::Arrive {
            at,
            arrivals: arrivals.into_iter().map(Into::into).collect(),
            then,
        };
        let (chained, others): (Vec<_>, Vec<_>) =
            by_shard.into_iter().partition(|(shard, arrivals)| is_gate_shard(shard) && feeds_a_collector(arrivals));
        let mut commands: Vec<_> =
            others.into_iter().map(|(shard, arrivals)| (shard, arrive(arrivals, Vec::new()))).collect();
        for (shard, arrivals) in chained {
            commands = vec![(shard, arrive(arrivals, commands))];
        }
        commands.iter().map(|(shard, command)| self.outbox_message(shard, command)).collect()
    }
}
