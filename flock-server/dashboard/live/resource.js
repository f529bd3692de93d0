// Something that is fetched again and again.

import { paced } from './pace.js';

/** Hears `change` whenever there is something new to draw. */
export const changes = new EventTarget();

/** @returns {void} */
export function changed() {
  changes.dispatchEvent(new Event('change'));
}

/** @template T */
export class Resource {
  /** @type {T | undefined} */
  value;
  /** @type {unknown} Why the last fetch failed. */
  error;
  #fetch;
  #started = 0;
  #shown = 0;

  /** @param {() => Promise<T>} fetch @param {number} [restMs] */
  constructor(fetch, restMs = 400) {
    this.#fetch = fetch;
    /** For when the answer may have changed. */
    this.refresh = paced(() => this.#load(), restMs);
  }

  /** For when the question has changed: replies to the old one are dropped. @returns {Promise<void>} */
  reload() {
    this.#shown = this.#started;
    return this.#load();
  }

  /** Also forgets the old answer at once. @returns {Promise<void>} */
  reset() {
    this.value = this.error = undefined;
    changed();
    return this.reload();
  }

  /** @returns {Promise<void>} */
  async #load() {
    const turn = ++this.#started;
    const outcome = await this.#fetch().then((value) => ({ value, error: undefined }), (error) => ({ error }));
    if (turn <= this.#shown) return;
    this.#shown = turn;
    Object.assign(this, outcome);
    changed();
  }
}
