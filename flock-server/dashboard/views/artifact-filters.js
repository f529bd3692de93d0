// The bar that narrows the agents and the blackboard down to some artifacts.

import { get } from '../api.js';
import { h } from '../dom.js';
import { checkFilter, choiceFilter, periodFilter, periodParams, textFilter } from '../filters.js';
import { count } from '../format.js';
import { link } from '../links.js';
import { param } from '../live/address.js';
import { flock } from '../live/flock.js';
import { CascadeParam } from '../live/ids.js';
import { Resource } from '../live/resource.js';
import { fetchProblem } from './marks.js';

const NAMES = ['cascade', 'type', 'producer', 'period', 'from', 'to'];
const FIRST_PAGE = { after: '' };
const cascade = new CascadeParam('cascade');

/** @returns {string[]} The filters as the address has them. */
export function filterValues() {
  return [...NAMES, 'inner'].map(param);
}

/** @returns {boolean} */
export function isFiltered() {
  return NAMES.some(param);
}

/** @returns {Params} */
export function filterParams() {
  const [correlation_id, type, produced_by] = ['cascade', 'type', 'producer'].map(param);
  return { correlation_id, type, produced_by, with_inner: !!param('inner'), ...periodParams() };
}

/** @type {Resource<Summary>} It takes the server a pass over every artifact. */
export const summary = new Resource(async () => (await get('artifacts/summary', filterParams())).summary,
  { restMs: 1000, about: filterValues });

/** @returns {void} */
export function loadFilters() {
  cascade.load();
  summary.refresh();
}

/** @returns {Child} */
export function filterBar() {
  // A store may hold types and producers that this flock does not have.
  const { total, by_type = {}, by_producer = {} } = summary.value ?? {};
  const producers = ['external', ...flock.agents.map((it) => it.name), ...flock.innerAgents.keys()];
  /** @type {(any: string, ...names: string[]) => string[][]} */
  const choices = (any, ...names) => [['', any], ...[...new Set(names)].sort().map((it) => [it])];
  return [
    h('div.filters',
      textFilter('Cascade, or any id', 'cascade', FIRST_PAGE),
      choiceFilter('Type', 'type', choices('Any type', ...flock.types.keys(), ...Object.keys(by_type)), FIRST_PAGE),
      choiceFilter('Producer', 'producer', choices('Any producer', ...producers, ...Object.keys(by_producer)),
        FIRST_PAGE),
      periodFilter(FIRST_PAGE),
      flock.innerAgents.size > 0 && checkFilter('Inner workflows', 'inner', FIRST_PAGE),
      isFiltered() && link('Clear filters', { ...Object.fromEntries(NAMES.map((it) => [it, ''])), ...FIRST_PAGE }),
      h('span.total', total !== undefined && count(total, isFiltered() ? 'matching artifact' : 'artifact'))),
    cascade.notice(),
    fetchProblem(summary),
  ];
}
