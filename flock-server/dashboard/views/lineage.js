// The graph of one cascade's artifacts: that of the selection, or else of the newest artifact in the list.

import { get } from '../api.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { Graph } from '../graph/canvas.js';
import { idLink } from '../links.js';
import { Resource } from '../live/resource.js';
import { isSelected, select, selected } from '../live/selection.js';
import { artifactCard, fetchProblem } from './marks.js';

const MAX_NODES = 200;
const graph = new Graph('blackboard', 'Down');

/** @type {Selected | undefined} It stays while an agent is selected, or nothing. */
let subject;
let [listed, revealed] = ['', ''];

/** @param {Selected} it @returns {Promise<{ id: string, items: Artifact[], isCut: boolean }>} */
async function fetchFamily({ kind, id: key }) {
  // Ancestors may be in other cascades, or beyond the limit.
  /** @type {Artifact[]} */
  const lineage = kind === 'artifact' ? (await get(['artifacts', key, 'lineage'], { preview: true })).items : [];
  const id = (kind === 'run' ? (await get(['runs', key])).items : lineage)[0]?.correlation_id ?? key;
  const { items } = await get('artifacts', { correlation_id: id, limit: MAX_NODES + 1, skip_total: true, preview: true });
  const all = [...items.slice(0, MAX_NODES), ...lineage.slice(0, MAX_NODES)];
  const isCut = Math.max(items.length, lineage.length) > MAX_NODES;
  return { id, items: [...new Map(all.map((it) => [it.id, it])).values()], isCut };
}

/** It keeps the old graph until the new one is there, which is mostly the same. */
const family = new Resource(async () => subject && fetchFamily(subject));

/** @returns {Selected | undefined} The selection, if it is in a cascade. */
function selectedPart() {
  const it = selected();
  return it?.kind === 'agent' || it?.kind === 'type' ? undefined : it;
}

/**
 * It then stays on that cascade, since a graph that changed with every publish could not be read.
 * @param {string} list What the list is about.
 * @param {string | undefined} cascade That of its first artifact.
 * @returns {void}
 */
export function showFirst(list, cascade) {
  if (list === listed && (subject || !cascade)) return;
  listed = list;
  subject = selectedPart() ?? (cascade ? { kind: 'cascade', id: cascade } : undefined);
  family.reload();
}

/** @type {View} */
export const lineageView = {
  element: graph.element,
  graph,
  load() {
    const wanted = selectedPart() ?? subject;
    const isAnother = wanted?.id !== subject?.id;
    subject = wanted;
    if (isAnother) family.reload();
    else family.refresh();
  },
  draw() {
    const { id = '', items = [], isCut = false } = family.value ?? {};
    const nodes = items.map((it) => ({
      id: it.id,
      class: `artifact-node${isSelected('artifact', it.id) ? ' selected' : ''}`,
      width: it.preview?.images ? 264 : 216,
      height: 58,
      content: artifactCard(it),
      onselect: () => select({ kind: 'artifact', id: it.id }),
    }));
    const edges = items.flatMap(({ id: to, parents, produced_by }) => parents.map((from, at) => {
      const isNear = isSelected('artifact', from) || isSelected('artifact', to);
      return { from, to, label: at ? '' : produced_by, class: isNear ? 'near' : '' };
    }));
    const size = isCut ? `only its first ${MAX_NODES} artifacts` : count(items.length, 'artifact');
    const caption = id && h('p.caption', 'Cascade ', idLink('cascade', id), ` · ${size}`);
    graph.show(nodes, edges, fetchProblem(family) || caption);
    const chosen = items.find((it) => isSelected('artifact', it.id))?.id ?? '';
    if (chosen !== revealed) graph.reveal((revealed = chosen));
  },
};
