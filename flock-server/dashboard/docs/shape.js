// A schema as a tree that opens a level at a time, since a type may hold itself.

import { stringify } from '../api.js';
import { h } from '../dom.js';
import { choicesOf, rulesOf, unwrap } from '../schema.js';

/** @param {string} kind @param {Child} summary @param {() => HTMLElement} content @returns {HTMLElement} */
export function lazily(kind, summary, content) {
  const element = h('details', { class: kind }, h('summary', summary));
  element.addEventListener('toggle', () => element.append(content()), { once: true });
  return element;
}

/** @param {Schema} schema @param {Schema} root @returns {[string, Schema, boolean?][]} And whether each is optional. */
function partsOf(schema, root) {
  if (choicesOf(schema)) return [];
  const branches = (schema.oneOf ?? schema.anyOf ?? []).map((/** @type {Schema} */ it) => [`or ${it.title ?? ''}`, it]);
  const fields = Object.entries(schema.properties ?? {}).map(([name, it]) => [name, it, !schema.required?.includes(name)]);
  const item = schema.items ?? schema.additionalProperties;
  const inner = typeof item === 'object' && [item].filter((it) => unwrap(it, root).type !== undefined);
  return [...fields, ...branches, ...(inner || []).map((it) => ['each', it])];
}

/** @param {Schema} given @param {Schema} root @returns {HTMLElement} */
export function shape(given, root) {
  const whole = unwrap(given, root);
  const parts = partsOf(whole, root);
  return h('div.shape', parts.length ? parts.map((it) => row(it, root)) : row(['', given], root));
}

/** @param {[string, Schema, boolean?]} part @param {Schema} root @returns {HTMLElement} */
function row([name, given, isOptional], root) {
  const schema = unwrap(given, root);
  const type = schema.type ?? (schema.properties ? 'object' : schema.oneOf || schema.anyOf ? 'one of' : 'any');
  const kind = (choicesOf(schema)?.map((it) => stringify(it)) ?? [type].flat()).join(' | ');
  const notes = [isOptional && 'optional', ...rulesOf(schema), schema.description].filter(Boolean).join(' · ');
  const line = [name && h('code', name), h('span.kind', kind, schema.isNullable && ' | null'), h('small', notes)];
  return partsOf(schema, root).length ? lazily('', line, () => shape(given, root)) : h('div', line);
}
