// A form that the server carries out once, however often it is sent.

import { isRefusal } from '../api.js';
import { h } from '../dom.js';
import { button, problem } from '../widgets.js';
import { flagPath } from './fields.js';

/** Not `randomUUID`, which a page without TLS lacks. @returns {string} */
function newKey() {
  return crypto.getRandomValues(new BigUint64Array(2)).join('-');
}

/** @param {unknown} error @param {() => void} sendAnew @returns {Child} */
function explain(error, sendAnew) {
  if (isRefusal(error, 0, 502, 504)) {
    return problem('No reply came, so this may or may not have arrived. Send it again: nothing is done twice.');
  }
  if (!isRefusal(error, 409) || !error.message.includes('idempotency key')) return problem(error);
  return [
    problem('This has arrived already, as you sent it before you changed it.'),
    button('Send this one too', sendAnew),
  ];
}

/**
 * It shows what `submit` gives or throws.
 * @param {Child} fields
 * @param {string | string[]} verbs One for each button.
 * @param {(key: string, verb: string) => Promise<Child | void>} submit The idempotency `key` stays until it succeeds.
 * @returns {HTMLFormElement}
 */
export function form(fields, verbs, submit) {
  const buttons = [verbs].flat().map((verb, at) => h('button', { class: !at && 'primary', value: verb }, verb));
  const outcome = h('div.outcome');
  let key = newKey();
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (buttons[0].disabled) return;
    buttons.forEach((it) => (it.disabled = true));
    outcome.replaceChildren(h('p.muted', 'Sending…'));
    try {
      const shown = await submit(key, event.submitter?.getAttribute('value') ?? buttons[0].value);
      outcome.replaceChildren(h('div', shown ?? null));
      key = newKey();
    } catch (error) {
      outcome.replaceChildren(h('div', explain(error, () => {
        key = newKey();
        element.requestSubmit(event.submitter);
      })));
    }
    buttons.forEach((it) => (it.disabled = false));
    // A faulty field has the focus, and must stay in sight.
    if (!element.querySelector('.fault')) outcome.scrollIntoView({ block: 'nearest' });
  };
  /** @param {KeyboardEvent} event */
  const onkeydown = (event) => {
    if (event.key === 'Enter' && (event.ctrlKey || event.metaKey) && buttons.length === 1) buttons[0].click();
  };
  const element = h('form', { novalidate: true, onsubmit, onkeydown }, fields, h('div.actions', buttons), outcome);
  return element;
}

/** @param {Field} payload @returns {(error: unknown) => never} Marks the field that the server has refused. */
export function markFault(payload) {
  return (error) => {
    const isMarked = isRefusal(error, 400) && error.field !== undefined && flagPath(payload, error.field, error.message);
    throw isMarked ? new Error('Correct the marked field.') : error;
  };
}
