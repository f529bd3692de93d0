// The picker for an `Image` or a `Document`, which reads as a `data:` URL.

import { h } from '../../dom.js';
import { reason, size } from '../../format.js';
import { button } from '../../widgets.js';
import { flag, unflag } from './faults.js';

const MIB = 2 ** 20;
const MAX_BYTES = 20 * MIB;
/** In Base64 this fills the body that a server takes by default. */
const USUAL_BYTES = 12 * MIB;

/** Like the server, it goes by how a file begins and not by its name. @type {Record<string, RegExp>} */
const IMAGES = {
  'image/png': /^\x89PNG/, 'image/jpeg': /^\xff\xd8\xff/, 'image/gif': /^GIF/, 'image/webp': /^.{8}WEBP/s,
};
const DOCUMENTS = { 'application/pdf': /%PDF-/ };

/** @param {File} file @param {Record<string, RegExp>} types @param {string} kind @returns {Promise<string>} */
async function load(file, types, kind) {
  if (file.size > MAX_BYTES) throw new Error(`${file.name} is larger than ${MAX_BYTES / MIB} MiB.`);
  const start = String.fromCharCode(...new Uint8Array(await file.slice(0, 1028).arrayBuffer()));
  const type = Object.keys(types).find((it) => types[it].test(start));
  if (!type) throw new Error(`${file.name} is not ${kind}.`);
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(String(reader.result));
    reader.onerror = () => reject(new Error(`${file.name} could not be read.`));
    reader.readAsDataURL(file.slice(0, file.size, type));
  });
}

/** @param {File} file @returns {void} */
function openDocument(file) {
  const href = URL.createObjectURL(file.slice(0, file.size, 'application/pdf'));
  h('a', { href, target: '_blank' }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

/** @param {File} file @param {string} url @returns {Child} */
function preview(file, url) {
  const advice = 'A server refuses a request with more than 12 MiB of files, unless its max_body_bytes is raised.';
  return [
    url.startsWith('data:image/') && h('img', { src: url, alt: file.name }),
    h('small', size(file.size)),
    !url.startsWith('data:image/') && button('Open', () => openDocument(file), 'link'),
    file.size > USUAL_BYTES && h('small.caution', advice),
  ];
}

/** @param {import('./frame.js').Place} place @returns {import('./frame.js').Control} */
export function fileControl({ name, schema }) {
  const isDocument = schema.contentMediaType === 'application/pdf';
  const [types, kind] = isDocument ? [DOCUMENTS, 'a PDF file'] : [IMAGES, 'a PNG, JPEG, GIF or WebP image'];
  const [input, shown] = [h('input', { type: 'file', accept: Object.keys(types).join() }), h('div')];
  /** @type {string | Error | undefined} */
  let state;
  const remove = button('Remove', () => {
    input.value = '';
    for (const type of ['input', 'change']) input.dispatchEvent(new Event(type, { bubbles: true }));
    input.focus();
  }, 'link');
  remove.ariaLabel = `Remove the file of ${name}`;
  /** @param {Child} content */
  const show = (content) => shown.replaceChildren(content ? h('div.file-preview', content, remove) : '');

  input.onchange = async () => {
    const file = input.files?.[0];
    const reading = (state = file && new Error('This file is still being read. Try again in a moment.'));
    show(file && h('small', 'Reading…'));
    if (!file) return;
    const loaded = await load(file, types, kind).catch((error) => new Error(reason(error)));
    // Another may have been chosen meanwhile.
    if (state !== reading) return;
    state = loaded;
    show(loaded instanceof Error ? [] : preview(file, loaded));
    const field = /** @type {HTMLElement} */ (input.closest('.framed'));
    if (loaded instanceof Error) flag(field, loaded.message);
    else unflag(field);
  };
  const read = () => {
    if (state instanceof Error) throw state;
    return state;
  };
  return { content: [input, shown], input, demand: `Choose ${kind}.`, read };
}
