// Where the user is. All of it is in the address, as `#view?name=value`, so that reload, Back and links work.

// It must take a token out of the address before that is read here.
import '../token.js';
import { changed, changes } from './resource.js';

let parsed = { hash: '', view: '', params: new URLSearchParams() };

/** @returns {typeof parsed} */
function current() {
  const { hash } = location;
  if (hash !== parsed.hash) {
    const [view, query] = hash.slice(1).split(/\?(.*)/);
    parsed = { hash, view, params: new URLSearchParams(query) };
  }
  return parsed;
}

/** @param {string} name `view` is the part before the `?`. @returns {string} Empty if the address does not have it. */
export function param(name) {
  return name === 'view' ? current().view || 'agents' : (current().params.get(name) ?? '');
}

/** @param {Place} place @returns {string} */
export function addressWith({ view = param('view'), ...rest }) {
  const params = new URLSearchParams(current().params);
  for (const [name, value] of Object.entries(rest)) {
    if (value) params.set(name, value);
    else params.delete(name);
  }
  const query = String(params).replaceAll('%3A', ':');
  return `${location.href.split('#')[0]}#${view}${query && `?${query}`}`;
}

/** @returns {void} */
function announce() {
  changes.dispatchEvent(new Event('address'));
  changed();
}

/** As if the user had followed a link. @param {Place} place @returns {void} */
export function go(place) {
  if (addressWith(place) === addressWith({})) return;
  history.pushState(null, '', addressWith(place));
  announce();
}

/** For what the page has chosen by itself, which Back should not stop at. @param {Place} place @returns {void} */
export function redirect(place) {
  history.replaceState(null, '', addressWith(place));
  announce();
}

addEventListener('hashchange', announce);
