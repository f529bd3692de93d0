// The dialog that runs one agent on inputs that are typed in.

import { post } from '../api.js';
import { h } from '../dom.js';
import { flock } from '../live/flock.js';
import { typeMark } from '../views/marks.js';
import { slotName } from '../views/wiring.js';
import { dialog, dropdown, form, json, labelled, section } from '../widgets.js';
import { field, listField, readChecked } from './fields.js';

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

/** @param {Agent} agent @returns {void} */
export function openRun({ name, subscriptions: gates }) {
  const gate = dropdown('Gate', gates.map((it) => [it.inputs.map(slotName).join(' + ')]));
  let inputs = gateField(gates[0]);
  const [holder, publishes] = [h('div', inputs.element), h('input', { type: 'checkbox' })];
  gate.onchange = () => holder.replaceChildren((inputs = gateField(gates[gate.selectedIndex])).element);
  const submit = async () => {
    /** @type {{ artifacts: Artifact[] }} */
    const { artifacts } = await post(['agents', name, 'run'], {
      inputs: readChecked(inputs), publish_outputs: publishes.checked,
    });
    const outputs = artifacts.map((it) => h('div.field', typeMark(it.type), json(it.payload)));
    return section('Outputs', outputs.length ? outputs : h('p.muted', 'It gave nothing that you may see.'));
  };
  dialog(`Run ${name}`, form([
    gates.length > 1 && labelled('Gate', gate),
    holder,
    h('label.check', publishes, 'Publish its outputs, in a new cascade'),
  ], 'Run', submit));
}
