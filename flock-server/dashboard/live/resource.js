// Something that is fetched again and again.

import { paced } from './pace.js';

/** Hears `change` whenever there is something new to draw, and `address` when the user has moved. */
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
  /** What `value` is about. */
  subject = JSON.stringify('');
  #fetch;
  #about;
  #loadSoon;
  #started = 0;
  #shown = 0;

  /**
   * @param {() => Promise<T>} fetch
   * @param {{ restMs?: number, about?: () => unknown }} [options] `about` gives what `fetch` reads from the address.
   */
  constructor(fetch, { restMs = 400, about = () => '' } = {}) {
    this.#fetch = fetch;
    this.#about = about;
    this.#loadSoon = paced(() => this.#load(), restMs);
  }

  /** For when the answer may have changed. If the question has, the old answer goes at once. @returns {void} */
  refresh() {
    const subject = JSON.stringify(this.#about());
    if (subject === this.subject) return void this.#loadSoon();
    Object.assign(this, { subject, value: undefined, error: undefined });
    changed();
    this.reload();
  }

  /** Fetches at once, and drops the replies that are on their way. @returns {Promise<void>} */
  reload() {
    this.#shown = this.#started;
    return this.#load();
  }

  /** @returns {Promise<void>} */
  async #load() {
    // The address has moved on while its view was hidden. It is loaded when that is shown again.
    if (JSON.stringify(this.#about()) !== this.subject) return;
    const turn = ++this.#started;
    const outcome = await this.#fetch().then((value) => ({ value, error: undefined }), (error) => ({ error }));
    if (turn <= this.#shown) return;
    this.#shown = turn;
    Object.assign(this, outcome);
    changed();
  }
}
