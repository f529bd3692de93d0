// Calls the server as whoever holds the token.

import { isUsable, noteVerdict, token } from './token.js';

/** How long a read waits for its reply to begin. */
const PATIENCE_MS = 30_000;

/** A reply that is not a success. Its status is 0 if none came. */
export class Refusal extends Error {
  /** @param {number} status @param {string} message @param {string} [field] */
  constructor(status, message, field) {
    super(message);
    this.status = status;
    this.field = field;
  }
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
 * @param {{ method?: string, body?: string, headers?: Record<string, string>, signal?: AbortSignal }} [options]
 * @returns {Promise<Response>} Whatever its status.
 */
export async function send(url, options = {}) {
  const headers = new Headers(options.headers);
  if (token()) {
    if (!isUsable(token())) throw new Refusal(401, 'This is no token.');
    headers.set('authorization', `Bearer ${token()}`);
    // A server without authentication would otherwise take a token that it does not know for an anonymous caller.
    headers.set('prefer', 'handling=strict');
  }
  if (options.body) headers.set('content-type', 'application/json');
  const used = token();
  const response = await fetch(url, { ...options, headers }).catch(noReply);
  if (used === token() && (response.ok || response.status === 401)) noteVerdict(response.ok);
  return response;
}

/** @returns {never} */
function noReply() {
  throw new Refusal(0, 'The server does not answer.');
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
export function apiUrl(path) {
  return `api/v1/${Array.isArray(path) ? path.map(encodeURIComponent).join('/') : path}`;
}

/** @param {Response} response @returns {Promise<any>} */
async function readJson(response) {
  return parse(await (await accepted(response)).text().catch(noReply));
}

/** @param {string | string[]} path @param {Params} [params] @param {number} [patienceMs] @returns {Promise<any>} */
export async function get(path, params = {}, patienceMs = PATIENCE_MS) {
  const waiting = new AbortController();
  const timer = setTimeout(() => waiting.abort(), patienceMs);
  const reply = send(apiUrl(path) + queryString(params), { signal: waiting.signal });
  return readJson(await reply.finally(() => clearTimeout(timer)));
}

/**
 * @param {string | string[]} path
 * @param {unknown} [body]
 * @param {string} [key] With the same one, a request that is sent again is not carried out again.
 * @returns {Promise<any>}
 */
export async function post(path, body = {}, key) {
  const headers = key ? { 'idempotency-key': key } : undefined;
  return readJson(await send(apiUrl(path), { method: 'POST', body: stringify(body), headers }));
}

/** @param {unknown} error @param {...number} statuses @returns {error is Refusal} */
export function isRefusal(error, ...statuses) {
  return error instanceof Refusal && statuses.includes(error.status);
}
