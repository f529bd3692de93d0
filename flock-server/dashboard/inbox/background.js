// What the subject of an item was made from. A review or a tool call says little without the draft or the request.

import { get } from '../api.js';
import { h, kept } from '../dom.js';
import { payloadOf } from '../values/payload.js';
import { artifactCard } from '../views/marks.js';
import { lazyDetails, problem, section } from '../widgets.js';

const SHOWN = 20;

/** @param {Artifact} artifact @param {number} at @returns {HTMLElement} Its payload is fetched when it is opened. */
function ancestor(artifact, at) {
  const element = lazyDetails('sheet-card', artifactCard(artifact), () => payloadOf(artifact.id));
  element.toggleAttribute('open', at === 0);
  return element;
}

/** @param {Artifact[]} subjects The first has its ancestors listed, nearest first. @returns {Child} */
export function background(subjects) {
  const [first] = subjects;
  return first?.parents.length > 0 && kept(`background ${first.id}`, () => {
    const holder = h('div');
    /** @param {{ items: Artifact[] }} lineage */
    const show = ({ items }) => {
      const others = items.filter((it) => subjects.every((subject) => subject.id !== it.id));
      holder.append(h('div', section('Made from', others.slice(0, SHOWN).map(ancestor))));
    };
    get(['artifacts', first.id, 'lineage'], { preview: true }).then(show, (error) => holder.append(problem(error)));
    return holder;
  });
}
