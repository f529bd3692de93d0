// The keyboard.

import { h } from './dom.js';
import { openPublish } from './forms/publish.js';
import { goTo, place, select } from './live/selection.js';
import { toggleTheme } from './masthead.js';
import { stepThroughArtifacts } from './views/blackboard.js';
import { focusFilters } from './views/filters.js';
import { dialog } from './widgets.js';

/** @type {[key: string, meaning: string, act: (view: View) => unknown][]} */
const SHORTCUTS = [
  ['1', 'Agents', () => goTo('agents')],
  ['2', 'Blackboard', () => goTo('blackboard')],
  ['3', 'Traces', () => goTo('traces')],
  ['p', 'Publish', () => openPublish()],
  ['/', 'Filter', focusFilters],
  ['j', 'Next artifact', () => place.view === 'blackboard' && stepThroughArtifacts(1)],
  ['k', 'Previous artifact', () => place.view === 'blackboard' && stepThroughArtifacts(-1)],
  ['l', 'Next layout', ({ graph }) => graph?.arrange()],
  ['f', 'Fit the graph', ({ graph }) => graph?.fit()],
  ['+', 'Zoom in', ({ graph }) => graph?.zoom(1.25)],
  ['-', 'Zoom out', ({ graph }) => graph?.zoom(0.8)],
  ['t', 'Light or dark', toggleTheme],
  ['Escape', 'Back to the overview', () => select()],
  ['?', 'These shortcuts', showShortcuts],
];

/** @returns {void} */
export function showShortcuts() {
  dialog('Keyboard shortcuts',
    h('div.shortcuts', SHORTCUTS.map(([key, meaning]) => h('div.line', meaning, h('kbd', key)))));
}

/** @param {KeyboardEvent} event @param {View} view @returns {void} */
export function pressKey(event, view) {
  const isTyping = /** @type {Element} */ (event.target).closest('input, textarea, select');
  if (isTyping || document.querySelector('dialog[open]') || event.ctrlKey || event.metaKey || event.altKey) return;
  const act = SHORTCUTS.find(([key]) => key === event.key)?.[2];
  if (!act) return;
  event.preventDefault();
  act(view);
}
