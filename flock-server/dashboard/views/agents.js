// The agent view: who feeds whom, and what each is doing now.

import { h } from '../dom.js';
import { amounts, count } from '../format.js';
import { Graph } from '../graph/canvas.js';
import { agentLink, link } from '../links.js';
import { param } from '../live/address.js';
import { activity, agentNamed, flock } from '../live/flock.js';
import { isSelected, select } from '../live/selection.js';
import { badge, empty } from '../widgets.js';
import { isFiltered, summary } from './artifact-filters.js';
import { agentState, probabilities, typeMark } from './marks.js';
import { slotsOf, wire } from './wiring.js';

const graph = new Graph('agents', 'Down');
let wired = { agents: flock.agents, ...wire([], []) };
let [revealed, fitted] = ['', ''];

/** @returns {{ caller?: string, name?: string, agents: Agent[] }} The flock, or the inner workflow that is open. */
function shownWorkflow() {
  const caller = agentNamed(param('caller'));
  const workflow = caller?.workflows.find((it) => it.name === param('workflow'));
  return workflow ? { caller: caller?.name, ...workflow } : { agents: flock.agents };
}

/** @param {Agent[]} agents Of an inner workflow, whose types the server does not list. @returns {WiredType[]} */
function typesOf(agents) {
  const names = agents.flatMap((agent) => [...slotsOf(agent).map((slot) => slot.type), ...agent.outputs]);
  return [...new Set(names)].map((name) => ({ name, is_output: false }));
}

/** @param {Agent} agent @returns {Child} The most pressing thing to know about it. */
function detail({ name, description, notes, workflows }) {
  const [stream, decision] = [flock.streams.get(name), flock.decisions.get(name)];
  const held = activity.value?.get(name)?.waiting[0];
  if (stream?.isOpen) return h('span.stream', h('span', stream.text.slice(-200)));
  if (held) {
    const lacks = amounts(held.lacks);
    return h('span.gate', h('span', 'holds ', h('b', amounts(held.holds))),
      h('span', { title: held.text }, lacks ? ['lacks ', h('b.lacking', lacks)] : held.text));
  }
  if (decision) return probabilities(decision.payload, 2);
  const inner = workflows.map((it) => [badge(`workflow ${it.name} · ${count(it.agents.length, 'agent')}`, 'busy'), ' ']);
  return h('span.about', inner, description || notes.join(' · '));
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
  const label = name.replace(/.*\//, '');
  const content = [
    h('span.flags',
      !!now?.failed && badge(`${count(now.failed)} failed`, now.caller ? 'warn' : 'bad'),
      !!now?.withheld_total && badge(`${count(now.withheld_total)} withheld`, 'warn'),
      tone !== 'idle' && badge(text, tone)),
    h('span.head', h('b', { title: name }, label), h('span.muted', now && `${count(now.succeeded)} done`)),
    detail(agent),
  ];
  return { ...node, class: `${node.class} ${tone}`, width: Math.max(264, 100 + 13 * label.length), height: 78, content };
}

/** @param {string} type @param {boolean} isInner @returns {GraphNode} */
function typeNode(type, isInner) {
  const size = { width: 96 + 7.5 * type.length, height: 32 };
  if (isInner) return { id: `type:${type}`, class: 'type-node', ...size, content: typeMark(type) };
  const total = summary.value?.by_type[type];
  const content = [typeMark(type), h('span.muted', count(total ?? 0))];
  return { ...selectable({ kind: 'type', id: type }, total), ...size, content };
}

/** @type {View} */
export const agentView = {
  element: graph.element,
  graph,
  draw() {
    const { caller, name, agents } = shownWorkflow();
    if (wired.agents !== agents) {
      wired = { agents, ...wire(agents, caller ? typesOf(agents) : [...flock.types.values()]) };
    }
    const chosen = param('selected');
    const edges = wired.feeds.map((feed) => {
      const isActive = activity.value?.get(feed.consumer ?? '')?.running;
      const classes = [feed.class, isActive && 'active', [feed.from, feed.to].includes(chosen) && 'near'];
      return { ...feed, class: classes.filter(Boolean).join(' ') };
    });
    const notice = caller
      ? h('p.caption', link('Whole flock', { caller: '', workflow: '' }), ' › ', agentLink(caller), ` › ${name}`)
      : !agents.length && empty('This flock has no agents', 'Add some to its builder or its workflow.');
    graph.show([...wired.types.map((type) => typeNode(type, !!caller)), ...agents.map(agentNode)], edges, notice);
    if (fitted !== `${caller} ${name}`) graph.fit();
    fitted = `${caller} ${name}`;
    if (chosen !== revealed) graph.reveal((revealed = chosen));
  },
  step(by) {
    const { agents } = shownWorkflow();
    const next = agents[agents.findIndex((it) => isSelected('agent', it.name)) + by];
    if (next) select({ kind: 'agent', id: next.name });
  },
};
