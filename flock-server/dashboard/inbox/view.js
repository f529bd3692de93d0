// The inbox: all that waits for a person, oldest first, and the item that is open.

import { h, patch } from '../dom.js';
import { choiceFilter, textFilter } from '../filters.js';
import { time } from '../format.js';
import { link, pageLink, rowLink } from '../links.js';
import { go, param, redirect } from '../live/address.js';
import { CascadeParam } from '../live/ids.js';
import { Resource } from '../live/resource.js';
import { placeOfView } from '../live/selection.js';
import { thumbnail } from '../values/thumbnail.js';
import { artifactGist, fetchProblem } from '../views/marks.js';
import { empty, steadyList } from '../widgets.js';
import { detail, drawDetail } from './detail.js';
import { askersOf, fetchItems, inboxSize, kindOf } from './items.js';

const PAGE = 50;
const FIRST_PAGE = { later: '', item: '' };
const KINDS = [['', 'Everything'], ['question', 'Questions, approvals, decisions'], ['input', 'Missing inputs']];
const [bar, list, pager, sheet] = [h('div'), h('div.artifact-list'), h('div.pager'), h('div.sheet')];
const cascade = new CascadeParam('of');
/** After `Esc`, the first item is not opened again until the user has moved on. */
let isLeftEmpty = false;

const page = new Resource(
  () => fetchItems({ limit: PAGE, cascade: param('of'), only: param('kind'), after: param('later') }),
  { about: () => ['of', 'kind', 'later'].map(param) },
);

/** @param {import('./items.js').Item} item @returns {string} */
function keyOf({ source, id }) {
  return `${source}:${id}`;
}

/** @param {import('./items.js').Item} item @returns {HTMLElement} */
function row(item) {
  return rowLink(item.id, { item: keyOf(item) }, keyOf(item) === param('item'),
    h('span.card', thumbnail(item.subject), h('span.lines',
      h('span.head', h('b', kindOf(item)), h('span.muted', time(item.asked_at))),
      h('span.gist', artifactGist(item.subject) || item.subject.type),
      h('small.gist', askersOf(item).join(', '), item.deadline && ` · until ${time(item.deadline)}`))));
}

/** @type {View} */
export const inboxView = {
  element: h('div.filtered', bar,
    h('div.inbox', h('div.shelf', { role: 'group', 'aria-label': 'Inbox' }, list, pager), sheet)),
  load() {
    cascade.load();
    page.refresh();
    detail.refresh();
  },
  leave() {
    go({ item: '' });
    isLeftEmpty = true;
  },
  draw() {
    const { items = [], next } = page.value ?? {};
    if (param('item')) isLeftEmpty = false;
    else if (items.length && !isLeftEmpty) redirect({ item: keyOf(items[0]) });
    const isNarrowed = ['of', 'kind', 'later'].some(param);
    patch(bar, h('div.filters', textFilter('Cascade, or any id', 'of', FIRST_PAGE),
      choiceFilter('Kind', 'kind', KINDS, FIRST_PAGE), isNarrowed && link('Show all', placeOfView('inbox'))), cascade.notice());
    patch(list, fetchProblem(page), steadyList(page.subject, items.map(row)),
      page.value?.items.length === 0 && empty(isNarrowed ? 'Nothing here waits' : 'Nothing waits for you',
        'Questions, tool approvals, unsure decisions and missing inputs come here.',
        isNarrowed && inboxSize.value &&
          link(`Show the ${inboxSize.value} elsewhere`, { ...placeOfView('inbox'), item: '' })));
    patch(pager, pageLink('Oldest', !!param('later') && FIRST_PAGE), h('span.muted', 'Oldest first'),
      pageLink('Newer', !!next && { later: next, item: '' }));
    const other = items.find((it) => keyOf(it) !== param('item'));
    patch(sheet, drawDetail(other && { item: keyOf(other) }),
      !param('item') && items.length > 0 && empty('Choose an item'));
  },
};
