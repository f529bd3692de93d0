// What stands around a control: its label, its rules and its description.

import { h } from '../../dom.js';
import { reason } from '../../format.js';
import { flag, unflag } from './faults.js';

/**
 * The place in a value that a control is made for.
 * @typedef {{ name: string, schema: Schema, root: Schema, isOptional: boolean }} Place
 */

/**
 * @typedef {object} Control
 * @property {Child} content
 * @property {HTMLElement} [input] What the label names. Without one, it names the group.
 * @property {string} [demand] What a person is told who leaves it blank and must not.
 * @property {(path: string) => unknown} read It gives `undefined` if it is blank, and throws if it holds no value.
 */

let lastId = 0;

/**
 * @param {string} name
 * @param {Control} control
 * @param {string} [rules]
 * @param {string} [description]
 * @returns {Field} It marks what the control throws, and then reads as `undefined`.
 */
export function frame(name, { content, input, read }, rules, description) {
  const id = `field-${++lastId}`;
  const label = input ? h('label', { for: id }, name) : h('span', { id }, name);
  const element = h('div.field.framed', h('div.name', label, h('small', { id: `${id}-rules` }, rules)),
    h('small.prose', { id: `${id}-about` }, description), content);
  const named = input ?? element;
  if (input) input.id = id;
  else Object.entries({ role: 'group', 'aria-labelledby': id }).forEach(([key, it]) => element.setAttribute(key, it));
  named.setAttribute('aria-describedby', `${id}-rules ${id}-about ${id}-fault`);
  element.dataset.control = id;
  element.addEventListener('input', () => unflag(element));
  return {
    element,
    read: (path) => {
      try {
        return read(path);
      } catch (error) {
        return flag(element, reason(error));
      }
    },
  };
}

/** @param {string} path @param {string} name @returns {string} */
export function pathTo(path, name) {
  return path ? `${path}.${name}` : name;
}
