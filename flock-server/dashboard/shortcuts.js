// The keyboard.

import { h } from './dom.js';
import { dialog } from './forms/dialog.js';
import { openPublish } from './forms/publish.js';
import { stepThroughRows } from './links.js';
import { go } from './live/address.js';
import { placeOfView, select } from './live/selection.js';
import { toggleTheme } from './masthead.js';

/** @type {[key: string, meaning: string, act: (view: View) => unknown][]} */
const SHORTCUTS = [
  ['1', 'Agents', () => go(placeOfView('agents'))],
  ['2', 'Blackboard', () => go(placeOfView('blackboard'))],
  ['3', 'Traces', () => go(placeOfView('traces'))],
  ['4', 'Inbox', () => go(placeOfView('inbox'))],
  ['p', 'Publish', () => openPublish()],
  ['/', 'Filter', focusFilter],
  ['j', 'Next in the list', (view) => step(view, 1)],
  ['k', 'Previous in the list', (view) => step(view, -1)],
  ['l', 'Next layout', ({ graph }) => graph?.arrange()],
  ['f', 'Fit the graph', ({ graph }) => graph?.fit()],
  ['+', 'Zoom in', ({ graph }) => graph?.zoom(1.25)],
  ['-', 'Zoom out', ({ graph }) => graph?.zoom(0.8)],
  ['t', 'Light or dark', toggleTheme],
  ['Escape', 'Leave a field, or the selection', (view) => (view.leave ? view.leave() : select())],
  ['?', 'These shortcuts', showShortcuts],
];

/** @returns {void} */
function focusFilter() {
  go({ wide: '' });
  // After the page has been drawn for that address.
  queueMicrotask(() => {
    const first = document.querySelector('.filters :is(input, select)');
    if (first instanceof HTMLElement) first.focus();
  });
}

/** @param {View} view @param {1 | -1} by @returns {void} */
function step(view, by) {
  if (view.step) view.step(by);
  else stepThroughRows(view.element, by);
}

/** @returns {void} */
export function showShortcuts() {
  dialog('Keyboard shortcuts',
    h('div.shortcuts', SHORTCUTS.map(([key, meaning]) => h('div.line', meaning, h('kbd', key)))));
}

/** @param {KeyboardEvent} event @param {View} view @returns {void} */
export function pressKey(event, view) {
  if (document.querySelector('dialog[open]') || event.ctrlKey || event.metaKey || event.altKey) return;
  const control = /** @type {HTMLElement} */ (event.target);
  // A filter keeps the focus after a choice, and would take a key for the first letter of another.
  const isField = control.matches('input:not([type=checkbox], [type=radio]), textarea, select:not(.filters *)');
  // A dialog that has just closed keeps the focus until the next frame.
  const isTyping = isField && !control.closest('dialog');
  // A search field would empty itself on Esc.
  const leaveField = event.key === 'Escape' ? () => control.blur() : undefined;
  const act = isTyping ? leaveField : SHORTCUTS.find(([key]) => key === event.key)?.[2];
  if (!act) return;
  event.preventDefault();
  if (control.matches('select')) control.blur();
  act(view);
}
