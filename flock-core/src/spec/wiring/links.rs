//! The graph of which output can feed which slot, stored without listing its edges: 500 producers and 500 consumers of
//! one type would have 250,000.
//!
//! A *channel* is a hash bucket for one type, which may be narrowed to one producer, tag or audience. Each output and
//! each slot has an *endpoint* in a few channels, chosen so that an output shares a channel with every slot that it can
//! feed, and with few others. Two endpoints of a channel are *neighbors* if the output can really feed the slot.
//!
//! The graph may have several copies of workflows (see `copies`). No edge leads from one to another.
//!
//! A *walk* is one traversal of the graph. It unlinks each endpoint from its channel on the first visit, so its cost is
//! linear in the number of endpoints.

use std::ops::Range;

use super::copies::Copies;
use super::feed::{Obstacle, always_fires, always_publishes, audience, is_restricted, obstacle, tenant_never_hides};
use super::scratch::Arena;
use crate::base::const_text::hash_name;
use crate::spec::{AgentSpec, GateSpec, OutputSpec, SlotSpec, Tenancy, VisibilitySpec};

/// Ends a linked list of endpoints.
const NONE: usize = usize::MAX;

/// The two sides of a channel.
const OUTLET: usize = 0;
const INLET: usize = 1;

/// What narrows a channel. Its key combines the type, one of these constants, and the name of the producer, tag,
/// viewer, label or tenant.
const ANYONE: u64 = 0;
const PRODUCER: u64 = 1;
const TAG: u64 = 2;
const VIEWER: u64 = 3;
const LABEL: u64 = 4;
const TENANT: u64 = 5;
const EVERY_TENANT: u64 = 6;

/// An entry of the hash table of channels, which uses open addressing.
#[derive(Clone, Copy)]
pub(super) struct Channel {
    key: Option<u64>,
    /// For each side, the head of the linked list of endpoints that the current walk has not taken.
    unvisited: [usize; 2],
    /// The head of the list of all the channel's inlets, which no walk changes.
    all_inlets: usize,
}

impl Channel {
    pub(super) const VACANT: Self = Self { key: None, unvisited: [NONE; 2], all_inlets: NONE };
}

/// The membership of an output (an outlet) or of a slot (an inlet) in one channel.
#[derive(Clone, Copy)]
pub(super) struct Endpoint {
    pub(super) agent: usize,
    /// The agent's copy.
    pub(super) copy: usize,
    /// Whether that copy has rights beside those that its agents declare, so that no visibility rules out an edge.
    is_delegated_to: bool,
    /// The index of an inlet's gate in its agent.
    gate: usize,
    /// The index of the output in its agent, or of the slot in its gate.
    pub(super) port: usize,
    /// The id of an inlet's slot.
    pub(super) slot_id: usize,
    /// `OUTLET` or `INLET`.
    side: usize,
    /// Whether every run publishes the output, or every artifact in the slot fires its gate.
    certain: bool,
    pub(super) channel: usize,
    /// The next endpoint in the list that starts at `Channel::unvisited`.
    next: usize,
    /// The next inlet in the list that starts at `Channel::all_inlets`.
    next_of_all: usize,
}

impl Endpoint {
    pub(super) const VACANT: Self = Self {
        agent: 0,
        copy: 0,
        is_delegated_to: false,
        gate: 0,
        port: 0,
        slot_id: 0,
        side: OUTLET,
        certain: false,
        channel: 0,
        next: NONE,
        next_of_all: NONE,
    };

    /// The id of an inlet's gate.
    pub(super) const fn gate_id(&self) -> usize {
        self.slot_id - self.port
    }
}

/// Which edges a walk follows.
#[derive(Clone, Copy)]
pub(super) enum EdgeKind {
    /// An artifact may pass.
    Possible,
    /// Every run of the producer starts a run of the consumer.
    Certain,
}

/// The graph, and the state of the current walk. Inlets and outlets are indices into `endpoints`.
pub(super) struct Links<'a> {
    pub(super) agents: &'a [AgentSpec<'a>],
    pub(super) endpoints: &'a mut [Endpoint],
    pub(super) slot_count: usize,
    endpoint_count: usize,
    channels: &'a mut [Channel],
    /// Indices into `endpoints`: for each agent, where its inlets start and where its outlets start; then the total.
    starts: &'a mut [usize],
    edges: EdgeKind,
}

impl<'a> Links<'a> {
    /// `copies` is `None` if all of `agents` belong to one workflow.
    pub(super) const fn new<'arena: 'a>(
        agents: &'a [AgentSpec<'a>],
        copies: Option<&Copies<'_>>,
        endpoints: &'a mut [Endpoint],
        channels: &'a mut [Channel],
        arena: &mut Arena<'arena>,
    ) -> Self {
        let starts = arena.row(2 * agents.len() + 1);
        let mut links =
            Self { agents, endpoints, slot_count: 0, endpoint_count: 0, channels, starts, edges: EdgeKind::Possible };
        let Narrowings { by_producer, by_viewer } = narrowings(agents);
        each!((position, agent) in agents => {
            let mut of_agent = Endpoint { agent: position, ..Endpoint::VACANT };
            if let Some(copies) = copies {
                of_agent.copy = copies.copy_of[position];
                of_agent.is_delegated_to = copies.list[of_agent.copy].is_delegated_to;
            }
            each!((nth, gate) in agent.gates => {
                let end = Endpoint { gate: nth, side: INLET, certain: always_fires(gate), ..of_agent };
                each!((port, slot) in gate.slots => {
                    let end = Endpoint { port, slot_id: links.slot_count, ..end };
                    links.add_inlets(&end, slot.info.name_hash, gate, by_viewer);
                    links.slot_count += 1;
                });
            });
            links.starts[2 * position + 1] = links.endpoint_count;
            each!((port, output) in agent.outputs => {
                let end = Endpoint { port, certain: always_publishes(output), ..of_agent };
                links.add_outlets(&end, output, by_producer);
            });
            links.starts[2 * position + 2] = links.endpoint_count;
        });
        links
    }

    /// Adds a slot to the channels of its gate's `from(..)`, or else of its `tags(..)`, or else of every audience that
    /// its agent belongs to.
    const fn add_inlets(&mut self, end: &Endpoint, type_hash: u64, gate: &GateSpec, by_viewer: bool) {
        match (gate.from, gate.tags) {
            ([_, ..], _) => self.add_each(end, type_hash, PRODUCER, gate.from),
            ([], [_, ..]) => self.add_each(end, type_hash, TAG, gate.tags),
            ([], []) => {
                self.add(end, type_hash ^ ANYONE);
                if by_viewer {
                    let agent = &self.agents[end.agent];
                    self.add_each(end, type_hash, VIEWER, &[agent.name]);
                    self.add_each(end, type_hash, LABEL, agent.labels);
                    match agent.tenancy {
                        Tenancy::None => {}
                        Tenancy::One(tenant) => self.add_each(end, type_hash, TENANT, &[tenant]),
                        Tenancy::Each => self.add(end, type_hash ^ EVERY_TENANT),
                    }
                }
            }
        }
    }

    /// Adds an output to the channels of its producer, its tags and its audience.
    const fn add_outlets(&mut self, end: &Endpoint, output: &OutputSpec, by_producer: bool) {
        let type_hash = output.info.name_hash;
        if by_producer {
            self.add_each(end, type_hash, PRODUCER, &[self.agents[end.agent].name]);
        }
        self.add_each(end, type_hash, TAG, output.tags);
        match *audience(&output.visibility) {
            _ if end.is_delegated_to => self.add(end, type_hash ^ ANYONE),
            VisibilitySpec::Private(names) => self.add_each(end, type_hash, VIEWER, names),
            // A viewer needs every label, so the channel of any one of them reaches all viewers.
            VisibilitySpec::Labelled([label, ..]) => self.add_each(end, type_hash, LABEL, &[label]),
            VisibilitySpec::Tenant(tenant) => {
                self.add_each(end, type_hash, TENANT, &[tenant]);
                self.add(end, type_hash ^ EVERY_TENANT);
            }
            _ => self.add(end, type_hash ^ ANYONE),
        }
    }

    /// Adds `end` to one narrowed channel for each of `names`.
    const fn add_each(&mut self, end: &Endpoint, type_hash: u64, narrowing: u64, names: &[&str]) {
        each!(name in names => { self.add(end, type_hash ^ narrowing ^ hash_name(name).rotate_left(23)) });
    }

    /// Adds `end` to the channel with this key. A collision of keys only costs time, since each edge is checked.
    const fn add(&mut self, end: &Endpoint, key: u64) {
        let key = key ^ ((end.copy as u64) << 32);
        let len = self.channels.len();
        let mut channel = key as usize % len;
        while matches!(self.channels[channel].key, Some(known) if known != key) {
            channel = (channel + 1) % len;
        }
        self.channels[channel].key = Some(key);
        self.endpoints[self.endpoint_count] =
            Endpoint { channel, next_of_all: self.channels[channel].all_inlets, ..*end };
        if end.side == INLET {
            self.channels[channel].all_inlets = self.endpoint_count;
        }
        self.endpoint_count += 1;
    }

    /// Starts a new walk by relinking the endpoints. A walk downstream takes only inlets and a walk upstream only
    /// outlets, so one reset serves one of each.
    pub(super) const fn reset(&mut self, edges: EdgeKind) {
        self.edges = edges;
        each_index!(index in 0..self.endpoint_count => {
            self.channels[self.endpoints[index].channel].unvisited = [NONE; 2];
        });
        let mut index = self.endpoint_count;
        while index > 0 {
            index -= 1;
            let end = &mut self.endpoints[index];
            if end.certain || matches!(edges, EdgeKind::Possible) {
                let head = &mut self.channels[end.channel].unvisited[end.side];
                end.next = *head;
                *head = index;
            }
        }
    }

    /// Lets a walk along [`EdgeKind::Possible`] take the inlets of one channel again.
    pub(super) const fn relink_inlets(&mut self, channel: usize) {
        let mut inlet = self.channels[channel].all_inlets;
        self.channels[channel].unvisited[INLET] = inlet;
        while inlet != NONE {
            let end = &mut self.endpoints[inlet];
            end.next = end.next_of_all;
            inlet = end.next;
        }
    }

    pub(super) const fn channel_count(&self) -> usize {
        self.channels.len()
    }

    pub(super) const fn inlets(&self, agent: usize) -> Range<usize> {
        self.starts[2 * agent]..self.starts[2 * agent + 1]
    }

    pub(super) const fn outlets(&self, agent: usize) -> Range<usize> {
        self.starts[2 * agent + 1]..self.starts[2 * agent + 2]
    }

    pub(super) const fn gate(&self, inlet: usize) -> &'static GateSpec {
        let end = &self.endpoints[inlet];
        &self.agents[end.agent].gates[end.gate]
    }

    pub(super) const fn slot(&self, inlet: usize) -> &'static SlotSpec {
        let end = &self.endpoints[inlet];
        &self.agents[end.agent].gates[end.gate].slots[end.port]
    }

    pub(super) const fn output(&self, outlet: usize) -> &'static OutputSpec {
        let end = &self.endpoints[outlet];
        &self.agents[end.agent].outputs[end.port]
    }

    /// The next neighbor of `from` that this walk has not taken. `after` is the previous result, or `None` to start.
    pub(super) const fn next_neighbor(&self, from: usize, after: Option<usize>) -> Option<usize> {
        match self.find_neighbor(from, after) {
            Some((_, found)) => Some(found),
            None => None,
        }
    }

    /// Unlinks and returns a neighbor of `from` that this walk has not taken yet.
    pub(super) const fn take_neighbor(&mut self, from: usize) -> Option<usize> {
        let Some((before, found)) = self.find_neighbor(from, None) else { return None };
        let Endpoint { channel, side, next, .. } = self.endpoints[found];
        match before {
            Some(before) => self.endpoints[before].next = next,
            None => self.channels[channel].unvisited[side] = next,
        }
        Some(found)
    }

    /// Finds the next neighbor of `from` after `before`. Returns its predecessor in the list, which is needed to unlink
    /// it, and the neighbor.
    const fn find_neighbor(&self, from: usize, mut before: Option<usize>) -> Option<(Option<usize>, usize)> {
        let end = &self.endpoints[from];
        if matches!(self.edges, EdgeKind::Certain) && !end.certain {
            return None;
        }
        let mut index = match before {
            Some(before) => self.endpoints[before].next,
            None => self.channels[end.channel].unvisited[1 - end.side],
        };
        while index != NONE {
            let other = &self.endpoints[index];
            let (outlet, inlet) = if end.side == OUTLET { (end, other) } else { (other, end) };
            let producer = &self.agents[outlet.agent];
            let consumer = &self.agents[inlet.agent];
            let output = &producer.outputs[outlet.port];
            let gate = &consumer.gates[inlet.gate];
            let may_pass = match obstacle(producer, output, consumer, gate, &gate.slots[inlet.port]) {
                None => true,
                Some(Obstacle::Hidden) => end.is_delegated_to,
                Some(_) => false,
            };
            if may_pass
                && end.copy == other.copy
                && (matches!(self.edges, EdgeKind::Possible) || tenant_never_hides(producer, output, consumer))
            {
                return Some((before, index));
            }
            before = Some(index);
            index = other.next;
        }
        None
    }
}

/// Which kinds of narrowed channel a workflow needs. The others are left out.
struct Narrowings {
    /// Some gate has a `from(..)`.
    by_producer: bool,
    /// Some output has a restricted visibility.
    by_viewer: bool,
}

const fn narrowings(agents: &[AgentSpec<'_>]) -> Narrowings {
    let mut by_producer = false;
    let mut by_viewer = false;
    each!(agent in agents => {
        each!(gate in agent.gates => { by_producer |= matches!(gate.from, [_, ..]) });
        each!(output in agent.outputs => { by_viewer |= is_restricted(&output.visibility) });
    });
    Narrowings { by_producer, by_viewer }
}
