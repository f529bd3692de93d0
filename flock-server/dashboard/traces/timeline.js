// A list of traces, the spans of one along a time axis, and all about one span.

import { get, stringify } from '../api.js';
import { h, patch } from '../dom.js';
import { count, duration, time } from '../format.js';
import { flock } from '../live/flock.js';
import { Resource, changed } from '../live/resource.js';
import { badge, button, dropdown, empty, facts, iconButton, json, options, problem, section } from '../widgets.js';

const PAGE = 50;
/** @type {Record<string, string>} */
const TONES = { run: 'busy', model: 'good', tool: 'warn' };
const correlation = h('input', { type: 'search', placeholder: 'Correlation id', 'aria-label': 'Correlation id' });
const [agent, period, failed] = [dropdown('Agent', []), h('select'), h('input', { type: 'checkbox' })];
const slowness = dropdown('Duration', [['', 'Any duration'], ['100', 'Over 100 ms'], ['1000', 'Over 1 s'],
  ['10000', 'Over 10 s']]);
const [list, pager, waterfall] = [h('div.artifact-list'), h('div.pager'), h('div.waterfall')];
const detail = h('aside.inspector', { 'aria-label': 'Span' });
const chosen = { offset: 0, trace: '', span: '' };

/** @type {Resource<Trace[]>} With one more than is shown, if there is another page. */
const traces = new Resource(async () => {
  const { items } = await get('traces', {
    correlation_id: correlation.value.trim(), agent: agent.value, failed: failed.checked,
    min_duration_ms: slowness.value, limit: PAGE + 1, offset: chosen.offset,
  });
  return items;
}, { restMs: 1000 });

/** @type {Resource<{ spans: Span[], truncated: boolean } | undefined>} */
const trace = new Resource(async () => (chosen.trace ? get(['traces', chosen.trace]) : undefined), { restMs: 1000 });

/** @param {number} offset @returns {void} */
function turnTo(offset) {
  Object.assign(chosen, { offset, trace: '', span: '' });
  traces.reload();
  trace.reload();
}

/** @param {string} id Of a cascade. @returns {void} */
export function narrowTo(id) {
  correlation.value = id;
  agent.value = period.value = slowness.value = '';
  failed.checked = false;
  turnTo(0);
}

/** @param {string} id @returns {void} */
function openTrace(id) {
  Object.assign(chosen, { trace: id, span: '' });
  trace.reload();
}

/** @param {string} id @returns {void} */
function openSpan(id) {
  chosen.span = id;
  changed();
}

/** @param {Span[]} spans @returns {{ span: Span, depth: number }[]} Each below its parent. */
function nested(spans) {
  const ids = new Set(spans.map((it) => it.span_id));
  const children = Map.groupBy(spans.toReversed(), (it) => (ids.has(it.parent_id ?? '') ? it.parent_id : null));
  const stack = (children.get(null) ?? []).map((span) => ({ span, depth: 0 }));
  const rows = [];
  for (let row; (row = stack.pop()); ) {
    rows.push(row);
    for (const span of children.get(row.span.span_id) ?? []) stack.push({ span, depth: row.depth + 1 });
  }
  return rows;
}

/** @returns {void} */
function drawList() {
  const items = traces.value?.slice(0, PAGE) ?? [];
  const rows = items.map(({ trace_id: id, name, error_count, span_count, started_at, duration_ms }) =>
    h('button.row', { 'data-key': id, class: id === chosen.trace && 'selected', onclick: () => openTrace(id) },
      h('span.head', h('b', name), error_count > 0 && badge(count(error_count, 'error'), 'bad'),
        h('span.muted', time(started_at))),
      h('small', `${count(span_count, 'span')} · ${duration(duration_ms)}`)));
  patch(list, !!traces.error && problem(traces.error), rows,
    traces.value?.length === 0 && empty('No traces', 'None that you may see passes these filters.'));
  const newer = button('Newer', () => turnTo(chosen.offset - PAGE));
  const older = button('Older', () => turnTo(chosen.offset + PAGE));
  [newer.disabled, older.disabled] = [!chosen.offset, (traces.value?.length ?? 0) <= PAGE];
  patch(pager, newer, older);
}

/** @param {Span[]} spans @returns {void} */
function drawWaterfall(spans) {
  const whole = Math.max(0.001, ...spans.map((it) => it.offset_ms + it.duration_ms));
  const rows = nested(spans).map(({ span: { span_id: id, name, kind, error, offset_ms, duration_ms }, depth }) => {
    const vars = { depth, start: offset_ms / whole, share: duration_ms / whole };
    return h('button.row.span', { 'data-key': id, class: id === chosen.span && 'selected', vars, onclick: () => openSpan(id) },
      h('span.gist', { title: name }, name), h('span.bar', { class: error ? 'bad' : TONES[kind] }),
      h('small', duration(duration_ms)));
  });
  patch(waterfall, !!trace.error && problem(trace.error),
    trace.value?.truncated && h('p.banner', 'This trace is too large to show whole.'),
    spans.length > 0 && h('div.ruler', h('span', 'Span'), h('span.line', h('span', '0'), h('span', duration(whole)))),
    rows);
}

/** @param {Span} span @returns {Child} */
function spanPanel({ name, kind, started_at, duration_ms, error, attributes, input, output }) {
  const pairs = Object.entries(attributes).map(([key, it]) => [key, typeof it === 'string' ? it : stringify(it)]);
  return [
    h('header', h('div', h('small', kind), h('h2', name)), iconButton('close', 'Close', () => openSpan(''))),
    facts({ Started: time(started_at), Took: duration(duration_ms), Trace: h('code', chosen.trace) }),
    section('Error', error && problem(error)),
    section('Attributes', facts(Object.fromEntries(pairs))),
    section('Input', input !== null && json(input)),
    section('Output', output !== null && json(output)),
  ];
}

/** @type {View} */
export const timelinePage = {
  element: h('div.filtered',
    h('div.filters', { onchange: () => turnTo(0) }, correlation, agent, period, slowness,
      h('label.check', failed, 'With errors')),
    h('div.timeline', h('div.shelf', list, pager), waterfall, detail)),
  load() {
    traces.refresh();
    trace.refresh();
  },
  draw() {
    if (!chosen.trace && traces.value?.length) openTrace(traces.value[0].trace_id);
    patch(agent, options([['', 'Any agent'], ...flock.agents.map((it) => [it.name])]));
    const spans = trace.value?.spans ?? [];
    const span = spans.find((it) => it.span_id === chosen.span);
    drawList();
    drawWaterfall(spans);
    detail.hidden = !span;
    patch(detail, span && spanPanel(span));
  },
};
