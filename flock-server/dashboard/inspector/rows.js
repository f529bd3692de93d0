// The rows and facts that several of the inspector's panels have.

import { post } from '../api.js';
import { h } from '../dom.js';
import { amounts, cost, count, duration, reason, time } from '../format.js';
import { agentLink, idLink, inboxLink, rowLink, runLink, typeLink } from '../links.js';
import { flock } from '../live/flock.js';
import { placeOf } from '../live/selection.js';
import { agentState, artifactCard } from '../views/marks.js';
import { badge, toast } from '../widgets.js';

/** @type {Record<RunState, string>} */
const RUN_TONES = {
  queued: 'busy', running: 'busy', waiting: 'warn', succeeded: 'good', failed: 'bad', mended: 'idle', cancelled: 'idle',
};
/** @type {Record<string, string>} */
const CASCADE_TONES = { active: 'busy', waiting: 'warn', completed: 'good', failed: 'bad' };
/** @type {RunState[]} */
export const UNDER_WAY = ['queued', 'running', 'waiting'];
/** @type {RunState[]} */
export const ENDED = ['succeeded', 'failed', 'mended', 'cancelled'];

/** @param {Agent} agent @returns {HTMLElement} */
export function agentRow({ name }) {
  const { text, tone } = agentState(name);
  return h('div.line', { 'data-key': name }, agentLink(name), badge(text, tone));
}

/** @param {Artifact} artifact A preview. @returns {HTMLElement} */
export function artifactRow(artifact) {
  return rowLink(artifact.id, placeOf({ kind: 'artifact', id: artifact.id }), false, artifactCard(artifact));
}

/** @param {Call | undefined} call @returns {Record<string, Child>} */
export function callFacts(call) {
  if (!call) return {};
  const { caller, outermost_correlation_id: outermost } = call;
  return { 'Called by': caller && agentLink(caller), 'Part of': idLink('cascade', outermost) };
}

/** @param {Cascade} cascade @returns {HTMLElement} */
export function stateBadge({ state: given, active_runs: runs, waiting }) {
  const state = given === 'active' && !runs && waiting.length ? 'waiting' : given;
  const needsPerson = state === 'waiting' && waiting.some((it) => it.for_person);
  return badge(needsPerson ? 'waiting for a person' : state, CASCADE_TONES[state]);
}

/** @param {Waiting} waiting @returns {HTMLElement} */
export function waitingRow({ agent, correlation_id: cascade, holds, lacks, text, for_person: isForPerson, artifacts }) {
  const lacking = flock.innerAgents.has(agent) ? [] : Object.keys(lacks);
  const isInInbox = isForPerson || (lacking.length > 0 && lacking.every((type) => flock.types.get(type)?.is_input));
  return h('div.item.warn', { 'data-key': `${agent} ${artifacts[0]}` },
    h('div.head', agentLink(agent), isForPerson && badge('needs a person', 'warn'), idLink('cascade', cascade)),
    h('p', { title: `${isForPerson ? 'Asks' : 'Holds'} ${amounts(holds)}` }, text),
    isInInbox && inboxLink('Answer in the inbox', cascade));
}

/** @param {Withheld} withheld @returns {HTMLElement} */
export function withheldRow({ artifact_id: id, type, consumers, text }) {
  return h('div.item.warn', { 'data-key': id },
    h('div.head', typeLink(type, flock.innerAgents.has(consumers[0])), idLink('artifact', id)), h('p', text));
}

/** @param {Run} run @returns {string} The caller of an inner run may have handled its failure. */
export function runTone({ state, inner, superseded }) {
  if (superseded) return 'idle';
  return state === 'failed' && inner ? 'warn' : RUN_TONES[state];
}

/** @param {Run} run @returns {string} */
export function runTime({ started_at: start, finished_at: end }) {
  if (!start || !end) return start ? `since ${time(start)}` : end ? time(end) : '';
  return `${time(end)} · ${duration(Date.parse(end) - Date.parse(start))}`;
}

/** @param {Run} run @returns {HTMLElement} */
export function runRow(run) {
  const { id, state, attempts, fallback, tool_calls: calls } = run;
  const notes = [attempts > 1 && count(attempts, 'attempt'), fallback && `fell back on ${fallback.agent}`,
    calls.length > 0 && count(calls.length, 'tool call'), run.reused_from && 'reused'];
  return h('div.item', { 'data-key': `${id} ${run.finished_at}`, class: runTone(run) },
    h('div.head', agentLink(run.agent), badge(run.superseded ? 'tried again' : state, runTone(run)),
      idLink('cascade', run.correlation_id)),
    h('div.head', runLink('Open the run', id), h('small', runTime(run))),
    notes.some(Boolean) && h('small', notes.filter(Boolean).join(' · ')),
    (run.failure ?? fallback) && h('p', { class: state !== 'failed' && 'muted' }, (run.failure ?? fallback)?.message));
}

/** @param {string} text @param {string} cascade @param {string} [run] By default each failed one. @returns {Child} */
export function retryButton(text, cascade, run) {
  /** @param {MouseEvent} event */
  const onclick = ({ detail: clicks }) => clicks < 2 && post(['correlations', cascade, 'retry'], { run_id: run }).then(
    ({ retried }) => toast(`Started ${count(retried.length, 'run')} again`),
    (error) => toast(reason(error), 'bad'),
  );
  return h('button', { type: 'button', onclick }, text);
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
    Cost: usage.cost !== null && cost(usage.cost),
  };
}
