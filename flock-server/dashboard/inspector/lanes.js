// The subjects of a deciding agent, in one lane for each option.

import { get } from '../api.js';
import { h } from '../dom.js';
import { count, percent } from '../format.js';
import { link, rowLink } from '../links.js';
import { param } from '../live/address.js';
import { placeOf } from '../live/selection.js';
import { thumbnail } from '../values/thumbnail.js';
import { artifactGist } from '../views/marks.js';
import { badge, section, steadyList } from '../widgets.js';

const [FIRST_SHOWN, MAX_SHOWN] = [6, 500];

/** @param {Lane['items'][number]} item @returns {HTMLElement} */
function subjectRow({ decision, subject }) {
  const { choice, probabilities, refused } = /** @type {Decision} */ (decision.payload);
  const [likeliest] = Object.entries(probabilities).sort((a, b) => b[1] - a[1]);
  const note = decision.produced_by === 'external' ? `by ${decision.answered_by ?? 'a person'}`
    : refused ? 'refused'
    : choice === null ? likeliest && `${likeliest[0]}? ${percent(likeliest[1])}`
    : choice in probabilities && percent(probabilities[choice]);
  return rowLink(decision.id, placeOf({ kind: 'artifact', id: (subject ?? decision).id }), false,
    subject && thumbnail(subject), h('span.excerpt', subject ? artifactGist(subject) : 'Its subject is gone, or hidden.'),
    h('small', note));
}

/** @param {Lane} lane @param {number} limit @returns {HTMLElement} */
function laneColumn({ option, total, items }, limit) {
  const name = option ?? 'unsure';
  return h('div.lane', { 'data-key': option ?? '', role: 'group', 'aria-label': name },
    h('div.head', h('b', { title: name }, name), badge(count(total), option === null && total ? 'warn' : undefined)),
    steadyList(String(limit), items.map(subjectRow)),
    total > limit && limit < MAX_SHOWN && link('Show more', { lanes: String(Math.min(4 * limit, MAX_SHOWN)) }));
}

/** @param {string} agent @returns {Promise<() => Child>} It draws nothing for an agent that decides nothing. */
export async function fetchLanes(agent) {
  const limit = Number(param('lanes')) || FIRST_SHOWN;
  /** @type {{ questions: { type: string, lanes: Lane[] }[] }} */
  const { questions } = await get(['agents', agent, 'lanes'], { limit });
  return () => questions.map(({ type, lanes }) =>
    section(`Decided: ${type}`, h('div.lanes', lanes.map((lane) => laneColumn(lane, limit)))));
}
