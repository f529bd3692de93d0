// A form that sends one request to a route.

import { parse, queryString, send, stringify } from '../api.js';
import { h } from '../dom.js';
import { form } from '../forms/form.js';
import { rulesOf, sampleOf } from '../schema.js';
import { badge, json, labelled, listed } from '../widgets.js';

/** @param {Operation} operation @param {Schema} root @returns {HTMLElement} */
export function tryOut({ method, path, parameters, requestBody }, root) {
  const fields = parameters.map((it) => ({ ...it, input: h('input') }));
  const schema = requestBody?.content['application/json'].schema;
  const body = schema && h('textarea.code', { spellcheck: 'false' }, stringify(sampleOf(schema, root), 2));
  /** @param {string} place @returns {Record<string, any>} */
  const given = (place) => Object.fromEntries(fields.filter((it) => it.in === place && it.input.value).map(
    ({ name, schema, input }) => [name, schema.type === 'array' ? listed(input.value) : input.value]));

  const submit = async () => {
    const url = path.slice(1).replaceAll(/\{(\w+)\}/g, (_, name) => {
      if (!given('path')[name]) throw new Error(`Enter the ${name}.`);
      return encodeURIComponent(given('path')[name]);
    });
    const reply = await send(url + queryString(given('query')), { method, body: body?.value, headers: given('header') });
    const text = await reply.text();
    const isJson = reply.headers.get('content-type') === 'application/json';
    return [h('div', badge(reply.status, reply.ok ? 'good' : 'bad')), isJson ? json(parse(text)) : h('pre.json', text)];
  };
  const controls = fields.map(({ name, input, description, schema, in: place }) =>
    labelled(name, input, [`In the ${place}`, ...rulesOf(schema), description].filter(Boolean).join(' · ')));
  return form([controls, body && labelled('Body', body)], 'Send', submit);
}
