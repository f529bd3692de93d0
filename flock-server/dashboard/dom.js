// Builds and updates elements. Text only ever becomes text nodes, so markup in a payload stays text.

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
  for (const unused of spare.values()) unused.forEach((node) => node.remove());
  let next = parent.firstChild;
  for (const node of wanted) {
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
  const [target, source] = /** @type {HTMLElement[]} */ ([old, fresh]);
  for (const name of target.getAttributeNames()) {
    if (name !== 'open' && !source.hasAttribute(name)) target.removeAttribute(name);
  }
  for (const name of source.getAttributeNames()) {
    const value = source.getAttribute(name) ?? '';
    if (target.getAttribute(name) === value) continue;
    if (name === 'style') target.style.cssText = value;
    else target.setAttribute(name, value);
  }
  for (const name of EVENTS) if (source[name] || target[name]) Object.assign(target, { [name]: source[name] });
  patch(target, [...source.childNodes]);
}
