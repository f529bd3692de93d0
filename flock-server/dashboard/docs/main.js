// The page of the API, made from the server's OpenAPI document.

import { accepted, get, isRefusal, parse, send } from '../api.js';
import { h } from '../dom.js';
import { applyTheme, brand, caller, signInPrompt, themeButton } from '../masthead.js';
import { token } from '../token.js';
import { badge, lazyDetails, problem, section } from '../widgets.js';
import { shape } from './shape.js';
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
  return lazyDetails('entry', head, (element) =>
    h('div', section('Request', body(requestBody)), section('Reply', body(responses[200])),
      section('Try it', tryOut(route, element))));
}

/** A link cannot carry the token, so it leads to the copy that this page has. @param {string} text @returns {Child} */
function links(text) {
  const copy = URL.createObjectURL(new Blob([text], { type: 'application/json;charset=utf-8' }));
  return [
    h('a', { href: token() ? copy : 'openapi.json', target: '_blank' }, 'openapi.json'), ', which you can also ',
    h('a', { href: copy, download: 'openapi.json' }, 'download'),
  ];
}

/** @param {string} text The document. @returns {Child[]} */
function page(text) {
  /** @type {Schema} */
  const root = parse(text);
  /** @type {Operation[]} */
  const routes = Object.entries(root.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, operation]) => ({ ...operation, path, method })));
  const payloads = Object.entries(root.components.schemas).filter(([name]) => name.startsWith('payload.'));
  return [
    h('div', h('h2', `${root.info.title} API`),
      h('p.muted', 'What each route takes and gives. The same is in ', links(text), '.'),
      h('p.muted', 'What you send from here is real: a publish starts agents, and a run may call a model.')),
    [...Map.groupBy(routes, (it) => it.tags[0])].map(([tag, all]) => section(tag, all.map((it) => entry(it, root)))),
    section('Payloads', payloads.map(([name, schema]) =>
      lazyDetails('entry', [h('code', name.slice('payload.'.length)), schema.description],
        () => h('div', shape(schema, root))))),
    section('Refusals', shape(root.components.schemas.Refusal, root)),
  ];
}

/** @returns {Promise<Child>} */
async function load() {
  try {
    return page(await (await accepted(await send('openapi.json'))).text());
  } catch (error) {
    return isRefusal(error, 401) ? signInPrompt() : problem(error);
  }
}

applyTheme();
addEventListener('token', () => location.reload());
const me = await get('me').catch(() => undefined);
document.body.append(
  h('header.masthead', brand('API'), h('nav.tabs'), h('a.quiet', { href: 'dashboard' }, 'Dashboard'), caller(me),
    themeButton()),
  h('main', await load()),
);
