//! Which site gets a verdict: that of its cascade, or one of its gate if that reaches across cascades.

use std::collections::BTreeMap;

use uuid::Uuid;

use super::messages::{Order, Ticket};
use super::{Node, kind, texts, to_json};
use crate::base::clock::Time;
use crate::board::{Arrival, Finding, GateId, Reach, Verdict};
use crate::data::key::JoinKey;
use crate::store::shared::{Entry, Search};
use crate::{AnyArtifact, CorrelationId, Result};

/// How many sites a `join` has. Part of the stored format.
const SHARDS: u8 = 16;
/// Temporal's tables take ids of 255 bytes, and the task queue's name comes first.
const MAX_NAME_BYTES: usize = 100;
/// How long an errand may lie before the sweep nudges its site.
pub(super) const GRACE: std::time::Duration = std::time::Duration::from_secs(5);

pub(super) fn short(name: &str) -> String {
    match name.len() {
        ..=MAX_NAME_BYTES => name.to_owned(),
        _ => Uuid::new_v5(&Uuid::NAMESPACE_OID, name.as_bytes()).simple().to_string(),
    }
}

pub(super) fn site_of(cascade: &CorrelationId) -> String {
    format!("cascade/{}", cascade.with_text(short))
}

pub(super) fn is_of_gate(site: &str) -> bool {
    site.starts_with("gate/")
}

/// By site.
pub(super) type Sorted = BTreeMap<String, Vec<Arrival<Ticket>>>;

impl Node {
    fn site_of_gate(&self, gate: GateId, shard: u8) -> String {
        format!("gate/{}/{gate}/{shard}", short(self.runtime.members[self.runtime.plan.gates[gate].agent].name()))
    }

    /// Without anything that tells of a payload or of its owner.
    fn redacted(&self, verdict: &Verdict) -> Verdict {
        let digest = |bytes: &[u8]| Uuid::new_v5(&self.salt, bytes);
        let finding = match verdict.finding() {
            Finding::Accepted => Finding::Accepted,
            Finding::Keyed(JoinKey(key)) => Finding::Keyed(digest(key).as_bytes().to_vec().into()),
            Finding::Faulted(_) => Finding::Faulted(Box::default()),
        };
        let tenant = verdict.tenant().map(|tenant| digest(tenant.as_bytes()).simple().to_string().into());
        let mut redacted = Verdict::new(verdict.gate, verdict.slot, tenant, finding);
        redacted.company = verdict.company;
        redacted
    }

    /// `founded` has the sites of open gates that hold something of the arrival's cascade.
    pub(super) fn sort(&self, arrival: &Arrival<AnyArtifact>, founded: &[String], sorted: &mut Sorted) {
        let mut by_site = BTreeMap::<_, smallvec::SmallVec<_>>::new();
        for verdict in arrival.verdicts.iter().map(|verdict| self.redacted(verdict)) {
            let site = match (self.runtime.plan.reach(verdict.gate), verdict.finding()) {
                (Reach::Cascade, _) | (_, Finding::Faulted(_)) => None,
                (Reach::Key, Finding::Keyed(JoinKey(key))) => Some(self.site_of_gate(verdict.gate, key[0] % SHARDS)),
                (Reach::Open, _) => {
                    Some(self.site_of_gate(verdict.gate, 0)).filter(|site| arrival.plain || founded.contains(site))
                }
                _ => Some(self.site_of_gate(verdict.gate, 0)),
            };
            by_site.entry(site.unwrap_or_else(|| site_of(arrival.token.correlation_id()))).or_default().push(verdict);
        }
        for (site, verdicts) in by_site {
            let (token, plain, embargo) = (Ticket::of(&arrival.token), arrival.plain, arrival.embargo);
            sorted.entry(site).or_default().push(Arrival { token, plain, embargo, verdicts });
        }
    }

    /// The sites of open gates at which the plain publish that began this arrival's cascade may wait for it.
    pub(super) async fn founded(&self, arrival: &Arrival<AnyArtifact>) -> Result<Vec<String>> {
        let open = arrival.verdicts.iter().filter(|it| self.runtime.plan.reach(it.gate) == Reach::Open);
        let owners: Vec<_> = open.map(|verdict| self.site_of_gate(verdict.gate, 0)).collect();
        if arrival.plain || owners.is_empty() {
            return Ok(Vec::new());
        }
        let search = Search { owners, cascades: texts([arrival.token.correlation_id()]), ..Search::default() };
        Ok(self.find(search).await?.into_iter().map(|entry| entry.owner).collect())
    }

    pub(super) fn errands(&self, at: Time, sorted: Sorted) -> Result<Vec<Entry>> {
        let feeds = |arrivals: &Vec<Arrival<Ticket>>| {
            arrivals.iter().flat_map(|it| &it.verdicts).any(|verdict| self.runtime.plan.feeds_a_gather(verdict.gate))
        };
        let (first, rest): (Vec<_>, Vec<_>) = sorted.into_iter().partition(|(site, it)| is_of_gate(site) && feeds(it));
        let arrive = |arrivals: Vec<Arrival<Ticket>>, then| Order::Arrive {
            at,
            arrivals: arrivals.into_iter().map(Into::into).collect(),
            then,
        };
        let rest = rest.into_iter().map(|(site, arrivals)| (site, arrive(arrivals, Vec::new())));
        let chain = |then, (site, arrivals)| vec![(site, arrive(arrivals, then))];
        first.into_iter().fold(rest.collect(), chain).iter().map(|(site, order)| self.errand(site, order)).collect()
    }

    pub(super) fn errand(&self, site: &str, order: &Order) -> Result<Entry> {
        Ok(Entry {
            position: 0,
            key: format!("errand/{:x}{:x}", crate::base::id::random(), crate::base::id::random()),
            kind: kind::ERRAND.to_owned(),
            owner: site.to_owned(),
            cascades: texts(order.cascades()),
            due: self.runtime.clock.now().after(GRACE).unix_micros(),
            data: to_json(order)?,
        })
    }
}
