// Controls for lists, sets, arrays and tuples.

import { stringify } from '../../api.js';
import { h } from '../../dom.js';
import { flag } from './faults.js';
import { field } from './field.js';
import { checkSize } from './limits.js';
import { rows } from './rows.js';

/** @typedef {import('./frame.js').Control} Control */
/** @typedef {import('./frame.js').Place} Place */

/** The server reorders them, so none has an index. @param {Field[]} items @param {string} path @returns {unknown[]} */
function readSet(items, path) {
  const seen = new Set();
  return items.map(({ element, read }) => {
    const value = read(`${path}[*]`);
    if (element.querySelector('.fault')) return value;
    if (seen.has(stringify(value))) flag(element, 'The set has this already.');
    seen.add(stringify(value));
    return value;
  });
}

/** @param {Field[]} items @param {string} path @returns {unknown[]} */
function readInOrder(items, path) {
  return items.map((item, at) => item.read(`${path}[${at}]`));
}

/** @param {Place} place @returns {Control} */
export function listControl({ name, schema, root }) {
  const { items = true, minItems, maxItems, uniqueItems } = schema;
  const { content, all } = rows(name, minItems, maxItems, (nth) => [field(`${name} ${nth}`, items, root)]);
  /** @param {string} path */
  const read = (path) => {
    const values = (uniqueItems ? readSet : readInOrder)(all().flat(), path);
    checkSize(values.length, minItems, maxItems, 'item');
    return values;
  };
  return { content: h('div.parts', content), read };
}

/** @param {Place} place @returns {Control} */
export function tupleControl({ name, schema, root }) {
  const items = /** @type {Schema[]} */ (schema.prefixItems).map((it, at) => field(`${name} ${at + 1}`, it, root));
  return { content: h('div.parts', items.map((it) => it.element)), read: (path) => readInOrder(items, path) };
}
