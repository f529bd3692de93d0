// The entries of a map, each with a key that a person types.

import { flag } from './faults.js';
import { field } from './field.js';
import { pathTo } from './frame.js';
import { rows } from './rows.js';

const ESCAPES = new Map([['\0', '0'], ['\t', 't'], ['\r', 'r'], ['\n', 'n'], ['"', '"'], ["'", "'"], ['\\', '\\']]);

/** @type {Map<string, Schema>} */
const INTEGER_KEYS = new Map([['^\\d+$', { type: 'integer', minimum: 0 }], ['^-?\\d+$', { type: 'integer' }]]);

/** @param {string} key @returns {string} As the path of a broken field rule has it: cut, and with Rust's escapes. */
function spelledByRules(key) {
  return [...key].slice(0, 60).map((char) => {
    if (ESCAPES.has(char)) return `\\${ESCAPES.get(char)}`;
    const isPlain = char === ' ' || !/[\p{C}\p{Z}\p{Grapheme_Extend}]/u.test(char);
    return isPlain ? char : `\\u{${char.codePointAt(0)?.toString(16)}}`;
  }).join('');
}

/** @param {Schema} schema @returns {[Schema, Schema | boolean] | undefined} Those of a key and of a value. */
function entrySchemas({ additionalProperties, unevaluatedProperties, patternProperties = {} }) {
  const [free, patterned] = [additionalProperties || unevaluatedProperties, Object.entries(patternProperties)];
  if (free) return [{ type: 'string' }, free];
  if (!patterned.length) return undefined;
  const pattern = patterned.map(([it]) => it).join('|');
  return [INTEGER_KEYS.get(pattern) ?? { type: 'string', pattern }, patterned[0][1]];
}

/**
 * @param {import('./frame.js').Place} place
 * @returns {{ content: Child, read(path: string, taken: string[]): [string, unknown][] } | undefined} If it has any.
 */
export function entriesOf({ name, schema, root }) {
  const [keySchema, valueSchema] = entrySchemas(schema) ?? [];
  if (!keySchema || !valueSchema) return undefined;
  const { content, all } = rows(name, schema.minProperties, schema.maxProperties, (nth) => [
    field(`${name} key ${nth}`, keySchema, root),
    field(`${name} value ${nth}`, valueSchema, root),
  ]);
  /** @type {(path: string, taken: string[]) => [string, unknown][]} */
  const read = (path, taken) => {
    const seen = new Set(taken);
    return all().map(([keyField, valueField]) => {
      const given = keyField.read('');
      const key = String(given ?? '');
      delete keyField.element.dataset.path;
      keyField.element.dataset.quoted = key;
      if (given !== undefined && seen.has(key)) flag(keyField.element, 'This key is taken.');
      seen.add(key);
      valueField.element.dataset.alias = pathTo(path, spelledByRules(key));
      if (spelledByRules(key) === key) delete valueField.element.dataset.alias;
      return [key, valueField.read(pathTo(path, key))];
    });
  };
  return { content, read };
}
