// The dialog that publishes an artifact.

import { Refusal, post } from '../api.js';
import { h } from '../dom.js';
import { flock, waitingGroups } from '../live/flock.js';
import { select } from '../live/selection.js';
import { dialog, dropdown, empty, form, labelled, listed, options, toast } from '../widgets.js';
import { field, flagPath, readChecked } from './fields.js';

/** @type {Record<string, { asks?: string, make: (text: string) => object }>} */
const VISIBILITIES = {
  Default: { make: () => ({}) },
  Public: { make: () => ({}) },
  Private: { asks: 'Agents and callers, with commas between', make: (text) => ({ agents: listed(text) }) },
  Labelled: { asks: 'Labels, with commas between', make: (text) => ({ required_labels: listed(text) }) },
  Tenant: { asks: 'The tenant', make: (text) => ({ tenant_id: text.trim() }) },
  After: { asks: 'An ISO 8601 duration, such as PT15M', make: (text) => ({ ttl: text.trim() }) },
};

/** @returns {{ element: HTMLElement, read: () => object }} */
function envelopeFields() {
  const [tags, topic, audience] = [h('input'), h('input'), h('input', { hidden: true, 'aria-label': 'Visible to' })];
  const kind = dropdown('Visibility', Object.keys(VISIBILITIES).map((it) => [it]));
  kind.onchange = () => {
    audience.placeholder = VISIBILITIES[kind.value].asks ?? '';
    audience.hidden = !audience.placeholder;
  };
  return {
    element: h('details', h('summary', 'Visibility, tags and topic'), labelled('Visibility', kind),
      h('div.field', audience), labelled('Tags', tags, 'With commas between.'), labelled('Topic', topic)),
    read: () => ({
      visibility: kind.value === 'Default' ? undefined
        : { kind: kind.value, ...VISIBILITIES[kind.value].make(audience.value) },
      tags: listed(tags.value),
      topic: topic.value.trim() || undefined,
    }),
  };
}

/** @param {string} [preferred] A type. @param {string} [into] A cascade. @returns {void} */
export function openPublish(preferred, into) {
  const inputs = [...flock.types.values()].filter((it) => it.is_input);
  if (!inputs.length) return void dialog('Publish', empty('Nothing can be published', 'This flock has no inputs.'));
  const type = dropdown('Type', inputs.map((it) => [it.name]));
  type.value = preferred ?? inputs[0].name;
  const cascade = h('input', { value: into, list: 'waiting-cascades', placeholder: 'A new cascade' });
  const [holder, waiting, envelope] = [h('div'), h('datalist', { id: 'waiting-cascades' }), envelopeFields()];

  const makePayload = () => {
    const { name, schema } = inputs[type.selectedIndex];
    const made = field(name, schema, schema);
    const lacking = waitingGroups().filter((it) => name in it.lacks);
    holder.replaceChildren(made.element);
    waiting.replaceChildren(...options(lacking.map((it) => [it.correlation_id, it.text])));
    return made;
  };
  let payload = makePayload();
  type.onchange = () => (payload = makePayload());

  const submit = async () => {
    const body = { type: type.value, payload: readChecked(payload), correlation_id: cascade.value.trim() || undefined };
    const { correlation_id: id } = await post('artifacts', { ...body, ...envelope.read() }).catch((error) => {
      const isShown = error instanceof Refusal && error.field && flagPath(payload, error.field, error.message);
      throw isShown ? new Error('Correct the marked field.') : error;
    });
    asking.close();
    toast(`Published ${type.value}`);
    select({ kind: 'cascade', id });
  };
  const hint = 'Cascades that wait for this type are suggested.';
  const fields = [labelled('Type', type), holder, labelled('Cascade', cascade, hint), waiting, envelope.element];
  const asking = dialog('Publish', form(fields, 'Publish', submit));
}
