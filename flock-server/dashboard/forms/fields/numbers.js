// Controls for numbers. None is rounded on its way to the server.

import { h } from '../../dom.js';

/** @typedef {import('./frame.js').Control} Control */
/** @typedef {import('./frame.js').Place} Place */

const NUMBER = /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i;
const DEMAND = 'Enter a number, such as 2.5.';

/** @param {string} [format] Such as `uint32`. @returns {bigint[]} What it holds, of the 64 bits that Flock takes. */
function rangeOf(format = '') {
  const [, sign, width] = /^(u?)int(\d*)$/.exec(format) ?? [];
  if (sign === undefined) return [];
  const bits = BigInt(width || 64);
  if (bits > 64n) return [sign ? 0n : -(2n ** 63n), 2n ** 64n - 1n];
  return sign ? [0n, 2n ** bits - 1n] : [-(2n ** (bits - 1n)), 2n ** (bits - 1n) - 1n];
}

/** @param {number | bigint} number @param {(number | bigint | undefined)[]} range @returns {void} */
function checkRange(number, [least = -Infinity, most = Infinity]) {
  if (number < least) throw new Error(`Enter at least ${least}.`);
  if (number > most) throw new Error(`Enter at most ${most}.`);
}

/** @param {string} text @param {Schema} schema @returns {number | bigint} */
function readInteger(text, schema) {
  if (!/^[-+]?\d+$/.test(text)) throw new Error('Enter a whole number.');
  const number = BigInt(text);
  checkRange(number, [schema.minimum, schema.maximum]);
  checkRange(number, rangeOf(schema.format));
  if (schema.not?.const === Number(number)) throw new Error(`Enter a number other than ${number}.`);
  return Number.isSafeInteger(Number(number)) ? Number(number) : number;
}

/** @param {string} text @param {Schema} schema @returns {unknown} */
function readFloat(text, schema) {
  if (!NUMBER.test(text)) throw new Error(DEMAND);
  const number = Number(text);
  if (!Number.isFinite(schema.format === 'float' ? Math.fround(number) : number)) throw new Error('This is too large.');
  checkRange(number, [schema.minimum, schema.maximum]);
  // Without its point, an untagged enum would take it for an integer.
  return schema.format && Number.isSafeInteger(number) ? JSON.rawJSON(`${number}.0`) : number;
}

/** @param {Schema} schema @param {string} demand @param {(text: string) => unknown} read @returns {Control} */
function control(schema, demand, read) {
  // The number keys of a phone have no minus.
  const input = h('input', { inputmode: schema.minimum >= 0 && 'decimal', spellcheck: 'false' });
  return { content: input, input, demand, read: () => (input.value.trim() ? read(input.value.trim()) : undefined) };
}

/** @param {Place} place @returns {Control} */
export function numberControl({ schema }) {
  if (schema.type === 'integer') return control(schema, 'Enter a whole number.', (text) => readInteger(text, schema));
  return control(schema, DEMAND, (text) => readFloat(text, schema));
}

/** It reads as text, which keeps every digit. @param {Place} place @returns {Control} */
export function decimalControl({ schema }) {
  return control(schema, DEMAND, (text) => {
    if (!NUMBER.test(text)) throw new Error(DEMAND);
    return text;
  });
}
