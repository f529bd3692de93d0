// The control for a length of time: an amount and its unit.

import { h } from '../../dom.js';
import { dropdown } from '../../widgets.js';

const SECOND = 1_000_000_000n;
const DEMAND = 'Enter an amount, such as 1.5.';
const AS_TEXT = 'ISO 8601';

/** In nanoseconds. @type {Record<string, bigint>} */
const UNITS = {
  milliseconds: SECOND / 1000n, seconds: SECOND, minutes: 60n * SECOND, hours: 3600n * SECOND, days: 86_400n * SECOND,
};

/** @typedef {(nanos: bigint, unit: string) => unknown} Write */

/** The `Duration` of std. @type {Write} */
const writeFields = (nanos) => {
  if (nanos < 0n) throw new Error('Enter at least 0.');
  return { secs: nanos / SECOND, nanos: Number(nanos % SECOND) };
};

/** The `TimeDelta` of chrono, whose nanoseconds are never negative. @type {Write} */
const writePair = (nanos) => {
  const rest = ((nanos % SECOND) + SECOND) % SECOND;
  return [(nanos - rest) / SECOND, Number(rest)];
};

/** A `Span` of jiff remembers its units, so a whole amount keeps its own. @type {Write} */
const writeIso = (nanos, unit) => {
  const [sign, size] = nanos < 0n ? ['-', -nanos] : ['', nanos];
  const letter = { hours: 'H', minutes: 'M' }[unit];
  if (letter && size % UNITS[unit] === 0n) return `${sign}PT${size / UNITS[unit]}${letter}`;
  return `${sign}PT${size / SECOND}${`.${String(size % SECOND).padStart(9, '0')}`.replace(/\.?0*$/, '')}S`;
};

/** @param {Schema} schema @returns {Write | undefined} */
function writerOf({ type, format, properties = {}, prefixItems = [] }) {
  if (type === 'string' && format === 'duration') return writeIso;
  if (prefixItems.length === 2 && prefixItems[1].exclusiveMaximum === 1e9) return writePair;
  const isOfStd = Object.keys(properties).join() === 'secs,nanos' && properties.secs.format === 'uint64';
  return isOfStd ? writeFields : undefined;
}

/** @param {Schema} schema @returns {boolean} */
export function isDuration(schema) {
  return writerOf(schema) !== undefined;
}

/** @param {string} amount @param {string} unit @returns {bigint} */
function nanosOf(amount, unit) {
  const [, whole, fraction = ''] = /^(-?\d+)(?:\.(\d+))?$/.exec(amount) ?? [];
  if (!whole) throw new Error(DEMAND);
  const [scaled, scale] = [BigInt(whole + fraction) * UNITS[unit], 10n ** BigInt(fraction.length)];
  if (scaled % scale) throw new Error('This is finer than a nanosecond.');
  return scaled / scale;
}

/** @param {import('./frame.js').Place} place @returns {import('./frame.js').Control} */
export function durationControl({ name, schema }) {
  const write = writerOf(schema) ?? writeIso;
  // In ISO 8601 a day is one of the calendar, which only some types take. It can be written out, as can a month.
  const units = Object.keys(UNITS).map((it) => [write === writeIso && it === 'days' ? AS_TEXT : it]);
  const [input, unit] = [h('input', { spellcheck: 'false' }), dropdown(`Unit of ${name}`, units)];
  unit.value = 'seconds';
  unit.onchange = () => (input.placeholder = unit.value === AS_TEXT ? 'P1M2DT3H' : '');
  const read = () => {
    const text = input.value.trim();
    if (!text) return undefined;
    return unit.value === AS_TEXT ? text : write(nanosOf(text, unit.value), unit.value);
  };
  return { content: h('div.amount', input, unit), input, demand: DEMAND, read };
}
