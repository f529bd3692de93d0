// The panel for a cascade, from which it can be cancelled, retried and fed.

import { get, post } from '../api.js';
import { h } from '../dom.js';
import { count, time } from '../format.js';
import { dialog } from '../forms/dialog.js';
import { form } from '../forms/form.js';
import { openPublish } from '../forms/publish.js';
import { agentLink, artifactsLink, idLink, link, tracesLink } from '../links.js';
import { badge, button, facts, listSection } from '../widgets.js';
import { comparisonOf } from './rerun.js';
import {
  ENDED, UNDER_WAY, callFacts, retryButton, runRow, stateBadge, usageFacts, waitingRow, withheldRow,
} from './rows.js';

const SHOWN = 50;

/** @param {string} id @returns {void} */
function confirmCancel(id) {
  const warning = h('p', 'Its runs stop and its waiting inputs are dropped. This cannot be undone.');
  const asking = dialog('Cancel this cascade?', form(warning, 'Cancel the cascade', async (key) => {
    await post(['correlations', id, 'cancel'], {}, key);
    asking.close();
  }));
}

/** @param {string} id @returns {Promise<() => Child>} */
export async function cascadePanel(id) {
  /** @param {RunState[]} state @returns {Promise<Run[]>} */
  const runs = async (state) => (await get('runs', { correlation_id: id, state, limit: SHOWN, preview: true })).items;
  /** @type {[Cascade, Run[], Run[]]} */
  const [cascade, underWay, ended] = await Promise.all([
    get(['correlations', id, 'status']), runs(UNDER_WAY), runs(ENDED),
  ]);
  if (cascade.state === 'not_found') throw new Error('There is no such cascade, or you may see nothing of it.');
  const { inner, failures, rerun_of: rerun } = cascade;
  return () => [
    facts({
      State: stateBadge(cascade),
      ...callFacts(inner),
      'Rerun of': rerun && idLink('cascade', rerun.correlation_id),
      Started: cascade.started_at && time(cascade.started_at),
      Artifacts: count(cascade.artifact_count),
      'Active runs': count(cascade.active_runs),
      ...usageFacts(cascade.usage),
      Id: h('code', id),
    }),
    h('div.actions',
      artifactsLink({ cascade: id }),
      tracesLink('Show traces', inner?.outermost_correlation_id ?? id),
      rerun && link('Compare with the original', comparisonOf(id), 'button'),
      !inner && (cascade.state !== 'cancelled' || cascade.stopped_by.length > 0) &&
        button('Publish into it…', () => openPublish(undefined, id)),
      !inner && failures.length > 1 && retryButton('Retry all', id),
      cascade.has_pending_work && button('Cancel…', () => confirmCancel(id), 'danger')),
    listSection('Failures', failures.slice(0, SHOWN).map(({ run_id, agent, kind, message }) =>
      h('div.item.bad', { 'data-key': run_id },
        h('div.head', agentLink(agent), badge(kind, 'bad'), idLink('run', run_id)),
        h('p', message), !inner && retryButton('Retry', id, run_id)))),
    listSection('Stopped by the cancellation of', cascade.stopped_by.slice(0, SHOWN).map((partner) =>
      h('div.item', { 'data-key': partner }, idLink('cascade', partner)))),
    listSection('Withheld', cascade.withheld.slice(0, SHOWN).map(withheldRow)),
    listSection('Waiting', cascade.waiting.slice(0, SHOWN).map(waitingRow)),
    listSection('Under way', underWay.map(runRow)),
    listSection('Runs', ended.map(runRow)),
  ];
}
