// Controls that narrow a view. Each shows one parameter of the address, and changes that.

import { h } from './dom.js';
import { go, param } from './live/address.js';
import { options } from './widgets.js';

const PERIODS = [['', 'Any time'], ['5', 'Last 5 minutes'], ['60', 'Last hour'], ['1440', 'Last 24 hours'],
  ['range', 'Between…']];

/**
 * @param {string} label
 * @param {string} name
 * @param {string[][]} choices Values and their text.
 * @param {Place} [also] What a change does besides, such as to go to the first page.
 * @returns {HTMLElement}
 */
export function choiceFilter(label, name, choices, also) {
  const chosen = param(name);
  /** @param {{ target: HTMLSelectElement }} event */
  const onchange = ({ target }) => go({ ...also, [name]: target.value });
  const all = choices.some(([value]) => value === chosen) ? choices : [...choices, [chosen]];
  return h('select', { 'aria-label': label, 'data-key': name, onchange }, options(all, chosen));
}

/** @param {string} label @param {string} name @param {Place} [also] @returns {HTMLElement} */
export function textFilter(label, name, also) {
  /** @param {{ target: HTMLInputElement }} event */
  const onchange = ({ target }) => go({ ...also, [name]: target.value.trim() });
  const attributes = { type: 'search', placeholder: label, 'aria-label': label, spellcheck: 'false' };
  return h('input', { ...attributes, 'data-key': name, value: param(name), onchange });
}

/** @param {string} label @param {string} name @param {Place} [also] @returns {HTMLElement} */
export function checkFilter(label, name, also) {
  /** @param {{ target: HTMLInputElement }} event */
  const onchange = ({ target }) => go({ ...also, [name]: target.checked ? '1' : '' });
  return h('label.check', { 'data-key': name },
    h('input', { type: 'checkbox', checked: !!param(name), onchange }), label);
}

/** @param {'from' | 'to'} name @returns {Date | undefined} */
function momentOf(name) {
  const moment = new Date(param(name));
  return param('period') === 'range' && moment.getTime() ? moment : undefined;
}

/** The address has UTC, so that a link means the same everywhere. @type {(name: 'from' | 'to', also?: Place) => Child} */
function momentFilter(name, also) {
  const moment = momentOf(name);
  const value = moment && new Date(+moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  /** @param {{ target: HTMLInputElement }} event */
  const onchange = ({ target }) => go({ ...also, [name]: new Date(target.value).toJSON() ?? '' });
  const attributes = { type: 'datetime-local', step: 1, max: '9999-12-31T23:59:59', 'data-key': name };
  return h('input', { ...attributes, 'aria-label': name === 'from' ? 'From' : 'To', value, onchange });
}

/** It has the parameters `period`, `from` and `to`. @param {Place} [also] @returns {Child} */
export function periodFilter(also) {
  return [
    choiceFilter('Time', 'period', PERIODS, { ...also, from: '', to: '' }),
    param('period') === 'range' && [momentFilter('from', also), momentFilter('to', also)],
  ];
}

/** @returns {{ from?: string, to?: string }} For the server. */
export function periodParams() {
  const minutes = Number(param('period'));
  if (minutes) return { from: new Date(Date.now() - minutes * 60_000).toJSON() };
  // The page shows whole seconds, so the end includes all of its second.
  return { from: momentOf('from')?.toJSON(), to: momentOf('to')?.toJSON().replace(/\.\d+/, '.999999') };
}
