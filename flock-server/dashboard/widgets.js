// The small pieces that every page is made of.

import { stringify } from './api.js';
import { h, svg } from './dom.js';
import { reason } from './format.js';

/** In characters of JSON. */
const [MAX_COLOURED, MAX_SHOWN] = [50_000, 500_000];
const ICONS = {
  close: 'M4 4l8 8M12 4l-8 8',
  plus: 'M8 3v10M3 8h10',
  minus: 'M3 8h10',
  fit: 'M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10',
  theme: 'M13.5 9.5A5.8 5.8 0 0 1 6.5 2.5a5.8 5.8 0 1 0 7 7z',
  widen: 'M6 5L3 8l3 3M10 5l3 3-3 3',
  narrow: 'M3 5l3 3-3 3M13 5l-3 3 3 3',
  help: 'M5.5 5.5a2.5 2.5 0 1 1 4 2C8.5 8.2 8 8.6 8 9.8M8 13v.1',
};

/** @param {keyof typeof ICONS} name @param {string} label @param {() => unknown} onclick @returns {HTMLElement} */
export function iconButton(name, label, onclick) {
  const icon = svg('svg', { viewBox: '0 0 16 16' }, svg('path', { d: ICONS[name] }));
  return h('button.icon', { type: 'button', title: label, 'aria-label': label, onclick }, icon);
}

/** @param {Child} text @param {() => unknown} onclick @param {string} [kind] @returns {HTMLButtonElement} */
export function button(text, onclick, kind) {
  return h('button', { type: 'button', class: kind, onclick }, text);
}

/** @param {Child} text @param {string} [tone] `good`, `busy`, `warn` or `bad`. @returns {HTMLElement} */
export function badge(text, tone) {
  return h('span.badge', { class: tone }, text);
}

/** @param {string} title @param {...Child} advice @returns {HTMLElement} */
export function empty(title, ...advice) {
  return h('div.empty', h('h3', title), advice.map((it) => (typeof it === 'string' ? h('p', it) : it)));
}

/** @param {unknown} error @returns {HTMLElement} */
export function problem(error) {
  return h('p.problem', { role: 'alert' }, reason(error));
}

/** @param {string} title @param {...Child} content @returns {Child} Nothing, if there is no content. */
export function section(title, ...content) {
  const hasContent = content.some((it) => (Array.isArray(it) ? it.length : it));
  return hasContent && h('section', { 'data-key': title, 'aria-label': title }, h('h3', title), content);
}

/**
 * A `details` element whose content is made when it is first opened.
 * @param {string} kind
 * @param {Child} summary
 * @param {(element: HTMLElement) => HTMLElement} content
 * @returns {HTMLElement}
 */
export function lazyDetails(kind, summary, content) {
  const element = h('details', { class: kind }, h('summary', summary));
  element.addEventListener('toggle', () => element.append(content(element)), { once: true });
  return element;
}

/** A section whose rows keep still under the pointer. @param {string} title @param {Child[]} rows @returns {Child} */
export function listSection(title, rows) {
  const attributes = { 'data-key': title, 'aria-label': title, 'data-steady': true };
  return rows.some(Boolean) && h('section', attributes, h('h3', title), rows);
}

/**
 * Rows that keep still under the pointer.
 * @param {string} subject With another one the rows change at once, as when the user turns a page.
 * @param {HTMLElement[]} rows
 * @returns {Child}
 */
export function steadyList(subject, rows) {
  return h('div', { 'data-key': subject }, rows.length > 0 && h('div.rows', { 'data-steady': true }, rows));
}

/** @param {Record<string, Child>} entries Empty ones are left out. @returns {HTMLElement} */
export function facts(entries) {
  const given = Object.entries(entries).filter(([, value]) => value || value === 0);
  return h('dl.facts', given.map(([name, value]) => [h('dt', name), h('dd', value)]));
}

/** @param {Record<string, Child>} figures @returns {HTMLElement} */
export function tiles(figures) {
  return h('div.tiles', Object.entries(figures).map(([name, value]) => h('div', h('b', value), ' ', h('span', name))));
}

/** @param {string} text Of JSON. @returns {Child} */
function coloured(text) {
  const parts = text.split(/("(?:[^"\\]|\\.)*":?)/);
  return parts.map((it, at) => (at % 2 ? h('span', { class: it.endsWith(':') ? 'key' : 'text' }, it) : it));
}

/** @param {unknown} value @returns {HTMLElement} */
export function json(value) {
  const text = stringify(value, 2);
  const whole = () => download('value.json', new Blob([text]));
  return h('pre.json', text.length <= MAX_COLOURED ? coloured(text) : text.slice(0, MAX_SHOWN),
    text.length > MAX_SHOWN && ['…\n', button('Download all of it', whole, 'link')]);
}

/** @param {string} name @param {Blob} content @returns {void} */
export function download(name, content) {
  const href = URL.createObjectURL(content);
  h('a', { href, download: name }).click();
  URL.revokeObjectURL(href);
}

/** @param {string} name @param {HTMLElement} control @param {string} [hint] @returns {HTMLElement} */
export function labelled(name, control, hint) {
  control.setAttribute('aria-label', name);
  return h('label.field', h('span.name', name), control, hint && h('small', hint));
}

/** @param {string} label @param {string[][]} choices Values and their text. @returns {HTMLSelectElement} */
export function dropdown(label, choices) {
  return h('select', { 'aria-label': label }, options(choices));
}

/** @param {string[][]} choices @param {string} [chosen] @returns {HTMLElement[]} */
export function options(choices, chosen) {
  return choices.map(([value, text = value]) =>
    h('option', { value, 'data-key': value, selected: value === chosen }, text));
}

/** @param {string} text With commas between. @returns {string[]} */
export function listed(text) {
  return text.split(',').map((it) => it.trim()).filter(Boolean);
}

/** @param {string} text @param {string} [tone] @returns {void} */
export function toast(text, tone) {
  document.querySelector('.toast')?.remove();
  const element = h('div.toast', { role: 'status', class: tone }, text);
  element.onanimationend = () => element.remove();
  // An open dialog lies above all else.
  (document.querySelector('dialog[open]') ?? document.body).append(element);
}
