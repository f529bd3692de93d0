// A value with its tools: formatted or as JSON, wide, and copied.

import { stringify } from '../api.js';
import { h } from '../dom.js';
import { dialog } from '../forms/dialog.js';
import { button, json, toast } from '../widgets.js';
import { formatted } from './formatted.js';

/** Not `navigator.clipboard`, which a page without TLS lacks. @param {string} text @returns {void} */
function copy(text) {
  document.addEventListener('copy', (event) => {
    event.preventDefault();
    event.clipboardData?.setData('text/plain', text);
    toast('Copied');
  }, { once: true });
  document.execCommand('copy');
}

/**
 * It has state of its own, so in what `patch` draws it belongs in `kept`.
 * @param {unknown} value
 * @param {{ title: string, schema?: Schema, isWide?: boolean }} options The wide view has the `title`.
 * @returns {HTMLElement}
 */
export function valueViewer(value, { title, schema, isWide }) {
  const content = h('div');
  /** @param {boolean} isRaw */
  const show = (isRaw) => {
    raw.ariaPressed = String(isRaw);
    content.replaceChildren(isRaw ? json(value) : formatted(value, schema));
  };
  const raw = button('JSON', () => show(raw.ariaPressed !== 'true'), 'small');
  const widen = () => dialog(title, valueViewer(value, { title, schema, isWide: true })).classList.add('wide');
  const asText = () => (typeof value === 'string' && raw.ariaPressed !== 'true' ? value : stringify(value, 2));
  show(false);
  return h('div.viewer',
    h('div.actions', raw, button('Copy', () => copy(asText()), 'small'), !isWide && button('Wide', widen, 'small')),
    content);
}
