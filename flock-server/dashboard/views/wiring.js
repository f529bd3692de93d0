// Works out who feeds whom from what the agents declare.

/**
 * @typedef {GraphEdge & { consumer?: string, producer?: string }} Feed
 * @typedef {{ types: string[], feeds: Feed[] }} Wiring `types` are those that have a node of their own.
 */

/** @param {string} type @param {Agent[]} agents @returns {Agent[]} */
export function producersOf(type, agents) {
  return agents.filter((agent) => agent.outputs.includes(type));
}

/** @param {Agent} agent @returns {Slot[]} */
export function slotsOf(agent) {
  return agent.subscriptions.flatMap((gate) => gate.inputs);
}

/** @param {Slot} slot @param {string} producer @returns {boolean} */
function admits(slot, producer) {
  const from = slot.notes.find((note) => note.startsWith('from '));
  return !from || from.slice('from '.length).split(' or ').includes(producer.replace(/.*\//, ''));
}

/** @param {Slot} slot @returns {string} */
export function slotName({ type, count, rule }) {
  if (rule) return `${rule} ${type}`;
  return count === 1 ? type : `${count === null ? 'all' : `${count} ×`} ${type}`;
}

/**
 * Agents are joined directly. A type gets a node where it enters or leaves the flock, or where many feed many.
 * @param {Agent[]} agents
 * @param {WiredType[]} allTypes
 * @returns {Wiring}
 */
export function wire(agents, allTypes) {
  /** @type {Map<string, Feed>} */
  const feeds = new Map();
  /** @param {Feed} feed */
  const add = (feed) => {
    const key = `${feed.from}>${feed.to}`;
    const labels = new Set([...(feeds.get(key)?.label?.split(', ') ?? []), feed.label].filter(Boolean));
    feeds.set(key, { ...feed, label: [...labels].join(', ') });
  };
  const takers = agents.flatMap((agent) => slotsOf(agent).map((slot) => ({ name: agent.name, slot })));
  const asked = agents.flatMap(({ name, subscriptions }) =>
    subscriptions.flatMap((gate) => gate.conditions.map((condition) => ({ name, ...condition }))));
  const types = [];
  for (const { name: type, is_output } of allTypes) {
    const [producers, consumers] = [producersOf(type, agents), takers.filter((it) => it.slot.type === type)];
    const isEnd = producers.length > 0 && !consumers.length && !asked.some((it) => it.type === type);
    const isHub = producers.length > 1 && consumers.length > 1;
    const hasNode = is_output || isEnd || isHub || (consumers.length > 0 && !producers.length);
    if (hasNode) types.push(type);
    for (const { name } of hasNode ? producers : []) add({ from: `agent:${name}`, to: `type:${type}`, producer: name });
    for (const { name, slot } of consumers) {
      const feed = { to: `agent:${name}`, consumer: name, title: [type, ...slot.notes].join('\n') };
      if (hasNode) add({ ...feed, from: `type:${type}`, label: slotName(slot) === type ? '' : slotName(slot) });
      for (const producer of hasNode ? [] : producers.filter((it) => admits(slot, it.name))) {
        add({ ...feed, from: `agent:${producer.name}`, label: slotName(slot) });
      }
    }
  }
  for (const { name, type, when } of asked) {
    const label = `when ${when.replaceAll(/\w+\s*::\s*/g, '')}`;
    for (const decider of producersOf(type, agents)) {
      add({ from: `agent:${decider.name}`, to: `agent:${name}`, consumer: name, label, title: when, class: 'when' });
    }
  }
  return { types, feeds: [...feeds.values()] };
}
