// The panels for an agent, and for a type.

import { get } from '../api.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { openPublish } from '../forms/publish.js';
import { openRun } from '../forms/run.js';
import { agentLink, artifactsLink, link, pageLink, typeLink } from '../links.js';
import { addressWith, param } from '../live/address.js';
import { activity, agentNamed, flock } from '../live/flock.js';
import { producersOf, slotsOf } from '../views/wiring.js';
import { badge, button, facts, json, listSection, section } from '../widgets.js';
import { fetchLanes } from './lanes.js';
import { ENDED, UNDER_WAY, agentRow, runRow, usageFacts, waitingRow, withheldRow } from './rows.js';

const PAGE = 10;
/** @type {[RunState, label: string, count: (now: Activity) => number][]} */
const STATES = [
  ['running', 'running', (it) => it.running], ['queued', 'queued', (it) => it.queued],
  ['waiting', 'waiting', (it) => it.suspended], ['succeeded', 'done', (it) => it.succeeded],
  ['failed', 'failed', (it) => it.failed], ['mended', 'mended', (it) => it.mended],
  ['cancelled', 'cancelled', (it) => it.cancelled],
];

/** @param {Activity} now @returns {HTMLElement} Each narrows the list of runs to its state, or widens it again. */
function stateTiles(now) {
  return h('div.tiles', STATES.map(([state, label, of]) => {
    const isChosen = param('runs') === state;
    return h('a', { href: addressWith({ runs: isChosen ? '' : state, skip: '' }), 'aria-current': isChosen && 'true' },
      h('b', count(of(now))), ' ', h('span', label));
  }));
}

/** @param {string} agent @returns {Promise<() => Child>} */
async function fetchRuns(agent) {
  const [chosen, skip] = [STATES.find(([state]) => state === param('runs')), Math.max(0, Number(param('skip')) || 0)];
  /** @param {Params} params @returns {Promise<Run[]>} */
  const runs = async (params) => (await get('runs', { agent, preview: true, ...params })).items;
  const [underWay, listed] = await Promise.all([
    chosen || skip ? [] : runs({ state: UNDER_WAY, limit: PAGE }),
    runs({ state: chosen?.[0] ?? ENDED, offset: skip, limit: PAGE + 1 }),
  ]);
  return () => [
    // Another page replaces the lists, even under the pointer.
    h('div.panel', { 'data-key': `${chosen?.[0]} ${skip}` },
      listSection('Under way', underWay.map(runRow)),
      listSection(chosen ? `Runs: ${chosen[1]}` : 'Ended runs', listed.slice(0, PAGE).map(runRow))),
    !listed.length && !underWay.length &&
      h('p.muted', chosen || skip ? 'There are no such runs.' : 'It has not run yet.'),
    (skip > 0 || listed.length > PAGE) && h('div.line',
      pageLink('Previous', skip > 0 && { skip: String(Math.max(0, skip - PAGE) || '') }),
      pageLink('Next', listed.length > PAGE && { skip: String(skip + PAGE) })),
  ];
}

/** @param {Agent} agent @returns {Child} What it is wired to. */
function wiring({ name, subscriptions, publishes, workflows, approvals }) {
  /** @param {{ type: string, notes: string[] }} port */
  const portRow = ({ type, notes }) =>
    h('div.port', typeLink(type, flock.innerAgents.has(name)), notes.map((note) => badge(note)));
  return [
    section('Consumes', subscriptions.map((gate, at) => [at > 0 && h('small', 'or'), gate.inputs.map(portRow)])),
    section('Publishes', publishes.map(portRow)),
    workflows.map((it) => section(`Workflow ${it.name}`, it.agents.map(agentRow),
      link('Show its graph', { view: 'agents', caller: name, workflow: it.name, wide: '' }, 'button small'))),
    section('Needs approval for', approvals.map(({ text }) => h('div.line', text))),
  ];
}

/** @param {string} name @returns {Promise<() => Child>} */
export async function agentPanel(name) {
  const agent = agentNamed(name);
  if (!agent) throw new Error(`This flock has no agent named ${name}.`);
  const [runs, lanes] = await Promise.all([fetchRuns(name), fetchLanes(name)]);
  /** @param {number} unlisted */
  const more = (unlisted) => unlisted > 0 && h('small', `and ${count(unlisted)} more`);
  return () => {
    const [now, stream] = [activity.value?.get(name), flock.streams.get(name)];
    return [
      agent.description && h('p.prose', agent.description),
      agent.notes.length > 0 && h('div.port', agent.notes.map((note) => badge(note))),
      h('div.actions', !flock.innerAgents.has(name) && button('Run…', () => openRun(agent)),
        artifactsLink({ producer: name })),
      facts({ 'Called by': now?.caller && agentLink(now.caller), ...usageFacts(now?.usage) }),
      wiring(agent),
      lanes(),
      section('Streamed output', stream && h('pre.transcript', h('span', stream.text))),
      now && stateTiles(now),
      runs(),
      now && listSection('Waiting', [...now.waiting.map(waitingRow), more(now.waiting_total - now.waiting.length)]),
      now && listSection('Withheld', [...now.withheld.map(withheldRow), more(now.withheld_total - now.withheld.length)]),
    ];
  };
}

/** @param {string} name @returns {Promise<() => Child>} */
export async function typePanel(name) {
  const type = flock.types.get(name);
  if (!type) throw new Error(`This flock has no type named ${name}.`);
  const consumers = flock.agents.filter((agent) => slotsOf(agent).some((slot) => slot.type === name));
  /** @param {Agent[]} agents */
  const lines = (agents) => agents.map((it) => h('div.line', agentLink(it.name)));
  return () => [
    type.schema.description && h('p.prose', type.schema.description),
    h('div.actions', type.is_input && button('Publish…', () => openPublish(name)), artifactsLink({ type: name })),
    section('Published by', lines(producersOf(name, flock.agents))),
    section('Consumed by', lines(consumers)),
    section('Schema', json(type.schema)),
  ];
}
