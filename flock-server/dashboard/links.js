// Links to places in the dashboard. They are real links, so they can be copied or opened in a new tab.

import { h } from './dom.js';
import { shortId } from './format.js';
import { addressWith } from './live/address.js';
import { agentNamed } from './live/flock.js';
import { placeOf } from './live/selection.js';
import { typeMark } from './views/marks.js';

/** @param {Child} content @param {Place} place @param {string} [kind] @returns {HTMLElement} */
export function link(content, place, kind) {
  return h('a', { href: addressWith(place), class: kind }, content);
}

/** @param {Selected['kind']} kind @param {string} id @returns {HTMLElement} */
export function idLink(kind, id) {
  return h('a.id', { href: addressWith(placeOf({ kind, id })), title: `${kind} ${id}` }, shortId(id));
}

/** @param {string} text @param {string} id @returns {HTMLElement} */
export function runLink(text, id) {
  return link(text, placeOf({ kind: 'run', id }));
}

/** @param {string} name @returns {Child} */
export function agentLink(name) {
  return agentNamed(name) ? link(name, placeOf({ kind: 'agent', id: name })) : h('span', name);
}

/** @param {string} type @param {boolean} [isInner] The flock's type of that name is another. @returns {HTMLElement} */
export function typeLink(type, isInner) {
  return isInner ? typeMark(type) : link(typeMark(type), placeOf({ kind: 'type', id: type }));
}

/** @param {Place} filters The others are cleared. @returns {HTMLElement} */
export function artifactsLink(filters) {
  const cleared = { cascade: '', type: '', producer: '', period: '', from: '', to: '', after: '', wide: '' };
  return link('Show artifacts', { view: 'blackboard', ...cleared, ...filters }, 'button');
}

/** @param {string} text @param {string} id Of a cascade or a run. @returns {HTMLElement} */
export function tracesLink(text, id) {
  return link(text, { view: 'traces', id, trace: '', span: '' }, 'button');
}

/** @param {string} text @param {string} cascade @returns {HTMLElement} */
export function inboxLink(text, cascade) {
  return link(text, { view: 'inbox', of: cascade, kind: '', item: '', later: '' }, 'button small');
}

/**
 * A row of a list that `j` and `k` step through.
 * @param {string} key
 * @param {Place} place
 * @param {boolean} isCurrent
 * @param {...Child} content
 * @returns {HTMLElement}
 */
export function rowLink(key, place, isCurrent, ...content) {
  return h('a.row', { 'data-key': key, href: addressWith(place), class: isCurrent && 'selected' }, content);
}

/** Selects a neighbour in the first list. @param {Element} within @param {1 | -1} by @returns {void} */
export function stepThroughRows(within, by) {
  const links = within.querySelector('.rows')?.querySelectorAll('a') ?? [];
  const rows = [...links].filter((it) => !it.matches('[data-gone]'));
  const next = rows[rows.findIndex((it) => it.matches('.selected')) + by];
  next?.click();
  next?.scrollIntoView({ block: 'nearest' });
}

/** @param {string} text @param {Place | false} place `false` if there is no such page. @returns {HTMLElement} */
export function pageLink(text, place) {
  return place ? link(text, place, 'button') : h('a.button', { 'aria-disabled': 'true' }, text);
}
