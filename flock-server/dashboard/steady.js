// Keeps a list still while the pointer is on it. A list asks for that with `data-steady`, and gives its rows a
// `data-key`. `patch` then changes its rows in place, and adds and removes none.

import { changed } from './live/resource.js';

/** @type {HTMLElement | null} */
let held = null;
/** @type {Element | null} The row that the pointer came to last. */
let pointed = null;

/** @param {Node} node @returns {boolean} */
export function isHeld(node) {
  return node === held;
}

/** @param {Element | null} target @returns {void} */
function pointAt(target) {
  const list = /** @type {HTMLElement | null} */ (target?.closest('[data-steady]') ?? null);
  pointed = target?.closest('[data-steady] > *') ?? list;
  if (list === held) return;
  held?.style.removeProperty('margin-top');
  document.querySelector('[data-has-room]')?.removeAttribute('data-has-room');
  held = list;
  changed();
}

/** @param {Element} element @returns {Element | null} */
function scrollerOf({ parentElement: parent }) {
  return !parent || getComputedStyle(parent).overflowY === 'auto' ? parent : scrollerOf(parent);
}

/** What stands above the list may grow or shrink in `draw`, so this scrolls by as much. @param {() => void} draw */
export function keepPointedRowInPlace(draw) {
  const [list, row] = [held, pointed];
  const before = row?.getBoundingClientRect().top ?? 0;
  draw();
  const scroller = list?.isConnected && scrollerOf(list);
  if (!list || !scroller || !row?.isConnected) return;
  const shift = () => Math.round(row.getBoundingClientRect().top - before);
  if (shift() > 0) scroller.setAttribute('data-has-room', '');
  if (shift()) scroller.scrollTop += shift();
  if (shift() < 0) list.style.marginTop = `${parseFloat(list.style.marginTop || '0') - shift()}px`;
}

// A finger does not rest on the screen.
addEventListener('pointerover', ({ pointerType, target }) =>
  pointAt(pointerType !== 'touch' && target instanceof Element ? target : null));
document.documentElement.addEventListener('pointerleave', () => pointAt(null));
