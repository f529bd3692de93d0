// Builds and updates elements. Text only ever becomes text nodes, so markup in a payload stays text.

import { isHeld } from './steady.js';

const EVENTS = /** @type {const} */ (['onclick', 'onchange']);

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element
 * @param {string[]} classes
 * @param {(Attributes | Child)[]} parts
 * @returns {E}
 */
function fill(element, classes, parts) {
  const attributes = /** @type {Attributes} */ (parts[0]?.constructor === Object ? parts.shift() : {});
  for (const [name, value] of Object.entries(attributes)) {
    if (value === false || value == null) continue;
    if (name === 'class') classes.push(String(value));
    else if (typeof value === 'function') Object.assign(element, { [name]: value });
    else if (typeof value !== 'object') element.setAttribute(name, value === true ? '' : String(value));
    // The content security policy forbids a style attribute, but not this.
    else for (const [key, number] of Object.entries(value)) element.style.setProperty(`--${key}`, String(number));
  }
  if (classes.length) element.setAttribute('class', classes.join(' '));
  element.append(...nodes(/** @type {Child[]} */ (parts)));
  return element;
}

/** @param {Child} child @returns {Node[]} */
function nodes(child) {
  if (Array.isArray(child)) return child.flatMap(nodes);
  if (child === false || child == null || child === '') return [];
  return [child instanceof Node ? child : new Text(String(child))];
}

/**
 * An element such as `h('button.primary', { onclick }, 'Go')`. `vars` sets custom properties.
 * @template {string} T
 * @param {T} selector
 * @param {...(Attributes | Child)} parts
 * @returns {Tagged<T>}
 */
export function h(selector, ...parts) {
  const [tag, ...classes] = selector.split('.');
  return /** @type {Tagged<T>} */ (fill(document.createElement(tag), classes, parts));
}

/** @param {string} selector @param {...(Attributes | Child)} parts @returns {SVGElement} */
export function svg(selector, ...parts) {
  const [tag, ...classes] = selector.split('.');
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), classes, parts);
}

/** Makes its content when it comes into the page, which it does not if `patch` finds its like there. */
class Kept extends HTMLElement {
  /** @type {() => Child} */
  make = () => null;

  connectedCallback() {
    if (!this.firstChild) this.append(...nodes(this.make()));
  }
}
customElements.define('flock-kept', Kept);

/**
 * For what has state of its own or is costly to make, such as a form. `patch` leaves it alone while its key stays.
 * @param {string} key
 * @param {() => Child} make
 * @returns {HTMLElement}
 */
export function kept(key, make) {
  return Object.assign(fill(new Kept(), [], [{ 'data-key': key }]), { make });
}

/** @param {Node} node @returns {string} */
function identity(node) {
  return node instanceof Element ? `${node.tagName} ${node.getAttribute('data-key') ?? node.classList[0]}` : '';
}

/**
 * Gives `parent` these children but keeps the elements that match, so that focus, selected text and a click that is
 * under way survive a live update. Items of a list that shifts need a `data-key`.
 * @param {Element} parent
 * @param {...Child} children
 * @returns {void}
 */
export function patch(parent, ...children) {
  const spare = Map.groupBy([...parent.childNodes].reverse(), identity);
  const wanted = nodes(children).map((node) => {
    const old = spare.get(identity(node))?.pop();
    if (old) update(old, node);
    return old ?? node;
  });
  const unused = [...spare.values()].flat();
  for (const node of unused) {
    if (node instanceof HTMLElement && (isHeld(parent) || isHeld(node))) node.setAttribute('data-gone', '');
    else node.remove();
  }
  if (isHeld(parent)) {
    parent.setAttribute('data-new', String(wanted.filter((it) => it.parentNode !== parent).length));
    return;
  }
  let next = parent.firstChild;
  for (const node of wanted) {
    if (next && next !== node && isHeld(next) && unused.includes(next)) next = next.nextSibling;
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/** @param {Node} old @param {Node} fresh @returns {void} */
function update(old, fresh) {
  if (old instanceof Text) {
    if (old.data !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old instanceof Kept) return;
  const [target, source] = /** @type {HTMLElement[]} */ ([old, fresh]);
  const showValue = valueUpdate(target, source);
  for (const name of target.getAttributeNames()) {
    const isOwn = name === 'open' || (name === 'style' && isHeld(target));
    if (!isOwn && !source.hasAttribute(name)) target.removeAttribute(name);
  }
  for (const name of source.getAttributeNames()) {
    const value = source.getAttribute(name) ?? '';
    if (target.getAttribute(name) === value) continue;
    if (name === 'style') target.style.cssText = value;
    else target.setAttribute(name, value);
  }
  for (const name of EVENTS) if (source[name] || target[name]) Object.assign(target, { [name]: source[name] });
  patch(target, [...source.childNodes]);
  showValue();
}

/** A control that the user has touched no longer follows its attributes. @type {(a: Node, b: Node) => () => void} */
function valueUpdate(old, fresh) {
  const [target, source] = /** @type {HTMLInputElement[]} */ ([old, fresh]);
  const isChoice = old instanceof HTMLSelectElement || (old instanceof HTMLInputElement && old.type === 'checkbox');
  // What is being typed stays, unless the value that is drawn has changed.
  if (!isChoice && !(old instanceof HTMLInputElement && old.defaultValue !== source.defaultValue)) return () => {};
  const { value, checked } = source;
  return () => {
    if (target.value !== value) target.value = value;
    if (target.checked !== checked) target.checked = checked;
  };
}
