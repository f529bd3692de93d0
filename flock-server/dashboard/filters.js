// The bar that narrows both views down to some artifacts.

import { h, patch } from '../dom.js';
import { changes } from '../live/resource.js';
import { button, dropdown, options } from '../widgets.js';

const correlation = h('input', { type: 'search', placeholder: 'Correlation id', 'aria-label': 'Correlation id' });
const [type, producer] = [dropdown('Type', []), dropdown('Producer', [])];
const period = periodDropdown([['range', 'Between…']]);
const [from, to] = ['From', 'To'].map((name) => h('input', { type: 'datetime-local', step: 1, 'aria-label': name }));
const range = h('span.range', { hidden: true }, from, to);
const clear = button('Clear filters', () => setFilters({}), 'link');
const total = h('span.total');

export const filterBar = h('div.filters', { onchange: announce }, correlation, type, producer, period, range, clear,
  total);

/** @param {string[][]} [more] @returns {HTMLSelectElement} Its values are minutes. */
export function periodDropdown(more = []) {
  const periods = [['', 'Any time'], ['5', 'Last 5 minutes'], ['60', 'Last hour'], ['1440', 'Last 24 hours']];
  return dropdown('Time', [...periods, ...more]);
}

/** @param {HTMLSelectElement} choice @returns {string | undefined} */
export function startOf(choice) {
  return Number(choice.value) ? new Date(Date.now() - Number(choice.value) * 60_000).toISOString() : undefined;
}

/** @returns {Params} */
export function filterParams() {
  /** @param {HTMLInputElement} input */
  const moment = ({ value }) => (period.value === 'range' && value ? new Date(value).toISOString() : undefined);
  return {
    correlation_id: correlation.value.trim(),
    type: type.value,
    produced_by: producer.value,
    from: startOf(period) ?? moment(from),
    to: moment(to),
  };
}

/** @returns {boolean} */
export function isFiltered() {
  return Object.values(filterParams()).some(Boolean);
}

/** @param {{ correlation?: string, type?: string, producer?: string }} values The rest is cleared. @returns {void} */
export function setFilters(values) {
  correlation.value = values.correlation ?? '';
  type.value = values.type ?? '';
  producer.value = values.producer ?? '';
  period.value = '';
  announce();
}

/** @returns {void} */
export function focusFilters() {
  correlation.focus();
}

/** @returns {void} */
function announce() {
  range.hidden = period.value !== 'range';
  changes.dispatchEvent(new Event('filter'));
}

/** @param {string[]} types @param {string[]} producers @param {string} matches @returns {void} */
export function drawFilters(types, producers, matches) {
  /** @type {(select: HTMLSelectElement, any: string, names: string[]) => void} */
  const offer = (select, any, names) => {
    const known = [...new Set([...names, select.value])].filter(Boolean).sort();
    patch(select, options([['', any], ...known.map((it) => [it])]));
  };
  offer(type, 'Any type', types);
  offer(producer, 'Any producer', producers);
  clear.hidden = !isFiltered() && !period.value;
  patch(total, matches);
}
