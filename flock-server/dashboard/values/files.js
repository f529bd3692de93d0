// Images and documents, which JSON has as `data:` URLs.

import { h } from '../dom.js';
import { size } from '../format.js';
import { button, download } from '../widgets.js';

/** No other type may open from here: an SVG or an HTML file could run a script as this page. */
const FILE = /^data:(image\/(?:png|jpeg|gif|webp)|application\/pdf);base64,/;

/** @param {unknown} value @param {Schema} schema @returns {boolean} A `String` stays text, whatever it looks like. */
export function isFile(value, schema) {
  return typeof value === 'string' && (schema.format === 'data-url' || !schema.type) && FILE.test(value);
}

/** @param {string} url One for which `isFile` holds. @returns {HTMLElement} */
export function fileView(url) {
  const [head, type] = /** @type {RegExpExecArray} */ (FILE.exec(url));
  const content = () => new Blob([Uint8Array.from(atob(url.slice(head.length)), (it) => it.charCodeAt(0))], { type });
  const [isImage, ending] = [type.startsWith('image'), type.split('/')[1]];
  /** @type {string | undefined} */
  let opened;
  return h('figure.file',
    isImage && h('img', { src: url, alt: 'Image', loading: 'lazy' }),
    h('figcaption.actions', h('small', `${ending.toUpperCase()} · ${size((url.length - head.length) * 0.75)}`),
      // A browser opens no `data:` URL in a tab.
      button('Open', () => window.open((opened ??= URL.createObjectURL(content()))), 'link'),
      button('Save', () => download(`${isImage ? 'image' : 'document'}.${ending}`, content()), 'link')));
}
