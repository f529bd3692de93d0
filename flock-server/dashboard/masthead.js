// What the dashboard and the API page share at their top: the name, the caller and the theme.

import { adoptToken, switchToken, token } from './api.js';
import { h } from './dom.js';
import { button, dialog, form, iconButton, labelled } from './widgets.js';

const THEME = 'flock.theme';

/** Call it before the first request. @returns {void} */
export function preparePage() {
  adoptToken();
  addEventListener('hashchange', () => adoptToken() && location.reload());
  addEventListener('unauthorized', askForToken, { once: true });
  const preferred = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  document.documentElement.dataset.theme = localStorage.getItem(THEME) ?? preferred;
}

/** @returns {void} */
export function toggleTheme() {
  const { dataset } = document.documentElement;
  dataset.theme = dataset.theme === 'dark' ? 'light' : 'dark';
  localStorage.setItem(THEME, dataset.theme);
}

/** @returns {HTMLElement} */
export function themeButton() {
  return iconButton('theme', 'Light or dark', toggleTheme);
}

/** @param {string | null} subtitle @returns {HTMLElement} */
export function brand(subtitle) {
  return h('h1', h('img', { src: 'assets/icon.svg', alt: '' }), 'Flock', subtitle && h('span', subtitle));
}

/** @param {Me | undefined} me @returns {HTMLElement} */
export function callerButton(me) {
  return button(me?.name ?? (me ? 'Anonymous · Sign in' : 'Sign in'), askForToken, 'quiet');
}

/** @returns {void} */
export function askForToken() {
  const input = h('input', { type: 'password', autocomplete: 'off' });
  const submit = async () => {
    const value = input.value.trim().replace(/^.*#token=/, '');
    if (!/^[!-~]+$/.test(value)) throw new Error('A token is one word of ASCII characters.');
    switchToken(value);
  };
  dialog(
    'Sign in',
    h('p.muted', 'A token decides what you see. The server prints the operator’s token when it starts.'),
    form(labelled('Token', input, 'It is kept until this tab is closed.'), 'Use this token', submit),
    token() && button('Forget the current token', () => switchToken(''), 'link'),
  );
}
