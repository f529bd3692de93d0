// The control for a struct or a map. With serde's `flatten`, one object has fields, enums and a map's entries.

import { h } from '../../dom.js';
import { resolve } from '../../schema.js';
import { bare, field, isFixed } from './field.js';
import { frame, pathTo } from './frame.js';
import { checkSize } from './limits.js';
import { entriesOf } from './maps.js';
import { tagOf, variantControl, variantsOf } from './variants.js';

/** @typedef {import('./frame.js').Control} Control */
/** @typedef {import('./frame.js').Place} Place */
/** @typedef {{ element: Child, read(path: string): [string, unknown][] }} Part */

/** @param {Schema} schema @param {Schema} root @returns {Part[]} */
function namedParts({ properties = {}, required = [] }, root) {
  return Object.entries(properties).map(([name, given]) => {
    const [schema, isRequired] = [bare(given, root), required.includes(name)];
    if (isRequired && isFixed(schema)) return { element: null, read: () => [[name, schema.const ?? null]] };
    const { element, read } = field(name, given, root, !isRequired);
    return { element, read: (path) => [[name, read(pathTo(path, name))]] };
  });
}

/** A unit variant is then a key. @param {Schema} variant @returns {Schema} As it is written when it is flattened. */
function flattened(variant) {
  if (typeof variant.const !== 'string') return variant;
  const { const: name, description } = variant;
  return { type: 'object', description, properties: { [name]: { type: 'null' } }, required: [name] };
}

/** The name of a flattened field is not in the schema. @param {Schema} schema @param {Schema} root @returns {Part} */
function enumPart(schema, root) {
  const all = variantsOf(schema);
  const oneOf = all.filter((it) => Object.keys(it).length > 0 && it.type !== 'null').map(flattened);
  const [name, isOptional] = [tagOf(oneOf[0] ?? {}) ?? 'variant', oneOf.length < all.length];
  const control = variantControl({ name, schema: { oneOf }, root, isOptional });
  /** @param {string} path */
  const readChosen = (path) => {
    const value = control.read(path);
    if (value === undefined && !isOptional) throw new Error(control.demand);
    return value;
  };
  const { element, read } = frame(name, { ...control, read: readChosen }, isOptional ? 'optional' : '');
  return { element, read: (path) => Object.entries(read(path) ?? {}) };
}

/** @param {Schema} schema @param {Schema} root @returns {Part[]} */
function partsOf(schema, root) {
  const enums = [schema.oneOf, schema.anyOf].filter(Boolean).map((oneOf) => enumPart({ oneOf }, root));
  const more = (schema.allOf ?? []).flatMap((/** @type {Schema} */ it) => partsOf(resolve(it, root), root));
  return [...namedParts(schema, root), ...enums, ...more];
}

/** @param {Place} place @returns {Control} */
export function objectControl(place) {
  const { schema, root } = place;
  const [parts, entries] = [partsOf(schema, root), entriesOf(place)];
  /** @param {string} path */
  const read = (path) => {
    const named = parts.flatMap((it) => it.read(path));
    const free = entries?.read(path, named.map(([name]) => name)) ?? [];
    const given = named.filter(([, value]) => value !== undefined);
    checkSize(given.length + free.length, schema.minProperties, schema.maxProperties, 'item');
    // Unlike an assignment, this takes `__proto__` as a name like any other.
    return Object.fromEntries([...given, ...free]);
  };
  return { content: h('div.parts', parts.map((it) => it.element), entries?.content), read };
}
