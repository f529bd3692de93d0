// Three pages that sum spans up: by operation, over time, and by who called whom.

import { get } from '../api.js';
import { h, patch } from '../dom.js';
import { periodFilter, periodParams } from '../filters.js';
import { count, duration, percent, time } from '../format.js';
import { Graph } from '../graph/canvas.js';
import { param } from '../live/address.js';
import { Resource } from '../live/resource.js';
import { badge, empty, problem, tiles } from '../widgets.js';
import { kindWord, toneOfAll } from './marks.js';
import { stackingTable } from './table.js';

const graph = new Graph('dependencies', 'Across');

/** @type {Resource<TraceStats>} */
const stats = new Resource(() => get('traces/stats', periodParams()),
  { restMs: 2000, about: () => ['period', 'from', 'to'].map(param) });

/** @returns {Child} Why there is nothing to show. */
function nothing() {
  if (stats.error) return problem(stats.error);
  return stats.value?.spans === 0 && empty('No spans', 'None that you may see started in this period.');
}

/** @param {HTMLElement} content @param {(stats: TraceStats | undefined) => void} draw @returns {View} */
function page(content, draw) {
  const bar = h('div.filters');
  return {
    element: h('div.filtered', bar, content),
    load: () => stats.refresh(),
    draw() {
      patch(bar, periodFilter({ offset: '' }));
      draw(stats.value);
    },
  };
}

/** @param {number} value @param {string} noun @returns {Record<string, string>} */
function tile(value, noun) {
  return { [value === 1 ? noun : `${noun}s`]: count(value) };
}

/** @param {(stats: TraceStats) => Child} content @returns {View} */
function sheet(content) {
  const element = h('div.sheet');
  return page(element, (all) => patch(element, nothing() || (all && [
    tiles({
      ...tile(all.traces, 'trace'), ...tile(all.spans, 'span'), ...tile(all.errors, 'error'),
      'error rate': percent(all.errors / all.spans),
    }),
    content(all),
  ])));
}

export const statisticsPage = sheet(({ operations }) => {
  const slowest = Math.max(0.001, ...operations.map((it) => it.p95_ms));
  return stackingTable(['Operation', 'Agent', 'Count', 'Errors', 'Median', 'p95', 'p99', 'p95 against the slowest'],
    operations.map(({ name, agent, count: total, errors, failures, p50_ms, p95_ms, p99_ms }) => [
      h('b', name), agent, count(total),
      errors > 0 ? badge(`${count(errors)} · ${percent(errors / total)}`, toneOfAll({ errors, failures })) : '0',
      ...[p50_ms, p95_ms, p99_ms].map(duration), h('span.meter.busy', { vars: { share: p95_ms / slowest } }),
    ]));
});

/**
 * @param {Bucket[]} series
 * @param {string} title
 * @param {string} tone
 * @param {(bucket: Bucket) => number} measure
 * @param {(value: number) => string} format
 * @returns {HTMLElement}
 */
function chart(series, title, tone, measure, format) {
  const peak = Math.max(...series.map(measure));
  return h('div.chart', { class: tone }, h('div.line', h('h3', title), h('small', `peak ${format(peak)}`)),
    h('div.columns', { role: 'img', 'aria-label': title }, series.map((it) =>
      h('span', { title: `${time(it.at)}: ${format(measure(it))}`, vars: { share: measure(it) / (peak || 1) } }))),
    h('div.line', h('small', time(series[0].at)), h('small', time(series[series.length - 1].at))));
}

export const ratesPage = sheet(({ series, bucket_seconds }) => h('div.charts',
  chart(series, 'Spans a second', 'busy', (it) => it.count / bucket_seconds, count),
  chart(series, 'Share that failed', 'bad', (it) => it.errors / (it.count || 1), percent),
  chart(series, 'Duration, p95', 'good', (it) => it.p95_ms, duration)));

/** @param {string} id A kind and a name, since an agent and a tool may have the same name. @returns {GraphNode} */
function node(id) {
  const [kind, name] = id.split(/ (.*)/s);
  const content = [h('b', name), h('small', kindWord(kind))];
  return { id, class: 'type-node', width: 48 + 8 * id.length, height: 36, content };
}

/** @param {TraceStats | undefined} all @returns {void} */
function drawDependencies(all) {
  const edges = (all?.dependencies ?? []).map(({ from, from_kind, to, to_kind, count: total, errors, failures }) => ({
    from: `${from_kind} ${from}`, to: `${to_kind} ${to}`, class: toneOfAll({ errors, failures }),
    label: [
      count(total), failures && `${count(failures)} failed`, errors > failures && count(errors - failures, 'error'),
    ].filter(Boolean).join(', '),
  }));
  const nodes = [...new Set(edges.flatMap((it) => [it.from, it.to]))].map(node);
  graph.show(nodes, edges, nothing()
    || h('p.caption', 'How often each agent fed another, or called a model or a tool'));
}

/** @type {View} */
export const dependenciesPage = { ...page(graph.element, drawDependencies), graph };
