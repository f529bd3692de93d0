// The trace viewer, which has a page for each way to look at spans.

import { get, isRefusal } from '../api.js';
import { h, patch } from '../dom.js';
import { addressWith, param } from '../live/address.js';
import { flock } from '../live/flock.js';
import { Resource } from '../live/resource.js';
import { empty, problem } from '../widgets.js';
import { consolePage } from './console.js';
import { guidePage, howToRecord } from './guide.js';
import { settingsPage } from './settings.js';
import { dependenciesPage, ratesPage, statisticsPage } from './statistics.js';
import { timelinePage } from './timeline.js';

/** @type {[tab: string, title: string, page: View][]} */
const PAGES = [
  ['', 'Timeline', timelinePage],
  ['statistics', 'Statistics', statisticsPage],
  ['rates', 'Rate, errors, duration', ratesPage],
  ['dependencies', 'Dependencies', dependenciesPage],
  ['sql', 'SQL', consolePage],
  ['settings', 'Settings', settingsPage],
  ['guide', 'Guide', guidePage],
];
const [tabs, holder, obstacle] = [h('nav.tabs', { 'aria-label': 'Trace pages' }), h('div.trace-page'), h('div')];

/** @type {Resource<boolean>} Without the `otel` feature there is no such route. */
const isRecording = new Resource(() => get('traces', { limit: 1 }).then((it) => it.enabled, (error) => {
  if (isRefusal(error, 404)) return false;
  throw error;
}));
/** @type {Agent[] | undefined} They are read anew with each connection, and so tell of a restart. */
let agentsWhenAsked;

/** An id leads to the timeline, whichever page was open before. @returns {View} */
function currentPage() {
  return (!param('id') && PAGES.find(([tab]) => tab === param('tab'))?.[2]) || timelinePage;
}

/** @param {View} page @returns {Child} Why it cannot be shown. */
function hindrance(page) {
  if (page === guidePage) return null;
  if (isRecording.value === undefined) return isRecording.error ? problem(isRecording.error) : empty('Loading…');
  if (!isRecording.value) return empty('This flock records no traces', howToRecord());
  const isForOperator = page === consolePage || page === settingsPage;
  return isForOperator && !flock.me?.is_operator &&
    empty('This is for the operator', 'It reaches every span. Sign in with the token that the server printed.');
}

/** @returns {void} */
function loadPage() {
  if (!hindrance(currentPage())) currentPage().load?.();
}

/** @type {View} */
export const traceView = {
  element: h('div.traces', tabs, holder),
  get graph() {
    return currentPage().graph;
  },
  load() {
    loadPage();
    if (agentsWhenAsked === flock.agents && !isRecording.error) return;
    agentsWhenAsked = flock.agents;
    isRecording.reload().then(loadPage);
  },
  draw() {
    const page = currentPage();
    const why = hindrance(page);
    patch(tabs, PAGES.map(([tab, title, it]) =>
      h('a', { href: addressWith(tab ? { tab, id: '' } : { tab }), 'aria-current': it === page && 'page' }, title)));
    patch(obstacle, why);
    const shown = why ? obstacle : page.element;
    if (holder.firstChild !== shown) holder.replaceChildren(shown);
    if (!why) page.draw();
  },
  step: (by) => currentPage().step?.(by),
  leave: () => currentPage().leave?.(),
};
