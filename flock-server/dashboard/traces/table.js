// A table that never scrolls sideways: where it has too little room, each row becomes a block.

import { h } from '../dom.js';

/** @param {string[]} head @param {Child[][]} rows @returns {HTMLElement} */
export function stackingTable(head, rows) {
  const body = rows.map((row) => h('tr', row.map((cell, at) => h('td', { 'data-name': head[at] }, h('div', cell)))));
  const columns = head.length <= 3 ? 'few' : head.length <= 8 ? 'some' : 'many';
  return h('div.records-place', h('table.records', { class: columns },
    h('thead', h('tr', head.map((name) => h('th', name)))), h('tbody', body)));
}
