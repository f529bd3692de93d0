// Numbers, times and payloads as short text.

import { stringify } from './api.js';

const NUMBER = new Intl.NumberFormat('en', { maximumFractionDigits: 2 });
const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: 'medium', hourCycle: 'h23' });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: 'short', timeStyle: 'medium', hourCycle: 'h23' });

/** @param {number} value @param {string} [noun] In the singular. @returns {string} */
export function count(value, noun) {
  return NUMBER.format(value) + (noun ? ` ${noun}${value === 1 ? '' : 's'}` : '');
}

/** @param {number} share @returns {string} */
export function percent(share) {
  return `${Math.round(share * 100)}%`;
}

/** @param {number} ms @returns {string} */
export function duration(ms) {
  if (ms < 1000) return `${ms < 10 ? count(ms) : Math.round(ms)} ms`;
  return ms < 120_000 ? `${count(ms / 1000)} s` : `${count(Math.round(ms / 6000) / 10)} min`;
}

/** With the date, unless it is today's. @param {string | number} moment @returns {string} */
export function time(moment) {
  const date = new Date(moment);
  return (date.toDateString() === new Date().toDateString() ? TIME : DATE).format(date);
}

/** The end of a UUID, since those of one moment begin alike. @param {string} id @returns {string} */
export function shortId(id) {
  return /^[\da-f-]{32,}$/.test(id) ? id.slice(-8) : id;
}

/** @param {unknown} error @returns {string} */
export function reason(error) {
  return error instanceof Error ? error.message : String(error);
}

/** @param {Counts} counts @returns {string} Such as "Order, 2 × Payment". */
export function amounts(counts) {
  return Object.entries(counts).map(([type, n]) => (n > 1 ? `${n} × ${type}` : type)).join(', ');
}

/** @param {unknown} payload @returns {string} Its first values, in one line. */
export function gist(payload) {
  const values = payload && typeof payload === 'object' ? Object.values(payload).slice(0, 6) : [payload];
  const words = values.filter((it) => it !== null).map((it) => (typeof it === 'string' ? it : stringify(it)));
  return words.map((it) => it.slice(0, 160)).join(' · ').slice(0, 160);
}
