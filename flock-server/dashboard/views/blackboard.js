// The blackboard view: a page of artifacts, beside the lineage of one cascade.

import { get } from '../api.js';
import { h, patch } from '../dom.js';
import { openPublish } from '../forms/publish.js';
import { pageLink, rowLink } from '../links.js';
import { go, param } from '../live/address.js';
import { withheldArtifacts } from '../live/flock.js';
import { Resource } from '../live/resource.js';
import { isSelected, placeOf } from '../live/selection.js';
import { badge, button, empty, steadyList } from '../widgets.js';
import { filterParams, filterValues, isFiltered } from './artifact-filters.js';
import { lineageView, showFirst } from './lineage.js';
import { artifactCard, fetchProblem } from './marks.js';

const PAGE = 100;
const [list, pager] = [h('div.artifact-list', { 'aria-label': 'Artifacts', role: 'group' }), h('div.pager')];

/** @param {Params} params @returns {Promise<Artifact[]>} With one more than a page, if there is another. */
async function fetchPage(params) {
  const all = { ...filterParams(), ...params, preview: true, skip_total: true, limit: PAGE + 1 };
  return (await get('artifacts', all)).items;
}

const page = new Resource(() => fetchPage({ newest_first: true, after: param('after') }),
  { about: () => [...filterValues(), param('after')] });

/** The address has only where this page begins, so the one before is found by reading back. @returns {Promise<void>} */
async function turnToNewer() {
  const newer = await fetchPage({ after: param('after') }).catch(() => []);
  go({ after: newer[PAGE - 1]?.id ?? '' });
}

/** @returns {void} */
function drawList() {
  const items = page.value?.slice(0, PAGE) ?? [];
  const withheld = new Set(withheldArtifacts().map((it) => it.artifact_id));
  const nothing = isFiltered()
    ? empty('Nothing matches', 'No artifact that you may see passes these filters.')
    : empty('The blackboard is empty', 'Publish an input to start a cascade.',
      button('Publish the first artifact', () => openPublish()));
  const rows = items.map((it) => rowLink(it.id, placeOf({ kind: 'artifact', id: it.id }), isSelected('artifact', it.id),
    artifactCard(it, withheld.has(it.id) && badge('withheld', 'warn')), h('small.gist', `by ${it.produced_by}`)));
  patch(list, fetchProblem(page), steadyList(page.subject, rows),
    page.value?.length === 0 && nothing);
  const newer = Object.assign(button('Newer', turnToNewer), { disabled: !param('after') });
  patch(pager, newer, h('span.muted', 'Newest first'),
    pageLink('Older', (page.value?.length ?? 0) > PAGE && { after: items[PAGE - 1].id }));
}

/** @type {View} */
export const blackboardView = {
  element: h('div.blackboard', h('div.shelf', list, pager), lineageView.element),
  graph: lineageView.graph,
  load() {
    page.refresh();
    lineageView.load?.();
  },
  draw() {
    if (page.value) showFirst(page.subject, page.value[0]?.correlation_id);
    drawList();
    lineageView.draw();
  },
};
