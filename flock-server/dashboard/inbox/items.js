// What waits for a person. The server has two lists of that, which are one here.

import { get } from '../api.js';
import { Resource } from '../live/resource.js';

const COUNTED = 20;

/** The route of each list. */
export const SOURCES = { question: 'inbox', input: 'missing-inputs' };

/**
 * @typedef {keyof typeof SOURCES} Source
 * @typedef {InboxItem & { source: Source }} Item
 */

/**
 * @param {{ limit: number, cascade?: string, only?: string, after?: string }} wanted `after` is the `next` of a page.
 * @returns {Promise<{ items: Item[], next?: string }>} Oldest first.
 */
export async function fetchItems({ limit, cascade, only, after = '' }) {
  const sources = /** @type {Source[]} */ (Object.keys(SOURCES));
  const cursors = after.split('~');
  const lists = await Promise.all(sources.map(async (source, at) => {
    if (only && only !== source) return [];
    const params = { correlation_id: cascade, after: cursors[at], limit: limit + 1, preview: true };
    return /** @type {InboxItem[]} */ ((await get(SOURCES[source], params)).items).map((it) => ({ ...it, source }));
  }));
  // Each list keeps its own order, so that the last item taken from it is where it goes on.
  const items = [];
  while (items.length < limit && lists.some((it) => it.length)) {
    const [questions, inputs] = lists;
    const at = !inputs.length || (questions.length && questions[0].asked_at <= inputs[0].asked_at) ? 0 : 1;
    cursors[at] = String(lists[at][0].position);
    items.push(...lists[at].splice(0, 1));
  }
  return { items, next: lists.some((it) => it.length) ? cursors.join('~') : undefined };
}

/** @param {InboxItem} item @returns {string} What sort of thing it is. */
export function kindOf({ agents, decision, answer_type: type }) {
  if (agents) return `Lacks ${type}`;
  return decision ? 'Unsure decision' : type === 'flock.Approval' ? 'Tool approval' : 'Question';
}

/** @param {InboxItem} item @returns {string[]} */
export function askersOf({ agent = '', agents }) {
  return agents ?? [agent];
}

/** Such as `3` or `20+`, and empty for none. */
export const inboxSize = new Resource(async () => {
  const { items, next } = await fetchItems({ limit: COUNTED });
  return `${items.length || ''}${next ? '+' : ''}`;
}, { restMs: 2000 });
