// Rows of fields that a person adds and removes.

import { h } from '../../dom.js';
import { button, iconButton } from '../../widgets.js';

const MAX_FIRST_ROWS = 50;

/**
 * @param {string} name
 * @param {number | undefined} least
 * @param {number | undefined} most
 * @param {(nth: number) => Field[]} make A row keeps its number when another is removed.
 * @returns {{ content: Child, all(): Field[][] }}
 */
export function rows(name, least = 0, most = Infinity, make) {
  /** @type {Set<Field[]>} */
  const all = new Set();
  const isFixed = least === most && least <= MAX_FIRST_ROWS;
  const holder = h('div.list-rows');
  let made = 0;
  const changed = () => {
    adder.disabled = all.size >= most;
    holder.dispatchEvent(new Event('input', { bubbles: true }));
  };
  const add = () => {
    const fields = make(++made);
    const remove = () => {
      all.delete(fields);
      row.remove();
      changed();
      adder.focus();
    };
    const row = h('div.list-row', fields.map((it) => it.element),
      !isFixed && iconButton('close', `Remove ${name} ${made}`, remove));
    all.add(fields);
    holder.append(row);
    changed();
    return row;
  };
  const focusOn = (/** @type {HTMLElement} */ row) => row.querySelector('input, select, textarea, button');
  const adder = button(`Add to ${name}`, () => /** @type {HTMLElement | null} */ (focusOn(add()))?.focus(), 'small');
  while (all.size < Math.min(least, MAX_FIRST_ROWS)) add();
  return { content: [holder, !isFixed && adder], all: () => [...all] };
}
