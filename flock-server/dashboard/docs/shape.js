// A schema as a tree that opens a level at a time, since a type may hold itself.

import { stringify } from '../api.js';
import { h } from '../dom.js';
import { choicesOf, rulesOf, unwrap } from '../schema.js';
import { lazyDetails } from '../widgets.js';

/** @param {Schema} schema @param {Schema} root @returns {[string, Schema, boolean?][]} And whether each is optional. */
function partsOf(schema, root) {
  if (choicesOf(schema)) return [];
  const branches = (schema.oneOf ?? schema.anyOf ?? []).map((/** @type {Schema} */ it) => [`or ${it.title ?? ''}`, it]);
  const fields = Object.entries(schema.properties ?? {})
    .map(([name, it]) => [name, it, !schema.required?.includes(name)]);
  const spread = (schema.allOf ?? []).map((/** @type {Schema} */ it) => ['and', it]);
  const places = Object.entries(schema.prefixItems ?? []).map(([at, it]) => [`[${at}]`, it]);
  const [patterned] = Object.values(schema.patternProperties ?? {});
  const item = schema.items ?? patterned ?? schema.additionalProperties ?? schema.unevaluatedProperties;
  return [...fields, ...branches, ...spread, ...places, ...(typeof item === 'object' ? [['each', item]] : [])];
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
  return partsOf(schema, root).length ? lazyDetails('', line, () => shape(given, root)) : h('div', line);
}
