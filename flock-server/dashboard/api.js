// Calls the server as whoever holds the token.

const TOKEN = 'flock.token';

/** A reply that is not a success. Its status is 0 if none came. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message @param {string} [field] */
  constructor(status, message, field) {
    super(message);
    this.status = status;
    this.field = field;
  }
}

/** Moves a token out of the address bar, where others could read it. @returns {boolean} Whether there was one. */
export function adoptToken() {
  const given = /^#token=(.+)/.exec(location.hash)?.[1];
  if (!given) return false;
  sessionStorage.setItem(TOKEN, decodeURIComponent(given));
  history.replaceState(null, '', location.pathname + location.search);
  return true;
}

/** @returns {string} */
export function token() {
  return sessionStorage.getItem(TOKEN) ?? '';
}

/** Reloads, so that nothing of the last caller stays on the page. @param {string} value @returns {void} */
export function switchToken(value) {
  sessionStorage.setItem(TOKEN, value);
  location.reload();
}

/** Keeps the digits of a 64-bit integer, which a number would round. @param {string} text @returns {any} */
export function parse(text) {
  if (!/\d{16}/.test(text)) return JSON.parse(text);
  /** @type {(key: string, value: unknown, context?: { source?: string }) => unknown} */
  const revive = (_, value, { source = '' } = {}) =>
    /^-?\d+$/.test(source) && !Number.isSafeInteger(value) ? BigInt(source) : value;
  return JSON.parse(text, revive);
}

/** @param {unknown} value @param {number} [indent] @returns {string} */
export function stringify(value, indent) {
  return JSON.stringify(value, (_, it) => (typeof it === 'bigint' ? JSON.rawJSON(String(it)) : it), indent);
}

/** Leaves out what is empty. @param {Params} params @returns {string} */
export function queryString(params) {
  const pairs = Object.entries(params).flatMap(([name, values]) =>
    [values].flat().flatMap((value) => (value ? [[name, String(value)]] : [])),
  );
  return pairs.length ? `?${new URLSearchParams(pairs)}` : '';
}

/**
 * @param {string} url
 * @param {{ method?: string, body?: string, headers?: Record<string, string> }} [options]
 * @returns {Promise<Response>} Whatever its status.
 */
export async function send(url, options = {}) {
  const headers = new Headers(options.headers);
  if (token()) headers.set('authorization', `Bearer ${token()}`);
  if (options.body) headers.set('content-type', 'application/json');
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new Refusal(0, 'The server does not answer.');
  });
  if (response.status === 401) dispatchEvent(new Event('unauthorized'));
  return response;
}

/** @param {Response} response @returns {Promise<Response>} The same, unless it is a refusal. */
export async function accepted(response) {
  if (response.ok) return response;
  /** @type {{ detail?: string | { loc: string[], msg: string }[], field?: string }} */
  const { detail = `${response.status} ${response.statusText}`, field } = await response.json().catch(() => ({}));
  const message = Array.isArray(detail) ? detail.map((it) => `${it.loc.join('.')}: ${it.msg}`).join('\n') : detail;
  throw new Refusal(response.status, message, field);
}

/** @param {string | string[]} path Segments are escaped. @returns {string} */
function apiUrl(path) {
  return `api/v1/${Array.isArray(path) ? path.map(encodeURIComponent).join('/') : path}`;
}

/** @param {string | string[]} path @param {Params} [params] @returns {Promise<any>} */
export async function get(path, params = {}) {
  const response = await accepted(await send(apiUrl(path) + queryString(params)));
  return parse(await response.text());
}

/** @param {string | string[]} path @param {unknown} [body] @returns {Promise<any>} */
export async function post(path, body = {}) {
  const response = await accepted(await send(apiUrl(path), { method: 'POST', body: stringify(body) }));
  return parse(await response.text());
}
