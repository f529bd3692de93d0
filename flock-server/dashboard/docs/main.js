// The page of the API, made from the server's OpenAPI document.

import { accepted, isRefusal, send } from '../api.js';
import { h } from '../dom.js';
import { applyTheme, brand, caller, signInPrompt, themeButton } from '../masthead.js';
import { badge, problem, section } from '../widgets.js';
import { lazily, shape } from './shape.js';
import { tryOut } from './try.js';

/** @param {Operation} route @param {Schema} root @returns {HTMLElement} */
function entry(route, root) {
  const { method, path, summary, requestBody, responses } = route;
  /** @param {Schema | undefined} message */
  const body = (message) => {
    const [[type, { schema }] = ['', {}]] = Object.entries(message?.content ?? {});
    return schema ? shape(schema, root) : type;
  };
  const head = [badge(method.toUpperCase(), method === 'get' ? 'good' : 'busy'), h('code', path), summary];
  return lazily('entry', head, () =>
    h('div', section('Request', body(requestBody)), section('Reply', body(responses[200])),
      section('Try it', tryOut(route, root))));
}

/** @param {Schema} root @returns {Child[]} */
function page(root) {
  /** @type {Operation[]} */
  const routes = Object.entries(root.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, path, method })));
  const payloads = Object.entries(root.components.schemas).filter(([name]) => name.startsWith('payload.'));
  return [
    h('div', h('h2', `${root.info.title} API`), h('p.muted', 'What each route takes and gives. The same is at ',
      h('a', { href: 'openapi.json' }, 'openapi.json'), '.')),
    [...Map.groupBy(routes, (it) => it.tags[0])].map(([tag, group]) => section(tag, group.map((it) => entry(it, root)))),
    section('Payloads', payloads.map(([name, schema]) =>
      lazily('entry', [h('code', name.slice('payload.'.length)), schema.description], () => h('div', shape(schema, root))))),
    section('Refusals', shape(root.components.schemas.Refusal, root)),
  ];
}

/** @param {string} url @returns {Promise<any>} */
async function read(url) {
  return (await accepted(await send(url))).json();
}

applyTheme();
addEventListener('token', () => location.reload());
const me = await read('api/v1/me').catch(() => undefined);
document.body.append(
  h('header.masthead', brand('API'), h('nav.tabs'), h('a.quiet', { href: 'dashboard' }, 'Dashboard'), caller(me),
    themeButton()),
  h('main', await read('openapi.json').then(page, (error) => (isRefusal(error, 401) ? signInPrompt() : problem(error)))),
);
