// A model call as a conversation: what the model was sent, and what it has answered.

import { parse } from '../api.js';
import { h, kept } from '../dom.js';
import { count, size } from '../format.js';
import { formatted } from '../values/formatted.js';
import { valueViewer } from '../values/viewer.js';
import { button, json, lazyDetails } from '../widgets.js';

/** Of a long text that was sent, this much of each end shows at first. */
const END_CHARACTERS = 600;
const FINISHES = new Map([['length', 'It was cut off at the token limit.'], ['content_filter', 'It was refused.'],
  ['error', 'It broke off here.'], ['none', 'It was given up here.']]);

/** @param {string} text @returns {HTMLElement} */
function longText(text) {
  const hidden = text.length - 2 * END_CHARACTERS;
  if (hidden < END_CHARACTERS) return h('p.said', text);
  const more = button(`Show ${count(hidden)} more characters`, () => element.replaceChildren(text), 'link');
  const element = h('p.said', text.slice(0, END_CHARACTERS), '…', more, '…', text.slice(-END_CHARACTERS));
  return element;
}

/** @param {string} text @returns {object | undefined} */
function jsonIn(text) {
  try {
    return /^\s*[{[]/.test(text) ? parse(text) : undefined;
  } catch {
    return undefined;
  }
}

/** @param {string} summary @param {() => Child} make @returns {HTMLElement} It is made when it is first opened. */
export function folded(summary, make) {
  return lazyDetails('', summary, () => h('div', make()));
}

/** @param {MessagePart} call @param {MessagePart} [result] @returns {HTMLElement} */
function toolCall({ name, arguments: given }, result) {
  return h('div.tool-call', h('span', h('small', 'calls '), h('b', name)), formatted(given ?? null),
    result && [h('small', 'which gives'), longText(result.response ?? '')]);
}

/** @param {MessagePart} part @param {(text: string) => Child} showText @returns {Child} */
function showPart(part, showText) {
  const { type, content, response } = part;
  if (type === 'tool_call') return toolCall(part);
  if (type === 'attachment') return h('span.badge', `${part.mime_type}, ${size(part.bytes ?? 0)}`);
  if (type === 'reasoning' || type === 'refusal') return h('div.aside', h('small', type), h('p.said', content));
  const text = content ?? response;
  return typeof text === 'string' ? showText(text) : json(part);
}

/** @param {string} role @param {Child} content @returns {HTMLElement} */
function turn(role, content) {
  return h('article.turn', { 'data-role': role, 'aria-label': role }, role !== 'gap' && h('h3', role), content);
}

/** Each result stands with its call. @param {ModelMessage[]} messages @returns {Child} */
function earlierTurns(messages) {
  const shown = new Set();
  return messages.map(({ role, parts }, at) => {
    const results = messages[at + 1]?.role === 'tool' ? messages[at + 1].parts : [];
    const content = parts.filter((part) => !shown.has(part)).map((part) => {
      if (part.type !== 'tool_call') return showPart(part, longText);
      const result = results.find((it) => it.id === part.id && !shown.has(it));
      shown.add(result);
      return toolCall(part, result);
    });
    return content.length > 0 && turn(role, content);
  });
}

/** @param {Record<string, any>} request @returns {Child} */
function offers({ tools, schema, questions, parameters }) {
  /** @param {Record<string, any>} it */
  const tool = (it) => h('div.tool-call', h('b', it.name), h('p.said', it.description), json(it.parameters ?? it));
  return h('div.offers',
    tools?.length > 0 && folded(count(tools.length, 'tool'), () => tools.map(tool)),
    schema && folded('Schema', () => json(schema)),
    questions && folded('Questions', () => formatted(questions)),
    Object.keys(parameters ?? {}).length > 0 && folded('Parameters', () => formatted(parameters)));
}

/** @param {Span} span @param {ModelMessage | undefined} message @returns {HTMLElement} */
function reply({ span_id, running }, message) {
  /** @param {string} text */
  const showText = (text) => {
    const value = !running && jsonIn(text);
    return value ? kept(`${span_id} reply`, () => valueViewer(value, { title: 'Reply' })) : h('p.said', text);
  };
  const finish = FINISHES.get(message?.finish_reason ?? 'none');
  const word = message?.provider_finish_reason;
  return turn('reply', [
    message?.parts.map((part) => showPart(part, showText)),
    h('small', running ? 'Under way…' : [message ? finish : 'Nothing came back.', word && ` Finish reason: ${word}`]),
  ]);
}

/** @param {unknown} value @returns {value is ModelMessage[]} Older files have a long one as a piece of text. */
export function isConversation(value) {
  return Array.isArray(value) && value.every((it) => Array.isArray(it?.parts));
}

/** @param {Span} span @param {SpanPayloads} payloads @returns {HTMLElement} */
export function conversation(span, { input, request, output }) {
  return h('div.conversation',
    kept(span.span_id, () => [request && offers(request), earlierTurns(input)]), reply(span, output?.[0]));
}
