// The agent view: who feeds whom, and what each is doing now.

import { h } from '../dom.js';
import { amounts, count } from '../format.js';
import { Graph } from '../graph/canvas.js';
import { activity, flock, summary } from '../live/flock.js';
import { changes } from '../live/resource.js';
import { isSelected, place, select } from '../live/selection.js';
import { badge, empty } from '../widgets.js';
import { isFiltered } from './filters.js';
import { agentState, probabilities, typeMark } from './marks.js';
import { wire } from './wiring.js';

const graph = new Graph('agents', 'Down');
let wired = { agents: flock.agents, ...wire([], []) };

changes.addEventListener('select', () => graph.reveal(`${place.selected?.kind}:${place.selected?.id}`));

/** @param {Agent} agent @returns {Child} The most pressing thing to know about it. */
function detail({ name, description, notes }) {
  const [stream, decision] = [flock.streams.get(name), flock.decisions.get(name)];
  const held = activity.value?.get(name)?.waiting[0];
  if (stream?.isOpen) return h('span.stream', h('span', stream.text.slice(-200)));
  if (held) {
    const lacks = amounts(held.lacks);
    return h('span.gate', h('span', 'holds ', h('b', amounts(held.holds))),
      h('span', { title: held.text }, lacks ? ['lacks ', h('b.lacking', lacks)] : held.text));
  }
  return decision ? probabilities(decision.payload, 2) : h('span.about', description || notes.join(' · '));
}

/** @param {Selected} it @param {number | undefined} matches @returns {Omit<GraphNode, 'content' | keyof Size>} */
function selectable(it, matches) {
  const classes = [`${it.kind}-node`, isSelected(it.kind, it.id) && 'selected', !matches && isFiltered() && 'faded'];
  return { id: `${it.kind}:${it.id}`, class: classes.filter(Boolean).join(' '), onselect: () => select(it) };
}

/** @param {Agent} agent @returns {GraphNode} */
function agentNode(agent) {
  const { name } = agent;
  const [now, { text, tone }] = [activity.value?.get(name), agentState(name)];
  const node = selectable({ kind: 'agent', id: name }, summary.value?.by_producer[name]);
  const content = [
    h('span.head', h('b', { title: name }, name), !!now?.failed && badge(`${count(now.failed)} failed`, 'bad'),
      tone === 'idle' ? h('span.muted', count(now?.succeeded ?? 0, 'run')) : badge(text, tone)),
    detail(agent),
  ];
  return { ...node, class: `${node.class} ${tone}`, width: 264, height: 78, content };
}

/** @param {string} type @returns {GraphNode} */
function typeNode(type) {
  const total = summary.value?.by_type[type];
  const content = [typeMark(type), h('span.muted', count(total ?? 0))];
  return { ...selectable({ kind: 'type', id: type }, total), width: 96 + 7.5 * type.length, height: 32, content };
}

/** @type {View} */
export const agentView = {
  element: graph.element,
  graph,
  draw() {
    const { agents, types } = flock;
    if (wired.agents !== agents) wired = { agents, ...wire(agents, [...types.values()]) };
    const chosen = `${place.selected?.kind}:${place.selected?.id}`;
    const edges = wired.feeds.map((feed) => {
      const isActive = activity.value?.get(feed.consumer ?? '')?.running;
      const classes = [feed.class, isActive && 'active', [feed.from, feed.to].includes(chosen) && 'near'];
      return { ...feed, class: classes.filter(Boolean).join(' ') };
    });
    const notice = !agents.length && empty('This flock has no agents', 'Add some to its builder or its workflow.');
    graph.show([...wired.types.map(typeNode), ...agents.map(agentNode)], edges, notice);
  },
};
