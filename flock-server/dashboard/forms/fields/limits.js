// Checks the size of a text or a collection.

import { count } from '../../format.js';

/** @type {(size: number, least: number | undefined, most: number | undefined, noun: string) => void} */
export function checkSize(size, least = 0, most = Infinity, noun) {
  if (size >= least && size <= most) return;
  const bound = least === most ? 'exactly' : size < least ? 'at least' : 'at most';
  throw new Error(`Enter ${bound} ${count(size < least ? least : most, noun)}.`);
}
