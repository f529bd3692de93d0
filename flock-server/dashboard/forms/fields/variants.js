// Controls for a yes or no and for enums. Nothing is chosen until a person chooses, so nobody agrees by accident.

import { stringify } from '../../api.js';
import { h } from '../../dom.js';
import { choicesOf, resolve } from '../../schema.js';
import { bare, controlFor, field, isFixed } from './field.js';
import { objectControl } from './objects.js';

/** @typedef {import('./frame.js').Control} Control */
/** @typedef {import('./frame.js').Place} Place */

/** @type {Record<string, string>} */
const TYPE_NAMES = {
  null: 'Nothing', boolean: 'Yes or no', integer: 'Whole number', number: 'Number', string: 'Text', array: 'List',
};

/** @param {unknown} value @returns {string} */
function textOf(value) {
  return typeof value === 'string' ? value : stringify(value);
}

/** @param {Attributes[]} options @param {boolean} isOptional @returns {HTMLSelectElement} Its first option is blank. */
function select(options, isOptional) {
  const option = (/** @type {Attributes} */ { text, ...attributes }) => h('option', attributes, String(text));
  return h('select', [{ value: '', text: isOptional ? 'Not set' : 'Choose…' }, ...options].map(option));
}

/** @param {Place} place @returns {Control} */
export function choiceControl({ schema, isOptional }) {
  const values = choicesOf(schema)?.filter((it) => it !== null) ?? [true, false];
  const text = (/** @type {unknown} */ it) => (it === true ? 'Yes' : it === false ? 'No' : textOf(it));
  const input = select(values.map((it) => ({ value: textOf(it), text: text(it) })), isOptional);
  return { content: input, input, demand: 'Choose one.', read: () => values[input.selectedIndex - 1] };
}

/** @param {Schema} schema @returns {Schema[]} One for each variant. */
export function variantsOf(schema) {
  return (schema.oneOf ?? schema.anyOf).flatMap((/** @type {Schema | boolean} */ it) => {
    if (typeof it === 'boolean') return it ? [{}] : [];
    if (it.enum) return it.enum.map((/** @type {unknown} */ value) => ({ const: value, description: it.description }));
    return (it.oneOf || it.anyOf) && Object.keys(it).length === 1 ? variantsOf(it) : [it];
  });
}

/** @param {Schema} variant @returns {string | undefined} The field that names it, in a tagged enum. */
export function tagOf({ required, properties }) {
  return required?.find((/** @type {string} */ name) => typeof properties?.[name]?.const === 'string');
}

/** The schema of an untagged enum has no names. @param {Schema} variant @param {Schema} root @returns {string} */
function nameOf(variant, root) {
  const schema = resolve(variant, root);
  const [tag, fields] = [tagOf(variant), Object.keys(schema.properties ?? {})];
  if ('const' in variant) return textOf(variant.const);
  if (tag) return variant.properties[tag].const;
  const typeName = variant.$ref && decodeURIComponent(variant.$ref.split('/').slice(1).at(-1) ?? '');
  const [type] = [schema.type].flat();
  return typeName || schema.title || fields.join(', ') || TYPE_NAMES[type] || (type ? 'Map' : 'JSON');
}

/** @param {Place} place @returns {Control} For what the variant holds. It lies at the enum's own path. */
function contentOf({ name, schema: variant, root }) {
  const schema = bare({ ...variant, description: undefined }, root);
  if (isFixed(schema)) return { content: null, read: () => schema.const ?? null };
  if (controlFor(schema) === objectControl && !schema.isNullable) {
    return objectControl({ name, schema, root, isOptional: false });
  }
  const { element, read } = field(name, schema, root);
  return { content: h('div.parts', element), read };
}

/** @param {Place} place @returns {Control} */
export function variantControl({ schema, root, isOptional }) {
  const variants = variantsOf(schema);
  const names = variants.map((it) => nameOf(it, root))
    .map((name, at, all) => (all.indexOf(name) === all.lastIndexOf(name) ? name : `${name} (${at + 1})`));
  const input = select(names.map((text, at) => ({ value: text, text, title: variants[at].description })), isOptional);
  /** Made when they are chosen, since a type may hold itself, and kept with what was typed. @type {Field[]} */
  const made = [];
  const holder = h('div');
  input.onchange = () => {
    const at = input.selectedIndex - 1;
    if (at >= 0 && !made[at]) {
      const { content, read } = contentOf({ name: names[at], schema: variants[at], root, isOptional: false });
      made[at] = { element: h('div', h('small.prose', resolve(variants[at], root).description), content), read };
    }
    holder.replaceChildren(made[at]?.element ?? '');
  };
  /** @param {string} path */
  const read = (path) => {
    const chosen = made[input.selectedIndex - 1];
    // What is chosen is not blank, even if it is at fault.
    return chosen && (chosen.read(path) ?? null);
  };
  return { content: [input, holder], input, demand: 'Choose one.', read };
}
