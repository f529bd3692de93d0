// Chooses the control for a schema, and decides what it means to leave one blank.

import { stringify } from '../../api.js';
import { h } from '../../dom.js';
import { choicesOf, resolve, rulesOf, unwrap } from '../../schema.js';
import { dropdown } from '../../widgets.js';
import { durationControl, isDuration } from './durations.js';
import { fileControl } from './files.js';
import { frame } from './frame.js';
import { listControl, tupleControl } from './lists.js';
import { decimalControl, numberControl } from './numbers.js';
import { objectControl } from './objects.js';
import { jsonControl, textControl } from './texts.js';
import { isTime, timeControl } from './times.js';
import { choiceControl, variantControl } from './variants.js';

/** @typedef {import('./frame.js').Control} Control */
/** @typedef {import('./frame.js').Place} Place */

/** How many newtypes around an `Option` are looked through. A type may be nothing but that, without end. */
const MAX_WRAPPERS = 8;

/** @param {Schema | boolean} given @param {Schema} root @returns {Schema} With no `Option` left around it. */
export function bare(given, root) {
  let schema = resolve(given, root);
  for (let left = MAX_WRAPPERS; left > 0; left--) {
    const inner = unwrap(schema, root);
    schema = { ...inner, isNullable: schema.isNullable || inner.isNullable };
  }
  return schema;
}

/** @param {Schema} schema @returns {boolean} Whether it has only one value, which nobody needs to enter. */
export function isFixed(schema) {
  return 'const' in schema || schema.type === 'null';
}

/** @param {Place} place @returns {Control} */
function fixedControl({ schema }) {
  return { content: h('small', 'Nothing to enter.'), read: () => schema.const ?? null };
}

/** @param {Schema} schema @returns {(place: Place) => Control} */
export function controlFor(schema) {
  const types = [schema.type].flat();
  if (isFixed(schema)) return fixedControl;
  if (isTime(schema)) return timeControl;
  if (isDuration(schema)) return durationControl;
  if (schema.type === 'object' || schema.properties || schema.allOf) return objectControl;
  if (schema.oneOf || schema.anyOf) return variantControl;
  if (schema.type === 'boolean' || choicesOf(schema)) return choiceControl;
  if (schema.type === 'array') return schema.prefixItems ? tupleControl : listControl;
  if (schema.type === 'integer' || schema.type === 'number') return numberControl;
  if (schema.type === 'string') return schema.format === 'data-url' ? fileControl : textControl;
  return types.includes('string') && types.includes('number') && schema.pattern ? decimalControl : jsonControl;
}

/** Those that have no blank state of their own. @type {Set<(place: Place) => Control>} */
const NEVER_BLANK = new Set([fixedControl, objectControl, tupleControl, listControl]);

/** Made only on demand, since a type may hold itself. @type {(name: string, make: () => Control) => Control} */
function switched(name, make) {
  /** @type {{ element: HTMLElement, read: Control['read'] } | undefined} */
  let inner;
  const [box, holder] = [h('input', { type: 'checkbox' }), h('div')];
  box.onchange = () => {
    if (!inner) {
      const { content, read } = make();
      inner = { element: h('div', content), read };
    }
    holder.replaceChildren(box.checked ? inner.element : '');
  };
  return {
    content: [h('label.check', box, `Set ${name}`), holder],
    read: (path) => (box.checked ? inner?.read(path) : undefined),
  };
}

/**
 * What a blank field may stand for. A default is shown and never sent, since it may be the time or a new id.
 * @param {Schema} schema
 * @param {boolean} mayBeAbsent
 * @returns {[string, unknown][]}
 */
function blanksOf(schema, mayBeAbsent) {
  /** @type {[string, unknown][]} */
  const blanks = [['the default', mayBeAbsent ? undefined : null]];
  if (!mayBeAbsent || (schema.default ?? '') === '') return blanks;
  if (schema.isNullable) blanks.push(['none', null]);
  if (controlFor(schema) === textControl && !schema.format) blanks.push(['empty text', '']);
  return blanks;
}

/** @param {Schema} schema @param {boolean} isOptional @returns {string} */
function rulesInWords(schema, isOptional) {
  // A picker says more than the name of its format.
  const rules = rulesOf(controlFor(schema) === textControl ? schema : { ...schema, format: undefined });
  const fallback = schema.default != null && stringify(schema.default);
  const optional = fallback && fallback.length <= 60 ? `default ${fallback}` : 'optional';
  return [isOptional && optional, ...(schema.prefixItems ? [] : rules)].filter(Boolean).join(' · ');
}

/**
 * @param {string} name
 * @param {Schema | boolean} given
 * @param {Schema} root
 * @param {boolean} [mayBeAbsent]
 * @returns {Field}
 */
export function field(name, given, root, mayBeAbsent = false) {
  const schema = bare(given, root);
  const isOptional = mayBeAbsent || schema.isNullable;
  const make = () => controlFor(schema)({ name, schema, root, isOptional });
  const control = isOptional && NEVER_BLANK.has(controlFor(schema)) ? switched(name, make) : make();
  const blanks = blanksOf(schema, mayBeAbsent);
  const ifBlank = dropdown(`If ${name} is blank`, blanks.map(([text]) => [text, `If blank: ${text}`]));
  /** @param {string} path */
  const read = (path) => {
    framed.element.dataset.path = path;
    const value = control.read(path);
    if (value !== undefined) return value;
    if (!isOptional && control.demand) throw new Error(control.demand);
    return isOptional ? blanks[ifBlank.selectedIndex][1] : undefined;
  };
  const content = [control.content, blanks.length > 1 && h('div.if-blank', ifBlank)];
  const framed = frame(name, { ...control, content, read }, rulesInWords(schema, isOptional), schema.description);
  return framed;
}
