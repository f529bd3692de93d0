// The form that answers one item of the inbox.

import { post } from '../api.js';
import { h } from '../dom.js';
import { percent } from '../format.js';
import { field, readChecked } from '../forms/fields.js';
import { form, markFault } from '../forms/form.js';
import { flock } from '../live/flock.js';
import { labelled } from '../widgets.js';
import { SOURCES } from './items.js';

/** @typedef {(payload: unknown, key: string) => Promise<void>} Send */

/** @param {Send} send @returns {HTMLElement} */
function approvalForm(send) {
  const reason = h('textarea', { rows: 2 });
  const hint = 'The model is told why a call was denied.';
  return form(labelled('Reason, if you deny', reason, hint), ['Approve', 'Deny'], (key, verb) =>
    send(verb === 'Approve' ? { granted: true } : { granted: false, reason: reason.value.trim() || undefined }, key));
}

/** @param {InboxItem} item @param {Decision} decision @param {Send} send @returns {HTMLElement} */
function decisionForm({ id, answer_schema: { description, properties } }, { probabilities }, send) {
  /** @type {string[]} */
  const choices = properties.choice.enum;
  const radios = choices.map((value) => h('input', { type: 'radio', name: id, value }));
  const rows = choices.map((choice, at) => h('label.option', radios[at],
    h('span', h('b', choice), h('small', properties.probabilities.properties[choice]?.description)),
    choice in probabilities && h('small', percent(probabilities[choice]))));
  return form(h('fieldset', h('legend', description), rows), 'Decide', async (key) => {
    const choice = radios.find((it) => it.checked)?.value;
    if (choice === undefined) throw new Error('Choose an option.');
    await send({ choice }, key);
  });
}

/** @param {InboxItem} item @param {Send} send @returns {HTMLElement} */
function valueForm({ answer_type: type, answer_schema: schema }, send) {
  const payload = field(type, schema, schema);
  return form(payload.element, 'Answer', (key) => send(readChecked(payload), key).catch(markFault(payload)));
}

/**
 * @param {import('./items.js').Item} item
 * @param {(isOwn: boolean) => void} onSent Also when the answer was refused, which may mean that the item is closed.
 * @returns {HTMLElement}
 */
export function answerForm(item, onSent) {
  /** @type {Send} */
  const send = (payload, key) => post([SOURCES[item.source], item.id, 'answer'], { payload }, key).then(
    () => onSent(true),
    (error) => {
      if (flock.isConnected) onSent(false);
      throw error;
    },
  );
  if (item.decision && item.answer_schema.properties) return decisionForm(item, item.decision.payload, send);
  return item.answer_type === 'flock.Approval' ? approvalForm(send) : valueForm(item, send);
}
