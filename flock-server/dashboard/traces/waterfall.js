// The spans of one trace along a time axis.

import { get, isRefusal } from '../api.js';
import { h, patch } from '../dom.js';
import { count, duration, time } from '../format.js';
import { idLink, link, rowLink } from '../links.js';
import { param } from '../live/address.js';
import { Resource } from '../live/resource.js';
import { fetchProblem } from '../views/marks.js';
import { empty, steadyList } from '../widgets.js';
import { kindWord, spanBadges, targetOf, toneOf, usageOf, usageWords } from './marks.js';

export const waterfall = h('div.waterfall', { role: 'group', 'aria-label': 'Spans' });

/** @returns {Promise<Trace | undefined>} */
async function fetchTrace() {
  return param('trace') ? get(['traces', param('trace')], { outline: true }) : undefined;
}

export const trace = new Resource(fetchTrace, { restMs: 1000, about: () => param('trace') });

/** @param {Span[]} spans @returns {{ span: Span, depth: number }[]} Each below its parent, or its failed attempt. */
function nested(spans) {
  const ids = new Set(spans.map((it) => it.span_id));
  /** @param {Span} span */
  const attemptOf = (span) => `${span.parent_id} ${span.attributes['flock.run.attempt']}`;
  const attempts = new Map(spans.filter((it) => it.kind === 'attempt').map((it) => [attemptOf(it), it.span_id]));
  const children = Map.groupBy(spans.toReversed(), (it) => {
    if (!ids.has(it.parent_id ?? '')) return null;
    return (it.kind !== 'attempt' && attempts.get(attemptOf(it))) || it.parent_id;
  });
  const stack = (children.get(null) ?? []).map((span) => ({ span, depth: 0 }));
  const rows = [];
  for (let row; (row = stack.pop()); ) {
    rows.push(row);
    for (const span of children.get(row.span.span_id) ?? []) stack.push({ span, depth: row.depth + 1 });
  }
  return rows;
}

/** @param {Span} span @param {number} depth @param {number} wholeMs @returns {HTMLElement} */
function row(span, depth, wholeMs) {
  const { span_id: id, kind, offset_ms, duration_ms } = span;
  const vars = { start: offset_ms / wholeMs, share: duration_ms / wholeMs };
  return rowLink(id, { span: id }, id === param('span'),
    h('span.span-name', { vars: { depth } },
      h('small', kindWord(kind)), ' ', h('b', targetOf(span)), ' ', spanBadges(span)),
    h('span.track', h('span.bar', { class: toneOf(span) || `of-${kind}`, vars })),
    h('small.figures', [duration(duration_ms), ...usageWords(usageOf(span))].join(' · ')));
}

/** @param {Trace} whole @returns {Child} */
function content({ spans, usage, truncated }) {
  const wholeMs = Math.max(0.001, ...spans.map((it) => it.offset_ms + it.duration_ms));
  const gist = spans.find((it) => it.gist && it.kind !== 'tool')?.gist;
  const cascade = spans.find((it) => it.correlation_id)?.correlation_id;
  const figures = [time(spans[0].started_at), duration(wholeMs), count(spans.length, 'span'), ...usageWords(usage)];
  return [
    h('header', h('h2.excerpt', gist ?? spans[0].name),
      h('small', figures.join(' · '), cascade && [' · cascade ', idLink('cascade', cascade)])),
    truncated && h('p.banner', 'This trace has more spans than these.'),
    steadyList(trace.subject, nested(spans).map(({ span, depth }) => row(span, depth, wholeMs))),
  ];
}

/** @returns {void} */
export function drawWaterfall() {
  const isGone = isRefusal(trace.error, 404);
  patch(waterfall, link('All traces', { id: '', trace: '', span: '' }, 'back'),
    isGone ? empty('No such trace', 'It is older than what the trace file keeps, or you may not see it.')
      : [fetchProblem(trace), trace.value && content(trace.value)]);
}
