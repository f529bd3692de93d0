// Pickers for dates and times. A moment is entered as the time on a clock, in the browser's zone.

import { h } from '../../dom.js';
import { dropdown, options } from '../../widgets.js';
import { localZone, momentsOf } from './zones.js';

/** @typedef {import('./frame.js').Control} Control */
/** @typedef {import('./frame.js').Place} Place */
/** @typedef {(wall: string, moment: import('./zones.js').Moment, zone: string) => unknown} Write */

const PICKERS = {
  date: { max: '9999-12-31', demand: 'Enter a whole date.' },
  time: { step: 1, demand: 'Enter a whole time, with its seconds.' },
  'datetime-local': { step: 1, max: '9999-12-31T23:59:59', demand: 'Enter a whole date and time, with its seconds.' },
};

/** The formats that have no zone. @type {Map<string, keyof typeof PICKERS>} */
const CIVIL = new Map([['date', 'date'], ['partial-time', 'time'], ['partial-date-time', 'datetime-local']]);

/** RFC 3339 has no offset with seconds. @type {Write} */
const writeWithOffset = (wall, { ms, offset }) => (offset.length > 6 ? new Date(ms).toISOString() : wall + offset);

/** @type {Write} */
const writeZoned = (wall, { offset }, zone) => `${wall}${offset}[${zone}]`;

/** @type {Write} */
const writeSystemTime = (_, { ms }) => {
  if (ms < 0) throw new Error('Enter a time from 1970 on.');
  return { secs_since_epoch: Math.floor(ms / 1000), nanos_since_epoch: (ms % 1000) * 1e6 };
};

/** @param {Schema} schema @returns {Write | undefined} If it is that of a moment. */
function writerOf({ type, format, properties = {} }) {
  if (Object.keys(properties).join() === 'secs_since_epoch,nanos_since_epoch') return writeSystemTime;
  if (type !== 'string') return undefined;
  return format === 'date-time' ? writeWithOffset : format === 'zoned-date-time' ? writeZoned : undefined;
}

/** @param {Schema} schema @returns {boolean} */
export function isTime(schema) {
  return (schema.type === 'string' && CIVIL.has(schema.format)) || writerOf(schema) !== undefined;
}

/** @param {keyof typeof PICKERS} type @returns {Control & { input: HTMLInputElement, read(): string | undefined }} */
function picker(type) {
  const { demand, ...attributes } = PICKERS[type];
  const input = h('input', { type, ...attributes });
  const read = () => {
    // Half a date has an empty value, and must not count as left out.
    if (input.validity.badInput || input.validity.rangeOverflow) throw new Error(demand);
    return input.value.replace(/(^|T)\d\d:\d\d$/, '$&:00') || undefined;
  };
  return { content: input, input, demand, read };
}

/** @param {string} name @param {Write} write @returns {Control} */
function momentControl(name, write) {
  const clock = picker('datetime-local');
  const others = write === writeZoned ? ['UTC', ...Intl.supportedValuesOf('timeZone')] : [];
  const zone = dropdown(`Time zone of ${name}`, [...new Set([localZone(), ...others])].map((it) => [it]));
  const which = dropdown(`Offset of ${name}`, []);
  const offer = () => {
    const moments = momentsOf(clock.input.value, zone.value);
    const texts = moments.map(({ offset }, at) => [offset, `The ${at ? 'second' : 'first'} time, at UTC${offset}`]);
    which.replaceChildren(...options([['', 'The clocks show this twice…'], ...texts]));
    which.hidden = moments.length < 2;
  };
  clock.input.oninput = zone.onchange = offer;
  offer();
  const read = () => {
    const wall = clock.read();
    if (!wall) return undefined;
    const moments = momentsOf(wall, zone.value);
    if (!moments.length) throw new Error(`The clocks of ${zone.value} skip this time.`);
    const moment = moments.length > 1 ? moments.find((it) => it.offset === which.value) : moments[0];
    if (!moment) throw new Error('The clocks show this time twice. Choose which one you mean.');
    return write(wall, moment, zone.value);
  };
  return { ...clock, content: [clock.input, others.length ? zone : h('small', `In ${zone.value}`), which], read };
}

/** @param {Place} place @returns {Control} */
export function timeControl({ name, schema }) {
  const write = writerOf(schema);
  return write ? momentControl(name, write) : picker(CIVIL.get(schema.format) ?? 'date');
}
