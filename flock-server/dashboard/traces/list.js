// The traces that pass the filters, a page at a time.

import { get } from '../api.js';
import { h, patch } from '../dom.js';
import { checkFilter, choiceFilter, periodFilter, periodParams, textFilter } from '../filters.js';
import { count, duration, time } from '../format.js';
import { pageLink, rowLink } from '../links.js';
import { param, redirect } from '../live/address.js';
import { flock } from '../live/flock.js';
import { Resource } from '../live/resource.js';
import { fetchProblem } from '../views/marks.js';
import { badge, empty, steadyList } from '../widgets.js';
import { usageWords } from './marks.js';

const PAGE = 50;
const FILTERS = ['id', 'agent', 'period', 'from', 'to', 'slower', 'errors', 'sort', 'offset'];
const DURATIONS = [['', 'Any duration'], ['100', 'Over 100 ms'], ['1000', 'Over 1 s'], ['10000', 'Over 10 s']];
const [rows, pager] = [h('div.artifact-list', { role: 'group', 'aria-label': 'Traces' }), h('div.pager')];

export const shelf = h('div.shelf', rows, pager);

/** @returns {number} */
function offset() {
  return Math.max(0, parseInt(param('offset')) || 0);
}

/** @returns {Promise<TraceItem[]>} With one more than a page, if there is another. */
async function fetchPage() {
  const filters = { agent: param('agent'), min_duration_ms: param('slower'), failed: !!param('errors') };
  // A link from another view has an id, and must not be defeated by filters that were set earlier.
  const wanted = param('id') ? { id: param('id') } : { ...filters, ...periodParams() };
  return (await get('traces', { ...wanted, sort: param('sort'), offset: offset(), limit: PAGE + 1 })).items;
}

export const traces = new Resource(fetchPage, { restMs: 1000, about: () => FILTERS.map(param) });

/** @returns {Child} */
export function listFilters() {
  const anew = { offset: '', trace: '', span: '' };
  const agents = [...flock.agents.map((it) => it.name), ...flock.innerAgents.keys()].map((name) => [name]);
  return [
    textFilter('Any id', 'id', { ...anew, tab: '' }),
    !param('id') && [
      choiceFilter('Agent', 'agent', [['', 'Any agent'], ...agents], anew),
      periodFilter(anew),
      choiceFilter('Duration', 'slower', DURATIONS, anew),
    ],
    choiceFilter('Order', 'sort', [['', 'Newest first'], ['duration', 'Longest first']], anew),
    !param('id') && checkFilter('With errors', 'errors', anew),
  ];
}

/** @param {TraceItem} trace @returns {Child} */
function state({ running, has_failure, error_count, cancelled_runs }) {
  if (running) return badge('running', 'busy pulse');
  if (has_failure) return badge('failed', 'bad');
  if (cancelled_runs) return badge(`${count(cancelled_runs, 'run')} cancelled`, 'idle');
  return error_count > 0 && badge(count(error_count, 'error'), 'warn');
}

/** @param {TraceItem} trace @returns {HTMLElement} */
function row(trace) {
  const { trace_id: id, name, gist, started_at, duration_ms, usage, found_span_id } = trace;
  return rowLink(id, { trace: id, span: found_span_id ?? '' }, id === param('trace'),
    h('span.head', h('b', { title: gist }, gist ?? name), state(trace)),
    h('span.head', h('small.gist', gist ? name : count(trace.span_count, 'span')), h('small', time(started_at))),
    h('small.gist', [duration(duration_ms), ...usageWords(usage)].join(' · ')));
}

/** @returns {void} */
export function drawList() {
  const isEmpty = traces.value?.length === 0;
  if (isEmpty && param('offset')) return redirect({ offset: '' });
  const why = param('id') ? 'has this id' : 'passes these filters';
  patch(rows, fetchProblem(traces),
    steadyList(traces.subject, traces.value?.slice(0, PAGE).map(row) ?? []),
    isEmpty && empty('No traces', `None that you may see ${why}.`));
  /** @param {number} to */
  const turn = (to) => ({ offset: to > 0 ? String(to) : '' });
  patch(pager, pageLink('Previous', offset() > 0 && turn(offset() - PAGE)),
    pageLink('Next', (traces.value?.length ?? 0) > PAGE && turn(offset() + PAGE)));
}
