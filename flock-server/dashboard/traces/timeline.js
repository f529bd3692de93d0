// The list of traces, the spans of one, and one of those, side by side as far as there is room.

import { h, patch } from '../dom.js';
import { stepThroughRows } from '../links.js';
import { go, param, redirect } from '../live/address.js';
import { changed } from '../live/resource.js';
import { drawList, listFilters, shelf, traces } from './list.js';
import { drawSpan, loadPayloads, openSpan, spanPanel } from './span.js';
import { drawWaterfall, trace, waterfall } from './waterfall.js';

/** As in the style sheet. */
const hasOnePane = matchMedia('(width < 800px)');
const [filters, panes] = [h('div.filters'), h('div.timeline', shelf, waterfall, spanPanel)];

/** @returns {void} */
function openFirst() {
  const [first, second] = traces.value ?? [];
  if (param('trace') || !first) return;
  // A single pane stays on the list, unless an id has left no choice.
  if (hasOnePane.matches && !(param('id') && (first.found_span_id || !second))) return;
  redirect({ trace: first.trace_id, span: first.found_span_id ?? '' });
}

/** @type {View} */
export const timelinePage = {
  element: h('div.filtered', filters, panes),
  load() {
    traces.refresh();
    trace.refresh();
    loadPayloads();
  },
  draw() {
    openFirst();
    panes.dataset.shows = openSpan() ? 'span' : param('trace') ? 'trace' : 'list';
    patch(filters, listFilters());
    drawList();
    drawWaterfall();
    drawSpan();
  },
  step(by) {
    const isInTrace = param('span') || !shelf.checkVisibility();
    stepThroughRows(isInTrace ? waterfall : shelf, by);
  },
  leave() {
    go(param('span') || !hasOnePane.matches ? { span: '' } : { id: '', trace: '' });
  },
};

hasOnePane.addEventListener('change', changed);
// No event tells of a span that begins or grows within a run.
setInterval(() => {
  if (!panes.isConnected || document.hidden) return;
  if (traces.value?.some((it) => it.running)) traces.refresh();
  if (trace.value?.spans.some((it) => it.running)) trace.refresh();
  loadPayloads();
}, 1000);
