//! Which shard gets a gate match: that of its cascade, or one of its gate if that reaches across cascades.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::messages::{ArtifactStub, Command};
use super::{Node, kind, texts, to_json};
use crate::base::clock::Time;
use crate::board::{Arrival, Destination, GateId, GateMatch, MatchOutcome};
use crate::data::key::JoinKey;
use crate::store::shared::{Entry, Search};
use crate::{AnyArtifact, CorrelationId, Result};

/// How many shards a `join` has. Part of the stored format.
const SHARDS: u8 = 16;
/// Temporal's tables take ids of 255 bytes, and the task queue's name comes first.
const MAX_NAME_BYTES: usize = 100;
/// How long an outbox message may lie before the sweep signals its shard.
pub(super) const GRACE: std::time::Duration = std::time::Duration::from_secs(5);

pub(super) fn short(name: &str) -> String {
    match name.len() {
        ..=MAX_NAME_BYTES => name.to_owned(),
        _ => Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes()).simple().to_string(),
    }
}

pub(super) fn shard_of(cascade: &CorrelationId) -> String {
    format!("cascade/{}", cascade.with_text(short))
}

pub(super) fn is_of_gate(shard: &str) -> bool {
    shard.starts_with("gate/")
}

/// By shard.
pub(super) type Sorted = BTreeMap<String, Vec<Arrival<ArtifactStub>>>;

impl Node {
    fn shard_of_gate(&self, gate: GateId, shard: u8) -> String {
        format!("gate/{}/{gate}/{shard}", short(self.runtime.agents[self.runtime.plan.gates[gate].agent].name()))
    }

    /// Without anything that tells of a payload or of its owner.
    fn redacted(&self, gate_match: &GateMatch) -> GateMatch {
        let digest = |bytes: &[u8]| Uuid::new_v5(&self.salt, bytes);
        let outcome = match gate_match.outcome() {
            MatchOutcome::Accepted => MatchOutcome::Accepted,
            MatchOutcome::Keyed(JoinKey(key)) => MatchOutcome::Keyed(digest(key).as_bytes().to_vec().into()),
            MatchOutcome::Faulted(_) => MatchOutcome::Faulted(Box::default()),
        };
        let tenant = gate_match.tenant().map(|tenant| digest(tenant.as_bytes()).simple().to_string().into());
        let mut redacted = GateMatch::new(gate_match.gate, gate_match.slot, tenant, outcome);
        redacted.company = gate_match.company;
        redacted
    }

    /// `founded` has the shards of open gates that hold something of the arrival's cascade.
    pub(super) fn sort(&self, arrival: &Arrival<AnyArtifact>, founded: &[String], sorted: &mut Sorted) {
        let mut by_shard = BTreeMap::<_, smallvec::SmallVec<_>>::new();
        for gate_match in arrival.matches.iter().map(|gate_match| self.redacted(gate_match)) {
            let gate = gate_match.gate;
            let joins_plain = !founded.is_empty() && founded.contains(&self.shard_of_gate(gate, 0));
            let shard = match self.runtime.plan.destination(&gate_match, arrival.plain, joins_plain) {
                Destination::Cascade => shard_of(arrival.artifact.correlation_id()),
                Destination::Gate => self.shard_of_gate(gate, 0),
                Destination::GateByKey(JoinKey(key)) => self.shard_of_gate(gate, key[0] % SHARDS),
            };
            by_shard.entry(shard).or_default().push(gate_match);
        }
        for (shard, matches) in by_shard {
            let (artifact, plain, embargo) = (ArtifactStub::of(&arrival.artifact), arrival.plain, arrival.embargo);
            sorted.entry(shard).or_default().push(Arrival { artifact, plain, embargo, matches });
        }
    }

    /// The shards of open gates at which the plain publish that began this arrival's cascade may wait for it.
    pub(super) async fn founded(&self, arrival: &Arrival<AnyArtifact>) -> Result<Vec<String>> {
        let open = arrival.matches.iter().filter(|it| self.runtime.plan.pairs_plain_publishes(it.gate));
        let owners: Vec<_> = open.map(|gate_match| self.shard_of_gate(gate_match.gate, 0)).collect();
        if arrival.plain || owners.is_empty() {
            return Ok(Vec::new());
        }
        let search = Search { owners, cascades: texts([arrival.artifact.correlation_id()]), ..Search::default() };
        Ok(self.find(search).await?.into_iter().map(|entry| entry.owner).collect())
    }

    pub(super) fn outbox_messages(&self, at: Time, sorted: Sorted) -> Result<Vec<Entry>> {
        let feeds = |arrivals: &Vec<Arrival<ArtifactStub>>| {
            arrivals
                .iter()
                .flat_map(|it| &it.matches)
                .any(|gate_match| self.runtime.plan.feeds_a_gather(gate_match.gate))
        };
        let (first, rest): (Vec<_>, Vec<_>) =
            sorted.into_iter().partition(|(shard, it)| is_of_gate(shard) && feeds(it));
        let arrive = |arrivals: Vec<Arrival<ArtifactStub>>, then| Command::Arrive {
            at,
            arrivals: arrivals.into_iter().map(Into::into).collect(),
            then,
        };
        let rest = rest.into_iter().map(|(shard, arrivals)| (shard, arrive(arrivals, Vec::new())));
        let chain = |then, (shard, arrivals)| vec![(shard, arrive(arrivals, then))];
        first
            .into_iter()
            .fold(rest.collect(), chain)
            .iter()
            .map(|(shard, command)| self.outbox_message(shard, command))
            .collect()
    }

    pub(super) fn outbox_message(&self, shard: &str, command: &Command) -> Result<Entry> {
        Ok(Entry {
            position: 0,
            key: format!("errand/{:x}{:x}", crate::base::id::random(), crate::base::id::random()),
            kind: kind::OUTBOX.to_owned(),
            owner: shard.to_owned(),
            cascades: texts(command.cascades()),
            due: self.runtime.clock.now().after(GRACE).unix_micros(),
            data: to_json(command)?,
        })
    }
}
