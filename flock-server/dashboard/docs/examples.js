// Lets a person choose among the examples of a route's body, which the server has checked.

import { get, stringify } from '../api.js';
import { h } from '../dom.js';
import { shortId } from '../format.js';
import { dropdown, labelled, options, problem } from '../widgets.js';

const ANSWER = /^\/api\/v1\/([\w-]+)\/\{id\}\/answer$/;

/** @typedef {(body: string, segment?: string) => void} Fill Takes a body, and what the path must name for it. */

/** @param {Map<string, Schema>} examples @param {string} name @returns {string} */
function bodyOf(examples, name) {
  return examples.has(name) ? stringify(examples.get(name)?.value, 2) : '';
}

/**
 * Which answer is valid depends on what it answers.
 * @param {string} list The route of what waits.
 * @param {Map<string, Schema>} examples By their type.
 * @param {Fill} fill
 * @returns {Child}
 */
function itemChooser(list, examples, fill) {
  const [chooser, trouble] = [dropdown('What to answer', [['', 'Loading…']]), h('div')];
  /** @type {{ id: string, answer_type: string, may_answer?: boolean, subject: Artifact }[]} */
  let open = [];
  const load = async () => {
    const { items } = await get(list, { preview: true });
    open = /** @type {typeof open} */ (items).filter((it) => it.may_answer ?? true);
    const texts = open.map(({ id, subject }) => [id, `${shortId(id)} · ${subject.type} · ${subject.preview?.text}`]);
    chooser.replaceChildren(...options([['', open.length ? 'Choose…' : 'Nothing waits for you'], ...texts]));
  };
  load().catch((error) => trouble.append(problem(error)));
  chooser.onchange = () => {
    const item = open[chooser.selectedIndex - 1];
    fill(item ? bodyOf(examples, item.answer_type) : '', item?.id ?? '');
  };
  return [labelled('What to answer', chooser, 'Of the oldest 50. An answer that is sent counts.'), trouble];
}

/** @param {Operation} operation @param {Fill} fill @returns {Child} Nothing, if there is no choice. */
export function exampleChooser({ path, parameters, requestBody }, fill) {
  const examples = new Map(Object.entries(requestBody?.content['application/json'].examples ?? {}));
  const list = ANSWER.exec(path)?.[1];
  if (list) return itemChooser(list, examples, fill);
  const segments = new Map(Object.entries(/** @type {Schema} */ (parameters[0])?.examples ?? {}));
  const chooser = dropdown('Example', [...examples.keys()].map((it) => [it]));
  const choose = () => fill(bodyOf(examples, chooser.value), segments.get(chooser.value)?.value);
  chooser.onchange = choose;
  choose();
  return examples.size > 1 && labelled('Example', chooser);
}
