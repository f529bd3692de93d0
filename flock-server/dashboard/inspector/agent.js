// The panels for an agent, and for a type.

import { get } from '../api.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { openPublish } from '../forms/publish.js';
import { openRun } from '../forms/run.js';
import { activity, agentNamed, flock } from '../live/flock.js';
import { probabilities } from '../views/marks.js';
import { producersOf, slotsOf } from '../views/wiring.js';
import { badge, button, facts, json, section, tiles } from '../widgets.js';
import { agentLink, agentRow, artifactsButton, runRow, typeLink, usageFacts, waitingRow } from './rows.js';

/** @param {string} name @returns {Promise<() => Child>} */
export async function agentPanel(name) {
  const agent = agentNamed(name);
  if (!agent) throw new Error(`This flock has no agent named ${name}.`);
  const isInner = flock.innerAgents.has(name);
  /** @param {{ type: string, notes: string[] }} port */
  const portRow = ({ type, notes }) => h('div.port', typeLink(type, isInner), notes.map((note) => badge(note)));
  /** @type {{ items: Run[] }} */
  const runs = await get('runs', { agent: name, limit: 10 });
  return () => {
    const [now, stream, decision] = [activity.value?.get(name), flock.streams.get(name), flock.decisions.get(name)];
    const unlisted = now ? now.waiting_total - now.waiting.length : 0;
    return [
      agent.description && h('p.prose', agent.description),
      agent.notes.length > 0 && h('div.port', agent.notes.map((note) => badge(note))),
      h('div.actions', !isInner && button('Run…', () => openRun(agent)), artifactsButton({ producer: name })),
      now && tiles({
        running: count(now.running), queued: count(now.queued), done: count(now.succeeded), failed: count(now.failed),
      }),
      facts({ 'Called by': now?.caller && agentLink(now.caller), ...usageFacts(now?.usage) }),
      section('Streamed output', stream && h('pre.transcript', h('span', stream.text))),
      section('Latest decision', decision && probabilities(decision.payload)),
      section('Consumes', agent.subscriptions.map((gate, at) => [at > 0 && h('small', 'or'), gate.inputs.map(portRow)])),
      section('Publishes', agent.publishes.map(portRow)),
      agent.workflows.map((it) => section(`Workflow ${it.name}`, it.agents.map(agentRow))),
      section('Needs approval for', agent.approvals.map(({ text }) => h('div.line', text))),
      section('Waiting', now?.waiting.map(waitingRow), unlisted > 0 && h('small', `and ${count(unlisted)} more`)),
      section('Recent runs', runs.items.length ? runs.items.map(runRow) : h('p.muted', 'It has not run yet.')),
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
    h('div.actions', type.is_input && button('Publish…', () => openPublish(name)), artifactsButton({ type: name })),
    section('Published by', lines(producersOf(name, flock.agents))),
    section('Consumed by', lines(consumers)),
    section('Schema', json(type.schema)),
  ];
}
