// A value as a person reads it: text in paragraphs, records as fields, and lists of records as tables.

import { h } from '../dom.js';
import { count } from '../format.js';
import { button } from '../widgets.js';
import { fileView, isFile } from './files.js';
import { isRecord, schemaOf } from './variant.js';

/** How much is drawn at once, in values. A payload may have millions. */
const PORTION = 2000;
/** Text counts as one value for this many characters. */
const CHARACTERS_A_VALUE = 100;
const MAX_COLUMNS = 12;

/** @typedef {{ root: Schema, left: number }} Drawing `left` is what remains of the portion. */

/**
 * Adds items to `parent` while the portion lasts, and then a button for more.
 * @template T
 * @param {HTMLElement} parent
 * @param {T[]} items
 * @param {(item: T, at: number) => HTMLElement} draw
 * @param {Drawing} drawing
 * @param {HTMLElement} [whole] What `parent` is a part of.
 * @returns {HTMLElement}
 */
function gradually(parent, items, draw, drawing, whole = parent) {
  let next = 0;
  const addSome = () => {
    do parent.append(draw(items[next], next++));
    while (next < items.length && --drawing.left > 0);
    more.textContent = `Show more (${count(items.length - next)} left)`;
    more.hidden = next === items.length;
  };
  const more = button('', () => {
    drawing.left = PORTION;
    addSome();
  }, 'link');
  addSome();
  return more.hidden ? whole : h('div', whole, more);
}

/** @param {string} text @param {Drawing} drawing @returns {HTMLElement} */
function paragraphs(text, drawing) {
  const parts = text.split(/\r?\n[ \t]*\r?\n/).flatMap((it) => it.match(/.{1,50000}/gsu) ?? []);
  if (!parts.length) return h('span.muted', 'empty');
  return gradually(h('div.paragraphs'), parts, (part) => {
    drawing.left -= part.length / CHARACTERS_A_VALUE;
    return h('p', part);
  }, drawing);
}

/** @param {unknown} value @param {number} length @returns {boolean} Whether it fits on part of a line. */
function isShort(value, length) {
  if (typeof value === 'string') return value.length <= length && !value.includes('\n');
  return value === null || typeof value !== 'object';
}

/** @param {Schema} record @param {string} name @returns {Schema | undefined} */
function fieldSchema(record, name) {
  if (Object.hasOwn(record.properties ?? {}, name)) return record.properties[name];
  return Object.values(record.patternProperties ?? {})[0] ?? record.additionalProperties;
}

/** @param {Record<string, unknown>} record @param {Schema} schema @param {Drawing} drawing @returns {HTMLElement} */
function fields(record, schema, drawing) {
  return gradually(h('dl.record'), Object.entries(record), ([name, value]) => {
    const part = fieldSchema(schema, name);
    return h('div', { class: isShort(value, 40) && 'short' },
      h('dt', { title: part?.description }, name), h('dd', show(value, part, drawing)));
  }, drawing);
}

/** @type {(rows: Record<string, unknown>[], columns: string[], given: Schema, drawing: Drawing) => HTMLElement} */
function records(rows, columns, given, drawing) {
  const body = h('tbody');
  // The style sheet stacks the cells of a table that has too many columns for its place.
  const whole = h('table.records', { class: columns.length <= 3 ? 'few' : columns.length <= 6 ? 'some' : 'many' },
    h('thead', h('tr', columns.map((name) => h('th', name.split(/(?<=_)/).map((it) => [it, h('wbr')]))))), body);
  return h('div.records-place', gradually(body, rows, (row) => {
    const schema = schemaOf(row, given, drawing.root);
    drawing.left -= columns.length;
    return h('tr', columns.map((name) => h('td', { 'data-name': name, class: isShort(row[name], 12) && 'short' },
      Object.hasOwn(row, name) && show(row[name], fieldSchema(schema, name), drawing))));
  }, drawing, whole));
}

/** @param {unknown[]} items @param {Schema} schema @param {Drawing} drawing @returns {HTMLElement} */
function list(items, schema, drawing) {
  const columns = !schema.prefixItems && items.every(isRecord) ? [...new Set(items.flatMap(Object.keys))] : [];
  if (columns.length && columns.length <= MAX_COLUMNS && items.every(isRecord)) {
    return records(items, columns, schema.items, drawing);
  }
  const isGallery = isFile(items[0], schemaOf(items[0], schema.items, drawing.root));
  return gradually(h(isGallery ? 'ul.gallery' : 'ol.items'), items,
    (item, at) => h('li', show(item, schema.prefixItems?.[at] ?? schema.items, drawing)), drawing);
}

/** @param {unknown} value @param {Schema | undefined} given @param {Drawing} drawing @returns {HTMLElement} */
function show(value, given, drawing) {
  if (value === null) return h('span.muted', 'none');
  if (typeof value !== 'object' && typeof value !== 'string') return h('span.scalar', String(value));
  const schema = schemaOf(value, given, drawing.root);
  if (typeof value === 'string') {
    if (isFile(value, schema)) return fileView(value);
    if (schema.format !== 'date-time' || !Date.parse(value)) return paragraphs(value, drawing);
    const local = new Date(value).toLocaleString(undefined, { dateStyle: 'medium', timeStyle: 'long', hourCycle: 'h23' });
    return h('time', { title: value }, local);
  }
  if (!Object.keys(value).length) return h('span.muted', 'empty');
  return Array.isArray(value) ? list(value, schema, drawing) : fields(/** @type {any} */ (value), schema, drawing);
}

/** @param {unknown} value @param {Schema} [schema] Without one, it goes by the value's shape. @returns {HTMLElement} */
export function formatted(value, schema = {}) {
  return h('div.formatted', show(value, schema, { root: schema, left: PORTION }));
}
