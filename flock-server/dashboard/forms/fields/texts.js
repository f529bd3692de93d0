// Controls for text, and for JSON where a schema allows anything.

import { h } from '../../dom.js';
import { reason } from '../../format.js';
import { checkSize } from './limits.js';

/** @typedef {import('./frame.js').Control} Control */
/** @typedef {import('./frame.js').Place} Place */

/** @param {string} text */
const isIpv4 = (text) => /^((25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)(\.(?!$)|$)){4}$/.test(text);
/** @param {string} text */
const isIpv6 = (text) => /^[\da-f:.]+$/i.test(text) && URL.canParse(`http://[${text}]`);
/** @param {string} text */
const isUuid = (text) => /^(urn:uuid:|\{)?[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}\}?$/i.test(text);

/**
 * They are checked here because serde names no field inside a tagged enum or a flattened part.
 * @type {Map<string, [(text: string) => boolean, string]>}
 */
const FORMATS = new Map([
  ['uri', [(text) => URL.canParse(text), 'Enter a whole URL, such as https://example.com.']],
  ['uuid', [isUuid, 'Enter a UUID.']],
  ['ipv4', [isIpv4, 'Enter an IPv4 address.']],
  ['ipv6', [isIpv6, 'Enter an IPv6 address.']],
  ['ip', [(text) => isIpv4(text) || isIpv6(text), 'Enter an IP address.']],
]);

/** Only a guess, since Rust's patterns differ. @param {string} text @param {string} pattern @returns {boolean} */
function seemsToMiss(text, pattern) {
  try {
    return !new RegExp(pattern, 'u').test(text);
  } catch {
    return false;
  }
}

/** @param {Place} place @returns {Control} */
export function textControl({ schema, isOptional }) {
  const isLine = schema.format || schema.maxLength === 1;
  const input = isLine ? h('input', { spellcheck: 'false' }) : h('textarea', { rows: 1 });
  /** @param {string} path */
  const read = (path) => {
    const text = schema.format ? input.value.trim() : input.value;
    delete input.dataset.quoted;
    if (isOptional && !text) return undefined;
    const [isValid, demand] = FORMATS.get(schema.format) ?? [];
    if (isValid?.(text) === false) throw new Error(demand);
    checkSize([...text].length, schema.minLength, schema.maxLength, 'character');
    const isInSet = path.includes('[*]');
    if (isInSet && schema.pattern && seemsToMiss(text, schema.pattern)) input.dataset.quoted = schema.pattern;
    return text;
  };
  return { content: input, input, read };
}

/** Keeps a number as it was typed. @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
function keepDigits(_, value, { source } = {}) {
  return typeof value === 'number' && source && source !== String(value) ? JSON.rawJSON(source) : value;
}

/** @returns {Control} */
export function jsonControl() {
  const input = h('textarea.code', { rows: 1, spellcheck: 'false', placeholder: 'JSON, such as "text", 1 or {}' });
  const read = () => {
    try {
      return input.value.trim() ? JSON.parse(input.value, keepDigits) : undefined;
    } catch (error) {
      throw new Error(`Enter JSON, with text in double quotes. ${reason(error)}`);
    }
  };
  return { content: input, input, demand: 'Enter JSON.', read };
}
