// Windows above the page.

import { h } from '../dom.js';
import { iconButton } from '../widgets.js';

/** @param {string} title @param {...Child} content @returns {HTMLDialogElement} */
export function dialog(title, ...content) {
  const element = h('dialog', { 'aria-label': title });
  element.onclose = () => element.remove();
  element.append(h('h2', title), h('div', content), iconButton('close', 'Close', () => element.close()));
  document.body.append(element);
  element.showModal();
  return element;
}

/** @type {Map<string, HTMLElement>} */
const drafts = new Map();

/**
 * A dialog that keeps what was typed when it is closed, and has that again when it is opened under the same `key`.
 * @param {string} title
 * @param {string} key
 * @param {(finish: () => void) => HTMLElement} make `finish` closes the dialog and forgets the draft.
 * @returns {void}
 */
export function draftDialog(title, key, make) {
  const finish = () => {
    drafts.get(key)?.closest('dialog')?.close();
    drafts.delete(key);
  };
  const isResumed = drafts.has(key);
  const content = drafts.get(key) ?? make(finish);
  drafts.set(key, content);
  const startOver = () => {
    finish();
    draftDialog(title, key, make);
  };
  const opened = dialog(title, content);
  if (isResumed) opened.append(h('button.link.start-over', { type: 'button', onclick: startOver }, 'Start over'));
}
