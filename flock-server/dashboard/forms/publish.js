// The dialog that publishes an artifact.

import { post } from '../api.js';
import { h } from '../dom.js';
import { flock, waitingGroups } from '../live/flock.js';
import { findId } from '../live/ids.js';
import { select } from '../live/selection.js';
import { dropdown, empty, labelled, listed, options, toast } from '../widgets.js';
import { dialog, draftDialog } from './dialog.js';
import { field, readChecked } from './fields.js';
import { form, markFault } from './form.js';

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

/**
 * Joining a cascade and naming a new one are two choices, so that a slip in an id cannot begin one.
 * @param {string} [into]
 * @returns {{ element: HTMLElement, read: () => Promise<{ correlation_id?: string, reply_to?: string }> }}
 */
function cascadeFields(into) {
  const [id, name] = [h('input', { value: into, list: 'waiting-cascades', placeholder: 'A new cascade' }), h('input')];
  const waiting = h('datalist', { id: 'waiting-cascades' });
  id.onfocus = () => waiting.replaceChildren(...options(waitingGroups().map((it) => [it.correlation_id, it.text])));
  const read = async () => {
    const [text, newName] = [id.value.trim(), name.value.trim()];
    if (text && newName) throw new Error('Give either the cascade to join or a name for a new one, and not both.');
    if (!text) return { correlation_id: newName || undefined };
    const all = await findId(text);
    const found = all.filter((it) => all.length === 1 || (it.kind === 'cascade' && it.id === text));
    if (found.length === 1) {
      return found[0].kind === 'artifact' ? { reply_to: found[0].id } : { correlation_id: found[0].correlation_id };
    }
    throw new Error(all.length ? `Several ids end in ${text}. Give the whole one.`
      : `No cascade that you may see has the id ${text}. To begin one of that name, use “Name for a new cascade”.`);
  };
  const hint = 'The id of the cascade to join, or of the artifact that this answers. The short form will do.';
  return {
    element: h('div.group', labelled('Cascade', id, hint), waiting,
      h('details', h('summary', 'Name for a new cascade'), labelled('Name', name, 'By default it gets an id.'))),
    read,
  };
}

/** @type {(inputs: ArtifactType[], finish: () => void, preferred?: string, into?: string) => HTMLElement} */
function publishForm(inputs, finish, preferred, into) {
  const type = dropdown('Type', inputs.map((it) => [it.name]));
  type.value = preferred ?? inputs[0].name;
  /** @type {Field[]} Each is made when its type is first chosen, and keeps what was typed. */
  const payloads = [];
  const payload = () => {
    const { name, schema } = inputs[type.selectedIndex];
    return (payloads[type.selectedIndex] ??= field(name, schema, schema));
  };
  const [holder, cascade, envelope] = [h('div', payload().element), cascadeFields(into), envelopeFields()];
  type.onchange = () => holder.replaceChildren(payload().element);

  /** @param {string} key */
  const submit = async (key) => {
    const body = { type: type.value, payload: readChecked(payload()), ...envelope.read(), ...(await cascade.read()) };
    const { correlation_id: id } = await post('artifacts', body, key).catch(markFault(payload()));
    finish();
    toast(`Published ${body.type}`);
    select({ kind: 'cascade', id });
  };
  return form([labelled('Type', type), holder, cascade.element, envelope.element], 'Publish', submit);
}

/** @param {string} [preferred] A type. @param {string} [into] A cascade. @returns {void} */
export function openPublish(preferred, into) {
  const inputs = [...flock.types.values()].filter((it) => it.is_input);
  if (!inputs.length) return void dialog('Publish', empty('Nothing can be published', 'This flock has no inputs.'));
  draftDialog('Publish', `publish ${preferred} ${into}`, (finish) => publishForm(inputs, finish, preferred, into));
}
