// The links and rows that several of the inspector's panels have.

import { h } from '../dom.js';
import { amounts, count, duration, shortId, time } from '../format.js';
import { openPublish } from '../forms/publish.js';
import { agentNamed, flock } from '../live/flock.js';
import { goTo, select } from '../live/selection.js';
import { setFilters } from '../views/filters.js';
import { agentState, typeMark } from '../views/marks.js';
import { badge, button, json } from '../widgets.js';

const SHOWN_TOOL_CALLS = 20;

/** @param {string} id @returns {HTMLElement} */
export function cascadeLink(id) {
  return button(shortId(id), () => select({ kind: 'cascade', id }), 'link id');
}

/** @param {string} name @returns {Child} */
export function agentLink(name) {
  return agentNamed(name) ? button(name, () => select({ kind: 'agent', id: name }), 'link') : name;
}

/** @param {Agent} agent @returns {HTMLElement} */
export function agentRow({ name }) {
  const { text, tone } = agentState(name);
  return h('div.line', { 'data-key': name }, agentLink(name), badge(text, tone));
}

/** @param {string} type @param {boolean} [isInner] The flock's type of that name is another. @returns {HTMLElement} */
export function typeLink(type, isInner) {
  return isInner ? typeMark(type) : button(typeMark(type), () => select({ kind: 'type', id: type }), 'link');
}

/** @param {Call | undefined} call @returns {Record<string, Child>} */
export function callFacts(call) {
  if (!call) return {};
  return { 'Called by': call.caller && agentLink(call.caller), 'Part of': cascadeLink(call.outermost_correlation_id) };
}

/** @param {Parameters<typeof setFilters>[0]} filters @returns {HTMLElement} */
export function artifactsButton(filters) {
  return button('Show artifacts', () => {
    setFilters(filters);
    goTo('blackboard');
  });
}

/** @param {Waiting} waiting @returns {HTMLElement} */
export function waitingRow({ agent, correlation_id: cascade, holds, lacks, text, for_person: isForPerson }) {
  const isInner = flock.innerAgents.has(agent);
  const publishable = Object.keys(lacks).filter((type) => !isInner && flock.types.get(type)?.is_input);
  return h('div.item.warn', { 'data-key': `${agent} ${cascade}` },
    h('div.head', agentLink(agent), isForPerson && badge('needs a person', 'warn'), cascadeLink(cascade)),
    h('p', { title: `${isForPerson ? 'Asks' : 'Holds'} ${amounts(holds)}` }, text),
    publishable.map((type) => button(`Publish ${type}`, () => openPublish(type, cascade), 'small')));
}

/** @param {ToolCall} call @returns {HTMLElement} */
function toolCallRow({ id, tool, arguments: given, outcome, answered_by: by }) {
  const tone = outcome === 'succeeded' ? 'good' : outcome === 'failed' ? 'bad' : 'warn';
  return h('details', { 'data-key': id },
    h('summary', h('code', tool), ' ', badge(outcome, tone), by && ` answered by ${by}`), json(given));
}

/** @param {Run} run @returns {HTMLElement} */
export function runRow(run) {
  const took = duration(Date.parse(run.finished_at) - Date.parse(run.started_at));
  // The caller of an inner run may have handled its failure.
  const tone = !run.failure ? 'good' : run.inner ? 'warn' : 'bad';
  return h('div.item', { 'data-key': `${run.id} ${run.finished_at}`, class: tone },
    h('div.head', agentLink(run.agent), run.attempts > 1 && badge(count(run.attempts, 'attempt')),
      run.fallback && badge(`fell back on ${run.fallback.agent}`),
      h('small', `${time(run.finished_at)} · ${took}`), cascadeLink(run.correlation_id)),
    run.failure ? h('p', run.failure.message) : run.fallback && h('p', run.fallback.message),
    run.tool_calls.slice(0, SHOWN_TOOL_CALLS).map(toolCallRow),
    run.tool_calls.length > SHOWN_TOOL_CALLS && h('small', `of ${count(run.tool_calls.length, 'tool call')}`),
    run.reasoning && h('details', h('summary', 'Reasoning'), h('pre', run.reasoning)));
}

/** @param {Usage | undefined} usage @returns {Record<string, Child>} */
export function usageFacts(usage) {
  if (!usage?.calls) return {};
  /** @param {number | null} tokens */
  const known = (tokens) => (tokens === null ? 'unknown' : count(tokens));
  /** @param {number} amount @param {string} what */
  const part = (amount, what) => (amount ? ` (${count(amount)} ${what})` : '');
  return {
    'Model calls': count(usage.calls) + part(usage.uncounted_calls, 'not counted'),
    Tokens: `${known(usage.input_tokens)} in${part(usage.cached_tokens, 'cached')}, `
      + `${known(usage.output_tokens)} out${part(usage.reasoning_tokens, 'of reasoning')}`,
    Cost: usage.cost?.toFixed(4),
  };
}
