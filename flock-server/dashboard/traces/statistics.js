// Three pages that sum spans up: by operation, over time, and by who called whom.

import { get } from '../api.js';
import { h, patch } from '../dom.js';
import { count, duration, percent, time } from '../format.js';
import { Graph } from '../graph/canvas.js';
import { Resource } from '../live/resource.js';
import { badge, empty, problem, table, tiles } from '../widgets.js';

const period = h('select');
const bar = h('div.filters', { onchange: () => stats.reload() }, period);
const graph = new Graph('dependencies', 'Across');

/** @type {Resource<TraceStats>} */
const stats = new Resource(() => get('traces/stats', {}), { restMs: 2000 });

/** @returns {Child} Why there is nothing to show. */
function nothing() {
  if (stats.error) return problem(stats.error);
  return stats.value?.spans === 0 && empty('No spans', 'None that you may see started in this period.');
}

/** @param {HTMLElement} content @param {(stats: TraceStats | undefined) => void} draw @returns {View} */
function page(content, draw) {
  const element = h('div.filtered', content);
  return {
    element,
    load: stats.refresh,
    draw() {
      // The pages share one period.
      if (element.firstChild !== bar) element.prepend(bar);
      draw(stats.value);
    },
  };
}

/** @param {(stats: TraceStats) => Child} content @returns {View} */
function sheet(content) {
  const element = h('div.sheet');
  return page(element, (all) => patch(element, nothing() || (all && [
    tiles({
      traces: count(all.traces), spans: count(all.spans), errors: count(all.errors),
      'error rate': percent(all.errors / all.spans),
    }),
    content(all),
  ])));
}

export const statisticsPage = sheet(({ operations }) => {
  const slowest = Math.max(0.001, ...operations.map((it) => it.p95_ms));
  return table(['Operation', 'Agent', 'Count', 'Errors', 'Median', 'p95', 'p99', 'p95 against the slowest'],
    operations.map(({ name, agent, count: total, errors, p50_ms, p95_ms, p99_ms }) => [
      h('b', name), agent, count(total), errors > 0 ? badge(`${count(errors)} · ${percent(errors / total)}`, 'bad') : '0',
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

/** @param {TraceStats | undefined} all @returns {void} */
function drawDependencies(all) {
  const edges = (all?.dependencies ?? []).map(({ from, to, count: total, errors }) => {
    return { from, to, label: `${count(total)}${errors ? `, ${count(errors)} failed` : ''}`, class: errors ? 'bad' : '' };
  });
  const names = [...new Set(edges.flatMap((it) => [it.from, it.to]))];
  const nodes = names.map((id) => ({ id, class: 'type-node', width: 32 + 8 * id.length, height: 36, content: h('b', id) }));
  graph.show(nodes, edges, nothing() || h('p.caption', 'How often each agent fed another, or called a model or a tool'));
}

/** @type {View} */
export const dependenciesPage = { ...page(graph.element, drawDependencies), graph };
