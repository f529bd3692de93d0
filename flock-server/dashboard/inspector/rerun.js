// Runs a cascade again from one agent, and shows the old and the new results side by side.

import { get, post } from '../api.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { dialog } from '../forms/dialog.js';
import { form } from '../forms/form.js';
import { agentLink, idLink, inboxLink, link, runLink } from '../links.js';
import { go, param } from '../live/address.js';
import { activity } from '../live/flock.js';
import { placeOf } from '../live/selection.js';
import { payloadOf } from '../values/payload.js';
import { noOutputs } from '../views/marks.js';
import { badge, facts } from '../widgets.js';
import { pairRuns } from './pair-runs.js';
import { runTime, runTone, stateBadge, usageFacts } from './rows.js';

/** A page of the server's. */
const MAX_RUNS = 500;
const [PAIRS_AT_ONCE, OUTPUTS_SHOWN] = [10, 10];

/** @param {string} id Of the rerun. @param {string} [original] The run to show first. @returns {Place} */
export function comparisonOf(id, original = '') {
  return { ...placeOf({ kind: 'rerun', id }), wide: '1', original };
}

/** @param {string} agent @returns {string} An inner workflow runs again only as a whole, with its outermost caller. */
function outermost(agent) {
  const caller = activity.value?.get(agent)?.caller;
  return caller ? outermost(caller) : agent;
}

/** @param {Run} run @returns {void} */
export function confirmRerun({ id, agent, correlation_id, inner }) {
  const [from, cascade] = [outermost(agent), inner?.outermost_correlation_id ?? correlation_id];
  const warning = h('p', 'In a new cascade, each run of ', h('b', from), ' and all that follows from it executes again, ',
    'with its model calls, tools and other effects. The rest is reused, and this cascade stays as it is.');
  const asking = dialog('Run again from here?', form(warning, 'Run again', async (key) => {
    const again = await post(['correlations', cascade, 'rerun'], { from: [from] }, key);
    asking.close();
    go(comparisonOf(again.correlation_id, id));
  }));
}

/** @param {string} cascade @returns {Promise<Run[]>} Those that have ended, oldest first, without inner ones. */
async function runsOf(cascade) {
  /** @type {{ items: Run[] }} */
  const { items } = await get('runs', { correlation_id: cascade, limit: MAX_RUNS, preview: true });
  return items.filter((it) => !it.inner).reverse();
}

/** @param {Run | undefined} run @param {string} label @param {string} otherwise @returns {HTMLElement} */
function result(run, label, otherwise) {
  const attributes = { 'data-key': label, role: 'group', 'aria-label': label };
  if (!run) return h('div.result', attributes, h('b', label), h('p.muted', otherwise));
  return h('div.result', attributes,
    h('div.head', h('b', label), badge(run.state, runTone(run)), h('small', runTime(run)), idLink('run', run.id)),
    facts(usageFacts(run.usage)),
    run.failure ? h('p.prose', run.failure.message) : run.outputs.slice(0, OUTPUTS_SHOWN).map(payloadOf),
    !run.failure && !run.outputs.length && h('p.muted', noOutputs()),
    run.outputs.length > OUTPUTS_SHOWN && runLink(`All ${count(run.outputs.length, 'output')}`, run.id));
}

/** @param {string} id Of the rerun. @returns {Promise<() => Child>} */
export async function rerunPanel(id) {
  /** @type {Cascade} */
  const after = await get(['correlations', id, 'status']);
  if (!after.rerun_of) throw new Error('There is no such rerun, or you may see nothing of it.');
  const { correlation_id: original, from, left_out: leftOut } = after.rerun_of;
  /** @type {[Cascade, Run[], Run[], { items: Artifact[] }]} */
  const [before, originals, reruns, artifacts] = await Promise.all([
    get(['correlations', original, 'status']), runsOf(original), runsOf(id),
    get('artifacts', { correlation_id: id, limit: MAX_RUNS, preview: true, skip_total: true }),
  ]);
  const copies = new Map(artifacts.items.flatMap((it) => (it.reused_from ? [[it.id, it.reused_from]] : [])));
  const pairs = pairRuns(originals, reruns, copies);
  /** @param {import('./pair-runs.js').RunPair} pair */
  const isAskedFor = (pair) => Number(pair.before?.id === param('original'));
  pairs.sort((a, b) => isAskedFor(b) - isAskedFor(a));
  const isCut = Math.max(originals.length, reruns.length, artifacts.items.length) >= MAX_RUNS;
  /** @type {(label: string, id: string, cascade: Cascade) => HTMLElement} */
  const summary = (label, id, cascade) =>
    h('div.result', h('div.head', h('b', label), stateBadge(cascade), idLink('cascade', id)),
      facts(usageFacts(cascade.usage)));

  return () => {
    const shown = (Number(param('skip')) || 0) + PAIRS_AT_ONCE;
    return [
      h('p.muted', `Run again from ${from.join(', ') || 'its beginning'}, with `,
        `${count(reruns.filter((it) => it.reused_from).length, 'run')} reused.`),
      isCut && h('p.banner', `Only ${MAX_RUNS} runs and artifacts of each cascade are compared.`),
      (leftOut.length > 0 || after.waiting.some((it) => it.for_person)) && after.has_pending_work &&
        inboxLink('It may wait for you in the inbox', id),
      h('div.sides', summary('Before', original, before), summary('After', id, after)),
      pairs.slice(0, shown).map(({ before: old, after: fresh }) => {
        const { id: key, agent } = /** @type {Run} */ (old ?? fresh);
        return h('section', { 'data-key': key, 'aria-label': agent }, h('h3', agentLink(agent)), h('div.sides',
          result(old, 'Before', 'It did not run on these inputs.'),
          result(fresh, 'After', after.has_pending_work ? 'Not yet.' : 'It did not run on these inputs.')));
      }),
      pairs.length > shown && link(`Show more (${count(pairs.length - shown)} left)`, { skip: String(shown) }),
    ];
  };
}
