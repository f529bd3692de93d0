// Where the user is, and what the inspector shows.

import { changed, changes } from './resource.js';

export const place = {
  view: 'agents',
  /** @type {Selected | undefined} */
  selected: undefined,
};

/** @param {Selected} [selected] @returns {void} */
export function select(selected) {
  place.selected = selected;
  changes.dispatchEvent(new Event('select'));
  changed();
}

/** @param {Selected['kind']} kind @param {string} id @returns {boolean} */
export function isSelected(kind, id) {
  return place.selected?.kind === kind && place.selected.id === id;
}

/** @param {string} view @returns {void} */
export function goTo(view) {
  place.view = view;
  history.replaceState(null, '', `${location.pathname}${location.search}#${view}`);
  changes.dispatchEvent(new Event('view'));
  changed();
}
