// Finds the part of a schema that describes a given value.

import { choicesOf, unwrap } from '../schema.js';

/** @param {unknown} value @returns {value is Record<string, unknown>} */
export function isRecord(value) {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** Goes by types, tags and required fields, which tell variants apart. @type {(value: any, schema: Schema) => boolean} */
function fits(value, schema) {
  const type = Array.isArray(value) ? 'array' : typeof value === 'bigint' ? 'number' : typeof value;
  const types = [schema.type ?? type].flat().map((it) => (it === 'integer' ? 'number' : it));
  if (!types.includes(type) || choicesOf(schema)?.includes(value) === false) return false;
  if (!isRecord(value)) return true;
  /** @param {string} name */
  const isThere = (name) => name in value && choicesOf(schema.properties?.[name] ?? {})?.includes(value[name]) !== false;
  return (schema.required ?? []).every(isThere);
}

/** @param {unknown} value @param {Schema | boolean | undefined} given @param {Schema} root @returns {Schema} */
export function schemaOf(value, given, root) {
  const { oneOf, anyOf, allOf = [], ...own } = unwrap(given ?? {}, root);
  /** @type {Schema[]} */
  const variants = (oneOf ?? anyOf ?? []).map((/** @type {Schema} */ it) => unwrap(it, root));
  const parts = [...allOf, ...variants.filter((it) => fits(value, it)).slice(0, 1)];
  return parts.map((part) => schemaOf(value, part, root)).reduce((whole, part) => {
    return { ...part, ...whole, type: whole.type ?? part.type, properties: { ...part.properties, ...whole.properties } };
  }, own);
}
