// The payload of an artifact. Lists have only previews, so it is fetched here, once.

import { get } from '../api.js';
import { h, kept } from '../dom.js';
import { flock } from '../live/flock.js';
import { button, problem } from '../widgets.js';
import { valueViewer } from './viewer.js';

/** @param {{ payload?: unknown, type: string, inner?: unknown }} artifact @returns {HTMLElement} */
export function viewerOf({ payload, type, inner }) {
  // An inner workflow's type is not the flock's type of that name.
  return valueViewer(payload, { title: type, schema: inner ? undefined : flock.types.get(type)?.schema });
}

/** @param {string} id @returns {HTMLElement} */
export function payloadOf(id) {
  return kept(`payload ${id}`, () => {
    const holder = h('div', h('p.muted', 'Loading…'));
    /** @returns {Promise<void>} */
    const load = () => get(['artifacts', id]).then(
      (artifact) => holder.replaceChildren(viewerOf(artifact)),
      (error) => holder.replaceChildren(problem(error), button('Try again', load, 'small')),
    );
    load();
    return holder;
  });
}
