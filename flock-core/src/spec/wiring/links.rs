//! The edges between outputs and slots, without listing them: 500 producers and 500 consumers of one type have
//! 250,000.
//!
//! Each output and each slot has an end in a few channels, chosen so that an output shares a channel with every slot
//! that it can feed, and with few others. A walk takes an end out of its channel when it first gets there, so it
//! costs as much as there are ends.

use std::ops::Range;

use super::can_feed;
use super::feed::{always_fires, always_publishes, audience, is_restricted, tenant_never_hides};
use super::scratch::Arena;
use crate::base::const_text::hash_name;
use crate::spec::{AgentSpec, GateSpec, OutputSpec, SlotSpec, Tenancy, VisibilitySpec};

const NONE: usize = usize::MAX;

/// The two sides of a channel.
const OUTLET: usize = 0;
const INLET: usize = 1;

/// What narrows a channel beside its type. One that has a name is hashed with it.
const ANYONE: u64 = 0;
const PRODUCER: u64 = 1;
const TAG: u64 = 2;
const VIEWER: u64 = 3;
const LABEL: u64 = 4;
const TENANT: u64 = 5;
const EVERY_TENANT: u64 = 6;

#[derive(Clone, Copy)]
pub(super) struct Channel {
    key: Option<u64>,
    /// The head of each side's linked list of ends.
    first: [usize; 2],
    /// The head of a list of its inlets that no walk changes.
    all_inlets: usize,
}

impl Channel {
    pub(super) const VACANT: Self = Self { key: None, first: [NONE; 2], all_inlets: NONE };
}

/// An outlet, which belongs to an output, or an inlet, which belongs to a slot.
#[derive(Clone, Copy)]
pub(super) struct End {
    pub(super) agent: usize,
    gate: usize,
    /// The position of the output in its agent, or of the slot in its gate.
    pub(super) port: usize,
    /// An inlet's slot, numbered through the whole workflow.
    pub(super) slot_id: usize,
    side: usize,
    /// Whether the output is always made, or the slot always fires its gate.
    certain: bool,
    pub(super) channel: usize,
    next: usize,
    next_of_all: usize,
}

impl End {
    pub(super) const VACANT: Self = Self {
        agent: 0,
        gate: 0,
        port: 0,
        slot_id: 0,
        side: OUTLET,
        certain: false,
        channel: 0,
        next: NONE,
        next_of_all: NONE,
    };

    /// An inlet's gate, known by the id of its first slot.
    pub(super) const fn gate_id(&self) -> usize {
        self.slot_id - self.port
    }
}

/// Which edges a walk follows.
#[derive(Clone, Copy)]
pub(super) enum Edges {
    /// An artifact may pass.
    Possible,
    /// Every run of the producer starts a run of the consumer.
    Certain,
}

pub(super) struct Links<'a> {
    pub(super) agents: &'a [AgentSpec<'a>],
    pub(super) ends: &'a mut [End],
    pub(super) slot_count: usize,
    end_count: usize,
    channels: &'a mut [Channel],
    /// Where each agent's inlets start, then its outlets, and at last where all ends stop.
    starts: &'a mut [usize],
    edges: Edges,
}

impl<'a> Links<'a> {
    pub(super) const fn new<'arena: 'a>(
        agents: &'a [AgentSpec<'a>],
        ends: &'a mut [End],
        channels: &'a mut [Channel],
        arena: &mut Arena<'arena>,
    ) -> Self {
        let starts = arena.row(2 * agents.len() + 1);
        let mut links = Self { agents, ends, slot_count: 0, end_count: 0, channels, starts, edges: Edges::Possible };
        let (by_producer, by_viewer) = narrowings(agents);
        each!((position, agent) in agents => {
            each!((nth, gate) in agent.gates => {
                let end = End { agent: position, gate: nth, side: INLET, certain: always_fires(gate), ..End::VACANT };
                each!((port, slot) in gate.slots => {
                    let end = End { port, slot_id: links.slot_count, ..end };
                    links.add_inlets(&end, slot.info.name_hash, gate, by_viewer);
                    links.slot_count += 1;
                });
            });
            links.starts[2 * position + 1] = links.end_count;
            each!((port, output) in agent.outputs => {
                let end = End { agent: position, port, certain: always_publishes(output), ..End::VACANT };
                links.add_outlets(&end, output, by_producer);
            });
            links.starts[2 * position + 2] = links.end_count;
        });
        links
    }

    const fn add_inlets(&mut self, end: &End, of_type: u64, gate: &GateSpec, by_viewer: bool) {
        match (gate.from, gate.tags) {
            ([_, ..], _) => self.add_each(end, of_type, PRODUCER, gate.from),
            ([], [_, ..]) => self.add_each(end, of_type, TAG, gate.tags),
            ([], []) => {
                self.add(end, of_type ^ ANYONE);
                if by_viewer {
                    let agent = &self.agents[end.agent];
                    self.add_each(end, of_type, VIEWER, &[agent.name]);
                    self.add_each(end, of_type, LABEL, agent.labels);
                    match agent.tenancy {
                        Tenancy::None => {}
                        Tenancy::One(tenant) => self.add_each(end, of_type, TENANT, &[tenant]),
                        Tenancy::Each => self.add(end, of_type ^ EVERY_TENANT),
                    }
                }
            }
        }
    }

    const fn add_outlets(&mut self, end: &End, output: &OutputSpec, by_producer: bool) {
        let of_type = output.info.name_hash;
        if by_producer {
            self.add_each(end, of_type, PRODUCER, &[self.agents[end.agent].name]);
        }
        self.add_each(end, of_type, TAG, output.tags);
        match *audience(&output.visibility) {
            VisibilitySpec::Private(names) => self.add_each(end, of_type, VIEWER, names),
            VisibilitySpec::Labelled([first, ..]) => self.add_each(end, of_type, LABEL, &[first]),
            VisibilitySpec::Tenant(tenant) => {
                self.add_each(end, of_type, TENANT, &[tenant]);
                self.add(end, of_type ^ EVERY_TENANT);
            }
            _ => self.add(end, of_type ^ ANYONE),
        }
    }

    const fn add_each(&mut self, end: &End, of_type: u64, narrowing: u64, names: &[&str]) {
        each!(name in names => { self.add(end, of_type ^ narrowing ^ hash_name(name).rotate_left(23)) });
    }

    /// Keys that collide cost time and no more, since `can_feed` has the last word.
    const fn add(&mut self, end: &End, key: u64) {
        let len = self.channels.len();
        let mut channel = key as usize % len;
        while matches!(self.channels[channel].key, Some(known) if known != key) {
            channel = (channel + 1) % len;
        }
        self.channels[channel].key = Some(key);
        self.ends[self.end_count] = End { channel, next_of_all: self.channels[channel].all_inlets, ..*end };
        if end.side == INLET {
            self.channels[channel].all_inlets = self.end_count;
        }
        self.end_count += 1;
    }

    /// Puts every end back for a new walk. A walk downstream and one upstream do not disturb each other.
    pub(super) const fn reset(&mut self, edges: Edges) {
        self.edges = edges;
        each_index!(at in 0..self.end_count => { self.channels[self.ends[at].channel].first = [NONE; 2] });
        let mut at = self.end_count;
        while at > 0 {
            at -= 1;
            let end = &mut self.ends[at];
            if end.certain || matches!(edges, Edges::Possible) {
                let first = &mut self.channels[end.channel].first[end.side];
                (end.next, *first) = (*first, at);
            }
        }
    }

    /// Lets a walk along [`Edges::Possible`] take the inlets of one channel again.
    pub(super) const fn put_back_inlets(&mut self, channel: usize) {
        let mut inlet = self.channels[channel].all_inlets;
        self.channels[channel].first[INLET] = inlet;
        while inlet != NONE {
            let end = &mut self.ends[inlet];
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
        let end = &self.ends[inlet];
        &self.agents[end.agent].gates[end.gate]
    }

    pub(super) const fn slot(&self, inlet: usize) -> &'static SlotSpec {
        let end = &self.ends[inlet];
        &self.agents[end.agent].gates[end.gate].slots[end.port]
    }

    pub(super) const fn output(&self, outlet: usize) -> &'static OutputSpec {
        let end = &self.ends[outlet];
        &self.agents[end.agent].outputs[end.port]
    }

    /// The next end that is joined to `from`, after the one that this last gave.
    pub(super) const fn peek(&self, from: usize, after: Option<usize>) -> Option<usize> {
        match self.search(from, after) {
            Some((_, found)) => Some(found),
            None => None,
        }
    }

    /// An end that is joined to `from` and that this walk has not had yet.
    pub(super) const fn take(&mut self, from: usize) -> Option<usize> {
        let Some((before, found)) = self.search(from, None) else { return None };
        let End { channel, side, next, .. } = self.ends[found];
        match before {
            Some(before) => self.ends[before].next = next,
            None => self.channels[channel].first[side] = next,
        }
        Some(found)
    }

    /// Gives the end before the one found too, which is needed to unlink it.
    const fn search(&self, from: usize, mut before: Option<usize>) -> Option<(Option<usize>, usize)> {
        let end = &self.ends[from];
        if matches!(self.edges, Edges::Certain) && !end.certain {
            return None;
        }
        let mut at = match before {
            Some(before) => self.ends[before].next,
            None => self.channels[end.channel].first[1 - end.side],
        };
        while at != NONE {
            let other = &self.ends[at];
            let (outlet, inlet) = if end.side == OUTLET { (end, other) } else { (other, end) };
            let (producer, consumer) = (&self.agents[outlet.agent], &self.agents[inlet.agent]);
            let (output, gate) = (&producer.outputs[outlet.port], &consumer.gates[inlet.gate]);
            if can_feed(producer, output, consumer, gate, &gate.slots[inlet.port])
                && (matches!(self.edges, Edges::Possible) || tenant_never_hides(producer, output, consumer))
            {
                return Some((before, at));
            }
            (before, at) = (Some(at), other.next);
        }
        None
    }
}

/// Whether any gate has a `from`, and whether any output has a limited audience. If not, their channels are left out.
const fn narrowings(agents: &[AgentSpec<'_>]) -> (bool, bool) {
    let (mut by_producer, mut by_viewer) = (false, false);
    each!(agent in agents => {
        each!(gate in agent.gates => { by_producer |= matches!(gate.from, [_, ..]) });
        each!(output in agent.outputs => { by_viewer |= is_restricted(&output.visibility) });
    });
    (by_producer, by_viewer)
}
