// What the dashboard and the API page share at their top: the name, the caller and the theme.

import { h } from './dom.js';
import { dialog } from './forms/dialog.js';
import { form } from './forms/form.js';
import { isUsable, signIn, signOut, token, tokenIn } from './token.js';
import { button, iconButton, labelled } from './widgets.js';

const THEME = 'flock.theme';

/** @returns {void} */
export function applyTheme() {
  const preferred = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? preferred;
}

/** @returns {void} */
export function toggleTheme() {
  localStorage.setItem(THEME, document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark');
  applyTheme();
}

/** @returns {HTMLElement} */
export function themeButton() {
  return iconButton('theme', 'Light or dark', toggleTheme);
}

/** @param {string | null} subtitle @returns {HTMLElement} */
export function brand(subtitle) {
  return h('h1', h('img', { src: 'assets/icon.svg', alt: '' }), 'Flock', subtitle && h('span', subtitle));
}

/** @param {Me | undefined} me @returns {Child} */
export function caller(me) {
  return [
    me && h('span.caller', me.name ?? 'Anonymous'),
    token() ? button('Sign out', signOut, 'quiet') : button('Sign in', askForToken, 'quiet'),
  ];
}

/** @param {() => void} [onDone] @returns {HTMLElement} */
function tokenForm(onDone) {
  const input = h('input', { type: 'password', autocomplete: 'off' });
  const hint = 'Or the whole address that the server has printed. It is kept until the tabs of this flock are closed.';
  return form(labelled('Token', input, hint), 'Use this token', async () => {
    const value = tokenIn(input.value);
    if (!isUsable(value)) throw new Error('A token is one word of ASCII characters.');
    input.value = '';
    signIn(value);
    onDone?.();
  });
}

/** @returns {void} */
function askForToken() {
  const why = h('p.muted', 'A token decides what you see. The server prints the operator’s token when it starts.');
  const asking = dialog('Sign in', why, tokenForm(() => asking.close()));
}

/** @returns {HTMLElement} What stands in place of a page when the server has refused the caller. */
export function signInPrompt() {
  const [title, advice] = token()
    ? ['The server does not accept your token',
      'A server that makes its own token prints a new one each time it starts. Copy that from its output to here.']
    : ['This flock needs a token', 'It shows nothing to anonymous callers. Whoever runs it can give you one.'];
  return h('div.empty', { role: 'alert' }, h('h3', title), h('p', advice), tokenForm());
}
