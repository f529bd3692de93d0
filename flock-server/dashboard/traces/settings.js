// What the trace file records. A restart or another operator may change that at any time, and no event tells of it.

import { get, post } from '../api.js';
import { h, patch } from '../dom.js';
import { form } from '../forms/form.js';
import { Resource } from '../live/resource.js';
import { labelled, listed, problem, toast } from '../widgets.js';

/** @type {Resource<TraceSettings>} */
const settings = new Resource(() => get('traces/settings'), { restMs: 1000 });

/** A list of agents, which follows the server until it is edited. Then it knows what was added and removed. */
class Names {
  input = h('input');
  note = h('small');
  /** @type {string[]} What the user has started from. */
  #base = [];

  /** @returns {boolean} */
  get isEdited() {
    return this.input.value !== this.#base.join(', ');
  }

  /** @param {string[]} names @returns {void} */
  reset(names) {
    this.#base = names;
    if (this.isEdited) this.input.value = names.join(', ');
  }

  /** @param {string[]} names As the server has them. @returns {void} */
  follow(names) {
    if (!this.isEdited) this.reset(names);
    const now = names.join(', ');
    const hasMoved = now !== this.#base.join(', ');
    patch(this.note, hasMoved && `Meanwhile it has become: ${now || 'empty'}. Your changes go on top.`);
  }

  /** @param {string[]} names As the server has them. @returns {string[] | undefined} With the edits, if any. */
  applyTo(names) {
    const typed = listed(this.input.value);
    const kept = names.filter((it) => typed.includes(it) || !this.#base.includes(it));
    return this.isEdited ? [...kept, ...typed.filter((it) => !this.#base.includes(it))] : undefined;
  }
}

const lists = { include: new Names(), exclude: new Names() };
const names = /** @type {const} */ (['include', 'exclude']);
/** @type {boolean | undefined} Only if the user has chosen. */
let wantsPayloads;
const payloads = h('input', { type: 'checkbox' });
payloads.onchange = () => {
  wantsPayloads = payloads.checked === settings.value?.capture_payloads ? undefined : payloads.checked;
};

/** Sends only what the user has changed. @returns {Promise<void>} */
async function save() {
  /** @type {TraceSettings} */
  const now = await get('traces/settings');
  const [include, exclude] = names.map((name) => lists[name].applyTo(now[name]));
  const typed = names.map((name) => lists[name].input.value);
  const capture_payloads = wantsPayloads;
  /** @type {TraceSettings} */
  const saved = await post('traces/settings', { capture_payloads, include, exclude });
  await settings.reload();
  if (wantsPayloads === capture_payloads) wantsPayloads = undefined;
  names.forEach((name, at) => lists[name].input.value === typed[at] && lists[name].reset(saved[name]));
  toast('Saved');
}

const trouble = h('div');
const fields = form([
  h('p.muted', 'What the trace file records from now on, until the process ends.'),
  h('label.check', payloads, 'Record inputs and outputs'),
  h('div', labelled('Only these agents', lists.include.input, 'With commas between. Empty means all.'),
    lists.include.note),
  h('div', labelled('Never these agents', lists.exclude.input), lists.exclude.note),
], 'Save', save);

/** @type {View} */
export const settingsPage = {
  element: h('div.sheet.narrow', fields, trouble),
  load: () => settings.refresh(),
  draw() {
    const { value, error } = settings;
    patch(trouble, !!error && problem(error));
    fields.hidden = !value;
    if (!value) return;
    payloads.checked = wantsPayloads ?? value.capture_payloads;
    for (const name of names) lists[name].follow(value[name]);
  },
};

setInterval(() => fields.isConnected && !document.hidden && settings.refresh(), 2000);
