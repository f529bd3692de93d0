// Lets a person choose among the examples of a route's body, which the server has checked.

import { get, stringify } from '../api.js';
import { h } from '../dom.js';
import { gist, shortId } from '../format.js';
import { dropdown, labelled, options, problem } from '../widgets.js';

const ANSWER = '/api/v1/inbox/{id}/answer';

/** @typedef {(body: string, segment?: string) => void} Fill Takes a body, and what the path must name for it. */

/** @param {Map<string, Schema>} examples @param {string} name @returns {string} */
function bodyOf(examples, name) {
  return examples.has(name) ? stringify(examples.get(name)?.value, 2) : '';
}

/** What is valid depends on the question. @param {Map<string, Schema>} examples @param {Fill} fill @returns {Child} */
function questionChooser(examples, fill) {
  const [chooser, trouble] = [dropdown('Question', [['', 'Loading…']]), h('div')];
  /** @type {{ id: string, agent: string, answer_type: string, may_answer: boolean, subject: Artifact }[]} */
  let open = [];
  const load = async () => {
    open = /** @type {typeof open} */ ((await get('inbox')).items).filter((it) => it.may_answer);
    const texts = open.map(({ id, agent, subject }) => [id, `${agent} · ${shortId(id)} · ${gist(subject.payload)}`]);
    chooser.replaceChildren(...options([['', open.length ? 'Choose…' : 'None waits for you'], ...texts]));
  };
  load().catch((error) => trouble.append(problem(error)));
  chooser.onchange = () => {
    const question = open[chooser.selectedIndex - 1];
    fill(question ? bodyOf(examples, question.answer_type) : '', question?.id ?? '');
  };
  return [labelled('Question', chooser, 'Of the oldest 50. Its example answers it for good when you send it.'), trouble];
}

/** @param {Operation} operation @param {Fill} fill @returns {Child} Nothing, if there is no choice. */
export function exampleChooser({ path, parameters, requestBody }, fill) {
  const examples = new Map(Object.entries(requestBody?.content['application/json'].examples ?? {}));
  if (path === ANSWER) return questionChooser(examples, fill);
  const segments = new Map(Object.entries(/** @type {Schema} */ (parameters[0])?.examples ?? {}));
  const chooser = dropdown('Example', [...examples.keys()].map((it) => [it]));
  const choose = () => fill(bodyOf(examples, chooser.value), segments.get(chooser.value)?.value);
  chooser.onchange = choose;
  choose();
  return examples.size > 1 && labelled('Example', chooser);
}
