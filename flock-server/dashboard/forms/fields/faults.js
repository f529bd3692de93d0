// Marks the fields that are at fault, and brings the first into view.

import { h } from '../../dom.js';

/** @param {HTMLElement} within @param {string} selector @returns {HTMLElement[]} Itself too, if it matches. */
function all(within, selector) {
  const found = /** @type {HTMLElement[]} */ ([...within.querySelectorAll(selector)]);
  return within.matches(selector) ? [within, ...found] : found;
}

/** @param {HTMLElement} field @returns {HTMLElement | null} What its label names, unless it is a group. */
function inputOf(field) {
  return field.querySelector(`#${field.dataset.control}:is(input, select, textarea)`);
}

/** @param {HTMLElement} field @returns {void} */
export function unflag(field) {
  field.querySelector(':scope > .fault')?.remove();
  inputOf(field)?.removeAttribute('aria-invalid');
}

/** @param {HTMLElement} field @param {string} message @returns {undefined} */
export function flag(field, message) {
  unflag(field);
  const fault = h('small.fault', { id: `${field.dataset.control}-fault`, role: 'alert' }, message);
  // Above the controls, since the end of a group may be screens away.
  field.querySelector(':scope > .prose')?.after(fault);
  inputOf(field)?.setAttribute('aria-invalid', 'true');
}

/** @param {HTMLElement} field @returns {void} */
function reveal(field) {
  for (let at = field.closest('details'); at; at = at.parentElement?.closest('details') ?? null) at.open = true;
  all(field, ':is(input, select, textarea, button):enabled')[0]?.focus({ preventScroll: true });
  field.querySelector('.fault')?.scrollIntoView({ block: 'center' });
}

/** @param {Field} whole @returns {unknown} It throws if a control holds something that is no value. */
export function readChecked({ element, read }) {
  all(element, '.framed').forEach(unflag);
  const value = read('');
  const faulty = element.querySelector('.framed > .fault')?.parentElement;
  if (!faulty) return value;
  reveal(faulty);
  throw new Error('Correct the marked fields.');
}

/** @param {string} outer @param {string} path @returns {boolean} */
function encloses(outer, path) {
  return outer === '' || (path.startsWith(outer) && ['', '.', '['].includes(path.charAt(outer.length)));
}

/**
 * A map's key has no path, and the server numbers a set's items in its own order. Each of those has in `data-quoted`
 * what a message about it would quote.
 * @param {HTMLElement} field
 * @returns {HTMLElement[]} Those in the field, and its key.
 */
function suspectsAt(field) {
  const row = field.parentElement;
  return all(row?.matches('.list-row') ? row : field, '[data-quoted]');
}

/**
 * Marks the field that the server has named, or else the nearest one around it. The form must have been read.
 * @param {Field} whole
 * @param {string} given
 * @param {string} message
 * @returns {boolean} Whether there is one.
 */
export function flagPath({ element }, given, message) {
  let path = given;
  for (const { dataset: { alias = '', path: own } } of all(element, '[data-alias]')) {
    if (encloses(alias, path)) path = own + path.slice(alias.length);
  }
  const around = all(element, '[data-path]').filter((it) => encloses(it.dataset.path ?? '', path));
  const [nearest] = around.map((it) => it.dataset.path ?? '').sort((a, b) => b.length - a.length);
  // Several have one path if a name has a dot in it, and the server does not say which it means.
  const named = around.filter((it) => it.dataset.path === nearest);
  const innermost = named.filter((it) => !named.some((other) => other !== it && it.contains(other)));
  const place = `\`${given}\`: `;
  const rule = message.includes(place) ? message.slice(message.indexOf(place) + place.length) : message;
  const suspect = innermost.flatMap(suspectsAt).find((it) => rule.includes(`\`${it.dataset.quoted}\``));
  const faulty = suspect ? [/** @type {HTMLElement} */ (suspect.closest('.framed'))] : innermost;
  for (const field of faulty) flag(field, suspect || nearest === path ? rule : message);
  if (faulty.length) reveal(faulty[0]);
  return faulty.length > 0;
}
