// The panel for a cascade, from which it can be cancelled, retried and fed.

import { get, post } from '../api.js';
import { h } from '../dom.js';
import { count, reason, time } from '../format.js';
import { openPublish } from '../forms/publish.js';
import { select } from '../live/selection.js';
import { showTracesOf } from '../traces/view.js';
import { badge, button, dialog, facts, form, section, toast } from '../widgets.js';
import {
  agentLink, artifactsButton, callFacts, cascadeLink, runRow, typeLink, usageFacts, waitingRow,
} from './rows.js';

/** @type {Record<string, string>} */
const TONES = { active: 'busy', waiting: 'warn', completed: 'good', failed: 'bad' };
const SHOWN = 50;

/** @param {string} id @returns {void} */
function confirmCancel(id) {
  const warning = h('p', 'Its runs stop and its waiting inputs are dropped. This cannot be undone.');
  const asking = dialog('Cancel this cascade?', form(warning, 'Cancel the cascade', async () => {
    await post(['correlations', id, 'cancel']);
    asking.close();
    select({ kind: 'cascade', id });
  }));
}

/** @param {string} id @param {string} [run] By default every failed run. @returns {Promise<void>} */
async function retry(id, run) {
  await post(['correlations', id, 'retry'], { run_id: run }).then(
    ({ retried }) => toast(`Started ${count(retried.length, 'run')} again`),
    (error) => toast(reason(error), 'bad'),
  );
}

/** @param {string} id @returns {Promise<() => Child>} */
export async function cascadePanel(id) {
  /** @type {[Cascade, { items: Run[] }]} */
  const [cascade, runs] = await Promise.all([
    get(['correlations', id, 'status']), get('runs', { correlation_id: id, limit: SHOWN }),
  ]);
  if (cascade.state === 'not_found') throw new Error('There is no such cascade, or you may see nothing of it.');
  const state = cascade.state === 'active' && !cascade.active_runs && cascade.waiting.length ? 'waiting' : cascade.state;
  const needsPerson = state === 'waiting' && cascade.waiting.some((it) => it.for_person);
  return () => [
    facts({
      State: badge(needsPerson ? 'waiting for a person' : state, TONES[state]),
      ...callFacts(cascade.inner),
      Started: cascade.started_at && time(cascade.started_at),
      Artifacts: count(cascade.artifact_count),
      'Active runs': count(cascade.active_runs),
      ...usageFacts(cascade.usage),
      Id: h('code', id),
    }),
    h('div.actions',
      artifactsButton({ correlation: id }),
      button('Show traces', () => showTracesOf(cascade.inner?.outermost_correlation_id ?? id)),
      !cascade.inner && (state !== 'cancelled' || cascade.stopped_by.length > 0) &&
        button('Publish into it…', () => openPublish(undefined, id)),
      !cascade.inner && cascade.failures.length > 1 && button('Retry all', () => retry(id)),
      cascade.has_pending_work && button('Cancel…', () => confirmCancel(id), 'danger')),
    section('Failures', cascade.failures.slice(0, SHOWN).map(({ run_id, agent, kind, message }) =>
      h('div.item.bad', { 'data-key': run_id }, h('div.head', agentLink(agent), badge(kind, 'bad')), h('p', message),
        !cascade.inner && button('Retry', () => retry(id, run_id), 'small')))),
    section('Stopped by the cancellation of', cascade.stopped_by.slice(0, SHOWN).map((partner) =>
      h('div.item', { 'data-key': partner }, cascadeLink(partner)))),
    section('Withheld', cascade.withheld.slice(0, SHOWN).map(({ artifact_id, type, text }) =>
      h('div.item.warn', { 'data-key': artifact_id }, h('div.head', typeLink(type, !!cascade.inner)), h('p', text)))),
    section('Waiting', cascade.waiting.slice(0, SHOWN).map(waitingRow)),
    section('Runs', runs.items.map(runRow)),
  ];
}
