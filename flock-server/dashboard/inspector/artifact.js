// The panel for an artifact, with why each agent did or did not fire on it.

import { get } from '../api.js';
import { h } from '../dom.js';
import { time } from '../format.js';
import { dialog } from '../forms/dialog.js';
import { form } from '../forms/form.js';
import { agentLink, idLink, typeLink } from '../links.js';
import { flock } from '../live/flock.js';
import { payloadOf } from '../values/payload.js';
import { probabilities } from '../views/marks.js';
import { badge, button, dropdown, facts, labelled, section } from '../widgets.js';
import { callFacts } from './rows.js';

/** @param {string} id @param {string} [agent] By default each consumer. @returns {Promise<() => Child[]>} */
async function explain(id, agent) {
  /** @type {{ explanations: { agent: string, fired: boolean, withheld: boolean, text: string }[] }} */
  const { explanations } = await get(['artifacts', id, 'explain'], { agent });
  return () => explanations.map(({ agent, fired, withheld, text }) =>
    h('div.item', { 'data-key': agent, class: fired ? 'good' : 'warn' },
      h('div.head', agentLink(agent),
        fired ? badge('fired', 'good') : badge(withheld ? 'withheld' : 'did not fire', 'warn')),
      h('p', text)));
}

/** @param {string} id @returns {void} */
function askAboutAgent(id) {
  const agent = dropdown('Agent', [...flock.agents, ...flock.innerAgents.values()].map((it) => [it.name]));
  const submit = async () => (await explain(id, agent.value))();
  dialog('Why did this not fire?', form(labelled('Agent', agent), 'Explain', submit));
}

/** @param {unknown} visibility @returns {string} Such as "Labelled finance". */
function inWords(visibility) {
  return typeof visibility === 'object' ? Object.values(visibility ?? {}).map(inWords).join(' ') : String(visibility);
}

/** @param {Artifact} artifact @returns {Promise<Run | undefined>} */
async function runThatMade({ id, produced_by: agent, correlation_id, created_at: from }) {
  if (agent === 'external') return undefined;
  /** @type {{ items: Run[] }} */
  const { items } = await get('runs', { agent, correlation_id, from, preview: true });
  return items.find((it) => it.outputs.includes(id));
}

/** @param {string} id @returns {Promise<() => Child>} */
export async function artifactPanel(id) {
  /** @type {[Artifact, () => Child[]]} */
  const [artifact, explanations] = await Promise.all([get(['artifacts', id], { preview: true }), explain(id)]);
  const run = await runThatMade(artifact);
  return () => [
    facts({
      Type: typeLink(artifact.type, !!artifact.inner),
      Producer: agentLink(artifact.produced_by),
      Created: time(artifact.created_at),
      Cascade: idLink('cascade', artifact.correlation_id),
      Run: run && idLink('run', run.id),
      ...callFacts(artifact.inner),
      Parents: artifact.parents.length > 0 && artifact.parents.slice(0, 50).map((it) => [idLink('artifact', it), ' ']),
      Visibility: inWords(artifact.visibility),
      Tags: artifact.tags.join(', '),
      Topic: artifact.topic,
      Partition: artifact.partition_key,
      'Handed to': artifact.handed_to,
      'Answered by': artifact.answered_by,
      Id: h('code', id),
    }),
    section('Probabilities', artifact.payload?.probabilities && probabilities(artifact.payload)),
    section('Payload', payloadOf(id)),
    section('Who fired, and why', explanations(),
      flock.agents.length > 0 && button('Why did this not fire…', () => askAboutAgent(id), 'small')),
  ];
}
