// All about one span. Its payloads are fetched when it is opened, and again only while they grow.

import { get } from '../api.js';
import { h, kept, patch } from '../dom.js';
import { cost, count, duration, shortId, time } from '../format.js';
import { agentLink, idLink, link, typeLink } from '../links.js';
import { go, param } from '../live/address.js';
import { Resource } from '../live/resource.js';
import { formatted } from '../values/formatted.js';
import { viewerOf } from '../values/payload.js';
import { valueViewer } from '../values/viewer.js';
import { facts, iconButton, problem, section } from '../widgets.js';
import { conversation, folded, isConversation } from './conversation.js';
import { kindWord, spanBadges, targetOf, toneOf, usageOf } from './marks.js';
import { trace } from './waterfall.js';

export const spanPanel = h('aside.inspector', { 'aria-label': 'Span' });

/** @returns {Span | undefined} */
export function openSpan() {
  return trace.value?.spans.find((it) => it.span_id === param('span'));
}

/** @type {Resource<(SpanPayloads & { isFinal: boolean }) | undefined>} */
const payloads = new Resource(async () => {
  const span = openSpan();
  return span && { ...(await get(['traces', 'spans', span.span_id])), isFinal: !span.running };
}, { restMs: 1000, about: () => openSpan()?.span_id ?? '' });

/** @returns {void} */
export function loadPayloads() {
  const span = openSpan();
  const mayHaveGrown = !payloads.value?.isFinal && (span?.kind === 'model' || !span?.running);
  if (span && (payloads.error || (payloads.value && mayHaveGrown))) payloads.refresh();
}

/** @param {Span} span @returns {Record<string, Child>} */
function usageFacts(span) {
  const usage = usageOf(span);
  if (!usage) return {};
  const { calls, uncounted_calls: uncounted, input_tokens: read, output_tokens: written } = usage;
  return {
    'Model calls': span.kind === 'run' && count(calls) + (uncounted ? ` (${count(uncounted)} not counted)` : ''),
    Tokens: read !== null && `${count(read)} in, ${count(written ?? 0)} out`,
    Cost: usage.cost !== null && cost(usage.cost),
  };
}

/** @param {Span} span @returns {Record<string, Child>} */
function idFacts({ span_id, parent_id, kind, attributes }) {
  const isInRun = ['attempt', 'model', 'tool'].includes(kind);
  const ofRun = isInRun ? trace.value?.spans.find((it) => it.span_id === parent_id)?.attributes : attributes;
  /** @type {(kind: Selected['kind'], id: string | undefined) => Child} */
  const named = (kind, id) => id && idLink(kind, id);
  /** @param {string} id */
  const own = (id) => h('span.id', { title: id }, link(shortId(id), { id, offset: '' }));
  return {
    Run: named('run', ofRun?.['flock.run.id']), Artifact: named('artifact', attributes['flock.artifact.id']),
    Call: named('cascade', attributes['flock.call.id']), Span: own(span_id), Trace: own(param('trace')),
  };
}

/** @param {Span} span @param {string} title @param {any} value @returns {Child} */
function payloadSection({ span_id, kind, attributes }, title, value) {
  const isInner = !!attributes['flock.call.id'];
  // A note stands in the place of what was left out.
  /** @param {Partial<Artifact> | string} it */
  const artifact = (it) => (typeof it === 'string' || !it.id || !it.type ? formatted(it) : [
    h('div.line', typeLink(it.type, isInner), idLink('artifact', it.id)),
    viewerOf({ payload: it.payload, type: it.type, inner: isInner }),
  ]);
  const hasArtifacts = ['publish', 'run'].includes(kind) && Array.isArray(value);
  if (value === null || (hasArtifacts && !value.length)) return null;
  const make = () => (hasArtifacts ? value.map(artifact) : valueViewer(value, { title }));
  return section(title, kept(`${span_id} ${title}`, make));
}

/** @param {Span} span @returns {Child} */
function content(span) {
  if (!payloads.value) return payloads.error ? problem(payloads.error) : h('p.muted', 'Loading…');
  const { isFinal, ...all } = payloads.value;
  if (all.input === null && all.output === null) {
    const hasContent = !['attempt', 'custom'].includes(span.kind);
    return hasContent && h('p.muted', 'Its content was not recorded, or you may not see it.');
  }
  if (span.kind !== 'model' || !isConversation(all.input) || !isConversation(all.output ?? [])) {
    return [payloadSection(span, 'Input', all.input), payloadSection(span, 'Output', all.output)];
  }
  const recorded = () => folded('As it was recorded', () => valueViewer(all, { title: span.name }));
  return [conversation({ ...span, running: !isFinal }, all), isFinal && kept(`${span.span_id} recorded`, recorded)];
}

/** @returns {void} */
export function drawSpan() {
  const span = openSpan();
  if (payloads.subject !== JSON.stringify(span?.span_id ?? '')) {
    payloads.refresh();
    spanPanel.scrollTop = 0;
  }
  spanPanel.hidden = !span;
  if (!span) return patch(spanPanel);
  const { span_id, kind, agent, started_at, duration_ms, running, error, attributes } = span;
  patch(spanPanel,
    h('header', h('div', h('small', kindWord(kind)), h('h2', targetOf(span), ' ', spanBadges(span))),
      iconButton('close', 'Close', () => go({ span: '' }))),
    error !== null && h('p.verdict', { class: toneOf(span) }, error),
    facts({
      Agent: agent && agentLink(agent), Started: time(started_at), [running ? 'So far' : 'Took']: duration(duration_ms),
      ...usageFacts(span), ...idFacts(span),
    }),
    content(span),
    kept(`${span_id} attributes ${running}`, () => folded('Attributes', () => formatted(attributes))));
}
