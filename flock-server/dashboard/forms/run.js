// The dialog that runs one agent on inputs that are typed in.

import { post } from '../api.js';
import { h } from '../dom.js';
import { flock } from '../live/flock.js';
import { viewerOf } from '../values/payload.js';
import { noOutputs, typeMark } from '../views/marks.js';
import { slotName } from '../views/wiring.js';
import { dropdown, labelled, section } from '../widgets.js';
import { draftDialog } from './dialog.js';
import { field, listField, readChecked } from './fields.js';
import { form, markFault } from './form.js';

/** @param {Gate | undefined} gate A scheduled agent has none. @returns {Field} It reads as a list of typed values. */
function gateField(gate) {
  const slots = (gate?.inputs ?? []).map(({ type, count, rule, notes }) => {
    const schema = flock.types.get(type)?.schema ?? {};
    const isOne = count === 1 && rule !== 'maybe' && !notes.some((note) => note.startsWith('batch'));
    const list = { items: schema, ...(rule === 'maybe' ? { maxItems: 1 } : { minItems: count ?? 1 }) };
    return { type, isOne, ...(isOne ? field(type, schema, schema) : listField(type, list, schema)) };
  });
  return {
    element: h('div', slots.map((it) => it.element)),
    read: () => slots.flatMap(({ type, isOne, read }) => {
      const payloads = /** @type {unknown[]} */ (isOne ? [read('')] : read(''));
      return payloads.map((payload) => ({ type, payload }));
    }),
  };
}

/** @param {Agent} agent @returns {HTMLElement} */
function runForm({ name, subscriptions: gates }) {
  const gate = dropdown('Gate', gates.map((it) => [it.inputs.map(slotName).join(' + ')]));
  const fields = (gates.length ? gates : [undefined]).map(gateField);
  const chosen = () => fields[Math.max(0, gate.selectedIndex)];
  const [holder, publishes] = [h('div', chosen().element), h('input', { type: 'checkbox' })];
  gate.onchange = () => holder.replaceChildren(chosen().element);
  /** @param {string} key */
  const submit = async (key) => {
    const inputs = /** @type {unknown[]} */ (readChecked(chosen()));
    const request = post(['agents', name, 'run'], { inputs, publish_outputs: publishes.checked }, key);
    /** @type {{ artifacts: Artifact[] }} The server does not say which of several inputs has a faulty field. */
    const { artifacts } = await (inputs.length === 1 ? request.catch(markFault(chosen())) : request);
    const outputs = artifacts.map((it) => h('div.field', typeMark(it.type), viewerOf(it)));
    return section('Outputs', outputs.length ? outputs : h('p.muted', noOutputs()));
  };
  return form([
    gates.length > 1 && labelled('Gate', gate),
    holder,
    h('label.check', publishes, 'Publish its outputs, in a new cascade'),
  ], 'Run', submit);
}

/** @param {Agent} agent @returns {void} */
export function openRun(agent) {
  draftDialog(`Run ${agent.name}`, `run ${agent.name}`, () => runForm(agent));
}
