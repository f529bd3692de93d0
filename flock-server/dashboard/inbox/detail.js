// One item of the inbox: what is being decided, beside its form or beside how it was settled.

import { get, isRefusal } from '../api.js';
import { h, kept } from '../dom.js';
import { time } from '../format.js';
import { agentLink, idLink, link, typeLink } from '../links.js';
import { param } from '../live/address.js';
import { flock } from '../live/flock.js';
import { Resource } from '../live/resource.js';
import { payloadOf } from '../values/payload.js';
import { fetchProblem, probabilities } from '../views/marks.js';
import { facts, section } from '../widgets.js';
import { answerForm } from './answer.js';
import { background } from './background.js';
import { SOURCES, askersOf, kindOf } from './items.js';

/**
 * @typedef {import('./items.js').Item} Item
 * @typedef {import('./items.js').Source} Source
 * @typedef {{ id: string, item?: Item, subject?: Artifact, answer?: Artifact }} Detail Without an `item` it is closed.
 */

/** @type {Map<string, HTMLElement>} By item, so that what was typed outlasts a look at another. */
const forms = new Map();
/** @type {Set<string>} */
const answeredHere = new Set();

/** @param {string | undefined} id @returns {Promise<Artifact | undefined>} Nothing if it is gone, or hidden. */
async function previewOf(id) {
  return id ? (await get('artifacts', { id, preview: true, skip_total: true })).items[0] : undefined;
}

/** @param {Source} source @param {string} id @returns {Promise<Detail>} */
async function fetchClosed(source, id) {
  const own = await previewOf(id);
  if (source === 'input') return { id, answer: own, subject: await previewOf(own?.parents[0]) };
  if (!own) return { id };
  const params = { correlation_id: own.correlation_id, tag: 'flock:answer', from: own.created_at, limit: 500 };
  /** @type {{ items: Artifact[] }} */
  const { items } = await get('artifacts', { ...params, newest_first: true, preview: true, skip_total: true });
  const subject = own.payload?.probabilities ? await previewOf(own.parents[0]) : own;
  return { id, subject, answer: items.find((it) => it.parents[0] === id) };
}

/** @type {Resource<Detail | undefined>} */
export const detail = new Resource(async () => {
  const [prefix, id] = param('item').split(/:(.*)/s);
  const source = prefix === 'input' ? 'input' : 'question';
  if (!id) return undefined;
  try {
    return { id, item: { ...(await get([SOURCES[source], id], { preview: true })), source } };
  } catch (error) {
    if (isRefusal(error, 404, 409)) return fetchClosed(source, id);
    throw error;
  }
}, { about: () => param('item') });

/** @param {Artifact} artifact @returns {HTMLElement} */
function shown({ id, type, inner, produced_by: producer }) {
  return h('div.sheet-card', { 'data-key': id },
    h('div.head', typeLink(type, !!inner), h('small', `by ${producer}`), idLink('artifact', id)), payloadOf(id));
}

/** @param {Item} item @returns {Child} */
function openSide(item) {
  const { id, decision, may_answer: mayAnswer = true, answerers = [] } = item;
  /** @param {boolean} isOwn */
  const onSent = (isOwn) => {
    if (isOwn) answeredHere.add(id);
    detail.reload();
  };
  const make = () => forms.get(id) ?? forms.set(id, answerForm(item, onSent)).get(id);
  return [
    h('h2', kindOf(item)),
    facts({
      [item.agents ? 'For' : 'Asked by']: h('span.port', askersOf(item).map(agentLink)),
      Cascade: idLink('cascade', item.correlation_id),
      Since: time(item.asked_at),
      Deadline: item.deadline && time(item.deadline),
    }),
    // The options of a checklist are not its items, so the form does not show those.
    decision && flock.types.get(decision.type)?.decision === 'checklist' && probabilities(decision.payload),
    mayAnswer ? kept(id, make) : h('p.banner', `Only ${answerers.join(' or ')} may answer this.`),
  ];
}

/** @param {Detail} closed @param {Place | undefined} next @returns {Child} */
function closedSide({ id, answer }, next) {
  forms.delete(id);
  const who = answeredHere.has(id) ? 'You have answered this'
    : answer ? `Settled already, by ${answer.answered_by ?? 'an anonymous caller'}` : 'This no longer waits';
  const why = answer ? `At ${time(answer.created_at)}. No other answer counts.`
    : !answeredHere.has(id) && 'Somebody else has settled it, it has expired or was cancelled, or you may not see it.';
  // The next item is not opened unasked, so that the second click of a double click cannot answer it.
  return [
    h('div.item', { role: 'status', class: answeredHere.has(id) ? 'good' : 'warn' }, h('b', who), h('p', why)),
    next && link('Next item', next, 'button'),
    section('The answer', answer && payloadOf(answer.id)),
  ];
}

/** @param {Place | undefined} next The oldest other item. @returns {Child} */
export function drawDetail(next) {
  const { value } = detail;
  const subjects = value?.item ? [value.item.subject, ...(value.item.others ?? [])] : value?.subject ? [value.subject] : [];
  return [
    fetchProblem(detail),
    !value && !!param('item') && h('p.muted', 'Loading…'),
    value && h('div.sides', { 'data-key': value.id },
      h('div.subjects',
        h('div.subjects', { role: 'group', 'aria-label': 'What is being decided' }, subjects.map(shown)),
        background(subjects)),
      h('div.sheet-card', { role: 'group', 'aria-label': 'Your answer' },
        value.item ? openSide(value.item) : closedSide(value, next))),
  ];
}
