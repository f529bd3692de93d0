// Finds what an id means, also in the short form that the page shows.

import { get } from '../api.js';
import { h } from '../dom.js';
import { link } from '../links.js';
import { param, redirect } from './address.js';
import { Resource } from './resource.js';
import { hasInspector } from './selection.js';

/** @param {string} text @returns {Promise<FoundId[]>} */
export async function findId(text) {
  /** @type {{ items: FoundId[] }} */
  const { items } = await get(['ids', text.trim()]);
  if (items.length) return items;
  // The id of a trace or a span stands for its cascade. A server without the `otel` feature has no such route.
  /** @type {{ items: { correlation_id: string | null }[] }} */
  const traces = await get('traces', { id: text.trim(), limit: 1 }).catch(() => ({ items: [] }));
  return traces.items.flatMap(({ correlation_id: id }) => (id ? [{ kind: 'cascade', id, correlation_id: id }] : []));
}

/** A parameter that names a cascade. Whatever id it is given, it becomes the whole id of the cascade that has that. */
export class CascadeParam {
  #name;
  /** @type {Resource<FoundId[] | undefined>} */
  #found;

  /** @param {string} name */
  constructor(name) {
    this.#name = name;
    this.#found = new Resource(() => this.#resolve(), { restMs: 2000, about: () => param(name) });
  }

  /** @returns {void} */
  load() {
    const isSettled = this.#found.subject === JSON.stringify(param(this.#name)) && this.#found.value?.length;
    if (!isSettled) this.#found.refresh();
  }

  /** @param {FoundId} found @returns {Place} */
  #placeOf({ kind, id, correlation_id: cascade }) {
    return { [this.#name]: cascade, ...(hasInspector() && { selected: `${kind}:${id}` }) };
  }

  /** @returns {Promise<FoundId[] | undefined>} */
  async #resolve() {
    const text = param(this.#name);
    if (!text) return undefined;
    const found = await findId(text);
    const named = found.find((it) => it.kind === 'cascade' && it.id === text);
    if (!named && found.length === 1 && text === param(this.#name)) redirect(this.#placeOf(found[0]));
    return named ? [named] : found;
  }

  /** @returns {Child} Why the id leads to no cascade. */
  notice() {
    const found = this.#found.value;
    if (!found || found.length === 1) return null;
    if (!found.length) return h('p.banner', 'No cascade, artifact or run that you may see has this id.');
    return h('p.banner', 'Several have this id:',
      found.map((it) => [' ', link(`${it.kind} ${it.id}`, this.#placeOf(it))]));
  }
}
