// The blackboard view: a page of artifacts, and the lineage of one cascade.

import { get } from '../api.js';
import { h, patch } from '../dom.js';
import { count, time } from '../format.js';
import { openPublish } from '../forms/publish.js';
import { Graph } from '../graph/canvas.js';
import { cascadeLink } from '../inspector/rows.js';
import { Resource, changes } from '../live/resource.js';
import { isSelected, place, select } from '../live/selection.js';
import { badge, button, empty, problem } from '../widgets.js';
import { filterParams, isFiltered } from './filters.js';
import { artifactGist, typeMark } from './marks.js';

const [PAGE, MAX_NODES] = [100, 200];
const graph = new Graph('blackboard', 'Down');
const [list, pager] = [h('div.artifact-list', { 'aria-label': 'Artifacts', role: 'group' }), h('div.pager')];

/** @type {string[]} The last id of each page before the one that is shown. */
let cursors = [];
/** @type {Selected | undefined} The artifact or cascade that the graph is about. */
let subject;

/** @type {Resource<Artifact[]>} With one more than is shown, if there is another page. */
const page = new Resource(async () => {
  const params = { ...filterParams(), newest_first: true, skip_total: true, limit: PAGE + 1, after: cursors.at(-1) };
  return (await get('artifacts', params)).items;
});

/** @type {Resource<{ id: string, items: Artifact[], isCut: boolean } | undefined>} */
const family = new Resource(async () => {
  if (!subject) return undefined;
  const { kind, id: key } = subject;
  // Ancestors may be in other cascades, or beyond the limit.
  /** @type {Artifact[]} */
  const lineage = kind === 'artifact' ? (await get(['artifacts', key, 'lineage'])).items : [];
  const id = lineage[0]?.correlation_id ?? key;
  const { items } = await get('artifacts', { correlation_id: id, limit: MAX_NODES + 1, skip_total: true });
  const all = [...items.slice(0, MAX_NODES), ...lineage.slice(0, MAX_NODES)];
  const isCut = Math.max(items.length, lineage.length) > MAX_NODES;
  return { id, items: [...new Map(all.map((it) => [it.id, it])).values()], isCut };
});

changes.addEventListener('filter', () => {
  subject = page.value = family.value = undefined;
  turnTo([]);
});
changes.addEventListener('select', async () => {
  const { selected } = place;
  if (selected?.kind !== 'artifact' && selected?.kind !== 'cascade') return;
  subject = selected;
  await family.reload();
  if (place.view !== 'blackboard') return;
  drawLineage();
  graph.reveal(selected.id);
});

/** @param {string[]} before @returns {Promise<void>} */
async function turnTo(before) {
  cursors = before;
  await page.reload();
  list.scrollTop = 0;
}

/** @param {Artifact} artifact @returns {Child} */
function card(artifact) {
  const { type, visibility_kind: visibility } = artifact;
  return [
    h('span.head', typeMark(type), visibility !== 'Public' && badge(visibility, 'warn'),
      artifact.inner && badge('inner'),
      h('span.muted', time(artifact.created_at))),
    h('span.gist', artifactGist(artifact)),
  ];
}

/** @returns {void} */
function drawList() {
  const items = page.value?.slice(0, PAGE) ?? [];
  const nothing = isFiltered()
    ? empty('Nothing matches', 'No artifact that you may see passes these filters.')
    : empty('The blackboard is empty', 'Publish an input to start a cascade.',
      button('Publish the first artifact', () => openPublish()));
  const rows = items.map((it) => {
    const onclick = () => select({ kind: 'artifact', id: it.id });
    return h('button.row', { 'data-key': it.id, class: isSelected('artifact', it.id) && 'selected', onclick },
      card(it), h('small', `by ${it.produced_by}`));
  });
  patch(list, !!page.error && problem(page.error), rows, page.value?.length === 0 && nothing);
  const newer = button('Newer', () => turnTo(cursors.slice(0, -1)));
  const older = button('Older', () => turnTo([...cursors, items[PAGE - 1].id]));
  [newer.disabled, older.disabled] = [!cursors.length, (page.value?.length ?? 0) <= PAGE];
  patch(pager, newer, h('span.muted', cursors.length ? `Page ${cursors.length + 1}` : 'Newest first'), older);
}

/** @returns {void} */
function drawLineage() {
  const { id = '', items = [], isCut = false } = family.value ?? {};
  const nodes = items.map((it) => ({
    id: it.id,
    class: `artifact-node${isSelected('artifact', it.id) ? ' selected' : ''}`,
    width: 208,
    height: 58,
    content: card(it),
    onselect: () => select({ kind: 'artifact', id: it.id }),
  }));
  const edges = items.flatMap(({ id: to, parents, produced_by }) => parents.map((from, at) => {
    const isNear = isSelected('artifact', from) || isSelected('artifact', to);
    return { from, to, label: at ? '' : produced_by, class: isNear ? 'near' : '' };
  }));
  const size = isCut ? `only its first ${MAX_NODES} artifacts` : count(items.length, 'artifact');
  const caption = id && h('p.caption', 'Cascade ', cascadeLink(id), ` · ${size}`);
  graph.show(nodes, edges, family.error ? problem(family.error) : caption);
}

/** @param {number} step @returns {void} Selects a neighbour in the list. */
export function stepThroughArtifacts(step) {
  const items = page.value?.slice(0, PAGE) ?? [];
  const at = items.findIndex((it) => isSelected('artifact', it.id)) + step;
  if (!items[at]) return;
  select({ kind: 'artifact', id: items[at].id });
  list.querySelectorAll('.row')[at]?.scrollIntoView({ block: 'nearest' });
}

/** @type {View} */
export const blackboardView = {
  element: h('div.blackboard', h('div.shelf', list, pager), graph.element),
  graph,
  load() {
    page.refresh();
    family.refresh();
  },
  draw() {
    // It then stays on that cascade, since a graph that changed with every publish could not be read.
    if (!subject && page.value?.length) {
      subject = { kind: 'cascade', id: page.value[0].correlation_id };
      family.reload();
    }
    drawList();
    drawLineage();
  },
};
