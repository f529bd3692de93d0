// What the inspector shows.

import { go, param } from './address.js';

const KINDS = /** @type {const} */ (['agent', 'type', 'artifact', 'cascade', 'run', 'rerun']);

/** @returns {Selected | undefined} */
export function selected() {
  const [prefix, id] = param('selected').split(/:(.*)/s);
  const kind = KINDS.find((it) => it === prefix);
  return kind && id ? { kind, id } : undefined;
}

/** @param {Selected['kind']} kind @param {string} id @returns {boolean} */
export function isSelected(kind, id) {
  return param('selected') === `${kind}:${id}`;
}

/** @returns {boolean} Whether the current view has the inspector beside it. */
export function hasInspector() {
  return !['traces', 'inbox'].includes(param('view'));
}

/** The inbox's tab counts all that waits, so it leads to all of that. @param {string} view @returns {Place} */
export function placeOfView(view) {
  return view === 'inbox' ? { view, of: '', kind: '', later: '' } : { view };
}

/** @param {Selected} [it] By default the overview. @returns {Place} */
export function placeOf(it) {
  const view = hasInspector() ? param('view') : it?.kind === 'agent' || it?.kind === 'type' ? 'agents' : 'blackboard';
  const ofLastPanel = { wide: '', runs: '', skip: '', lanes: '', original: '' };
  return { ...ofLastPanel, view, selected: it ? `${it.kind}:${it.id}` : '' };
}

/** @param {Selected} [it] @returns {void} */
export function select(it) {
  go(placeOf(it));
}
