// Makes the controls for a value from its schema. Reading them gives each the path that the server would name it by.

import { parse, stringify } from '../api.js';
import { h } from '../dom.js';
import { reason } from '../format.js';
import { choicesOf, rulesOf, sampleOf, unwrap } from '../schema.js';
import { button, dropdown, iconButton } from '../widgets.js';

/** @param {HTMLElement} element @param {string} message @returns {void} */
function flag(element, message) {
  element.append(h('small.fault', { role: 'alert' }, message));
  element.querySelector('input, textarea, select')?.setAttribute('aria-invalid', 'true');
}

/** @param {Schema} schema @param {Schema} root @returns {Field} */
function objectField(schema, root) {
  const fields = Object.entries(schema.properties ?? {}).map(([name, part]) => {
    return { name, ...field(name, part, root, !schema.required?.includes(name)) };
  });
  return {
    element: h('div.group', fields.map((it) => it.element)),
    read: (path) => Object.fromEntries(fields.map(({ name, read }) => [name, read(path ? `${path}.${name}` : name)])),
  };
}

/** @param {string} name @param {Schema} schema @param {Schema} root @returns {Field} */
export function listField(name, schema, root) {
  /** @type {Set<Field>} */
  const items = new Set();
  const rows = h('div');
  let made = 0;
  const add = () => {
    const item = field(`${name} ${++made}`, schema.items ?? {}, root);
    const row = h('div.list-item', item.element, iconButton('close', `Remove ${name} ${made}`, () => {
      items.delete(item);
      row.remove();
    }));
    items.add(item);
    rows.append(row);
  };
  for (let left = Math.min(schema.minItems ?? 0, 50); left > 0; left--) add();
  return {
    element: h('div.group', rows, button(`Add to ${name}`, add, 'small')),
    read: (path) => [...items].map((item, at) => item.read(`${path}[${at}]`)),
  };
}

/** Made only when it is asked for, since a type may hold itself. @type {(name: string, make: () => Field) => Field} */
function optionalField(name, make) {
  /** @type {Field | undefined} */
  let inner;
  const holder = h('div');
  const onchange = () => {
    inner = inner ? undefined : make();
    holder.replaceChildren(inner?.element ?? '');
  };
  const element = h('div', h('label.check', h('input', { type: 'checkbox', onchange }), `Set ${name}`), holder);
  return { element, read: (path) => inner?.read(path) };
}

/** @param {string} name @param {Schema} schema @param {Schema} root @param {boolean} isOptional @returns {Field} */
function leafField(name, schema, root, isOptional) {
  const choices = schema.type === 'boolean' ? [false, true] : choicesOf(schema)?.filter((it) => it !== null);
  if (choices) {
    const values = isOptional ? [undefined, ...choices] : choices;
    const element = dropdown(name, values.map((it) => [String(it ?? '')]));
    return { element, read: () => values[element.selectedIndex] };
  }
  const isNumber = schema.type === 'integer' || schema.type === 'number';
  const element = isNumber ? h('input', { inputmode: 'decimal' }) : h('textarea', { rows: 1 });
  element.ariaLabel = name;
  if (schema.default != null) element.placeholder = stringify(schema.default);
  // Maps, tuples and enums with fields are typed as JSON.
  if (!isNumber && schema.type !== 'string') {
    element.className = 'code';
    element.value = isOptional ? '' : stringify(sampleOf(schema, root));
  }
  const read = () => {
    const text = element.value;
    if (isOptional && !text) return undefined;
    if (schema.type === 'string') return text;
    if (!isNumber) return parse(text);
    if (schema.type === 'integer' && !/^\s*-?\d+\s*$/.test(text)) throw new Error('Enter a whole number.');
    if (!text.trim() || !Number.isFinite(Number(text))) throw new Error('Enter a number.');
    return schema.type === 'integer' ? BigInt(text) : Number(text);
  };
  return { element, read };
}

/**
 * @param {string} name
 * @param {Schema | boolean} given
 * @param {Schema} root
 * @param {boolean} [mayBeAbsent]
 * @returns {Field}
 */
export function field(name, given, root, mayBeAbsent = false) {
  const schema = unwrap(given, root);
  const isOptional = mayBeAbsent || schema.isNullable;
  const isList = schema.type === 'array' && !schema.prefixItems;
  const isObject = schema.type === 'object' && !(schema.oneOf || schema.anyOf || schema.additionalProperties);
  const make = () => (isList ? listField(name, schema, root) : objectField(schema, root));
  const control = !isList && !isObject ? leafField(name, schema, root, isOptional)
    : isOptional ? optionalField(name, make) : make();
  const rules = [isOptional && 'optional', ...rulesOf(schema)].filter(Boolean).join(' · ');
  const element = h('div.field', h('span.name', name, h('small', rules)),
    schema.description && h('small', schema.description), control.element);
  /** @param {string} path */
  const read = (path) => {
    element.dataset.path = path;
    try {
      return control.read(path) ?? (mayBeAbsent ? undefined : null);
    } catch (error) {
      return flag(element, reason(error));
    }
  };
  return { element, read };
}

/** @param {Field} whole @returns {unknown} It throws if a control holds something that is no value. */
export function readChecked({ element, read }) {
  element.querySelectorAll('.fault').forEach((it) => it.remove());
  element.querySelectorAll('[aria-invalid]').forEach((it) => it.removeAttribute('aria-invalid'));
  const value = read('');
  if (element.querySelector('.fault')) throw new Error('Correct the marked fields.');
  return value;
}

/** @param {Field} whole @param {string} path @param {string} message @returns {boolean} Whether it has that field. */
export function flagPath({ element }, path, message) {
  const found = element.querySelector(`[data-path="${CSS.escape(path)}"]`);
  if (found instanceof HTMLElement) flag(found, message);
  return found !== null;
}
