// A form that sends one request to a route.

import { queryString, send } from '../api.js';
import { h } from '../dom.js';
import { form } from '../forms/form.js';
import { rulesOf } from '../schema.js';
import { labelled, listed } from '../widgets.js';
import { exampleChooser } from './examples.js';
import { shown } from './reply.js';

/** @param {Operation} operation @param {HTMLElement} entry Closing it ends a stream. @returns {HTMLElement} */
export function tryOut(operation, entry) {
  const { method, path, parameters, requestBody } = operation;
  const fields = parameters.map((it) => ({ ...it, input: h('input') }));
  const body = requestBody && h('textarea.code', { spellcheck: 'false' });
  const chooser = body && exampleChooser(operation, (text, segment) => {
    body.value = text;
    if (segment !== undefined) fields[0].input.value = segment;
  });
  // A browser has few connections to one server, and a stream keeps one.
  let latest = new AbortController();
  entry.addEventListener('toggle', () => entry.hasAttribute('open') || latest.abort());
  /** @param {string} place @returns {Record<string, any>} */
  const given = (place) => Object.fromEntries(fields.filter((it) => it.in === place && it.input.value).map(
    ({ name, schema, input }) => [name, schema.type === 'array' ? listed(input.value) : input.value]));

  /** @param {string} key */
  const submit = async (key) => {
    const url = path.slice(1).replaceAll(/\{(\w+)\}/g, (_, name) => {
      if (!given('path')[name]) throw new Error(`Enter the ${name}.`);
      return encodeURIComponent(given('path')[name]);
    });
    latest.abort();
    const { signal } = (latest = new AbortController());
    // The form promises that what got no reply can be sent again. A key that is typed in comes first.
    const request = { method, body: body?.value, headers: { 'idempotency-key': key, ...given('header') } };
    return shown(await send(url + queryString(given('query')), request), signal);
  };
  const controls = fields.map(({ name, input, description, schema, in: place }) =>
    labelled(name, input, [`In the ${place}`, ...rulesOf(schema), description].filter(Boolean).join(' · ')));
  return form([chooser, controls, body && labelled('Body', body, requestBody.description)], 'Send', submit);
}
