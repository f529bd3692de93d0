// The trace viewer, which has a page for each way to look at spans.

import { Refusal, get } from '../api.js';
import { h, patch } from '../dom.js';
import { flock } from '../live/flock.js';
import { Resource, changed } from '../live/resource.js';
import { empty, problem } from '../widgets.js';
import { guidePage, howToRecord } from './guide.js';
import { consolePage, settingsPage } from './operator.js';
import { dependenciesPage, ratesPage, statisticsPage } from './statistics.js';
import { timelinePage } from './timeline.js';

/** @type {Record<string, View>} */
const PAGES = {
  Timeline: timelinePage,
  Statistics: statisticsPage,
  'Rate, errors, duration': ratesPage,
  Dependencies: dependenciesPage,
  SQL: consolePage,
  Settings: settingsPage,
  Guide: guidePage,
};
const [tabs, holder, obstacle] = [h('nav.tabs'), h('div.trace-page'), h('div')];
let current = 'Timeline';

/** @type {Resource<boolean>} Without the `otel` feature there is no such route. */
const isRecording = new Resource(() => get('traces', { limit: 1 }).then((it) => it.enabled, (error) => {
  if (error instanceof Refusal && error.status === 404) return false;
  throw error;
}));

/** @param {string} name @returns {void} */
function open(name) {
  current = name;
  traceView.load?.();
  changed();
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

/** @type {View} */
export const traceView = {
  element: h('div.traces', tabs, holder),
  get graph() {
    return PAGES[current].graph;
  },
  async load() {
    if (!isRecording.value) await isRecording.reload();
    if (!hindrance(PAGES[current])) PAGES[current].load?.();
  },
  draw() {
    const [page, why] = [PAGES[current], hindrance(PAGES[current])];
    patch(tabs, Object.keys(PAGES).map((name) =>
      h('button', { 'aria-current': name === current && 'page', onclick: () => open(name) }, name)));
    patch(obstacle, why);
    const shown = why ? obstacle : page.element;
    if (holder.firstChild !== shown) holder.replaceChildren(shown);
    if (!why) page.draw();
  },
};
