// The panel for an artifact, with why each agent did or did not fire on it.

import { get } from '../api.js';
import { h } from '../dom.js';
import { gist, shortId, time } from '../format.js';
import { flock } from '../live/flock.js';
import { select } from '../live/selection.js';
import { probabilities } from '../views/marks.js';
import { badge, button, dialog, dropdown, facts, form, json, labelled, section } from '../widgets.js';
import { agentLink, callFacts, cascadeLink, typeLink } from './rows.js';

/** @param {string} id @param {string} [agent] By default each consumer. @returns {Promise<() => Child[]>} */
async function explain(id, agent) {
  /** @type {{ explanations: { agent: string, fired: boolean, text: string }[] }} */
  const { explanations } = await get(['artifacts', id, 'explain'], { agent });
  return () => explanations.map(({ agent, fired, text }) =>
    h('div.item', { 'data-key': agent, class: fired ? 'good' : 'warn' },
      h('div.head', agentLink(agent), badge(fired ? 'fired' : 'did not fire', fired ? 'good' : 'warn')), h('p', text)));
}

/** @param {string} id @returns {void} */
function askAboutAgent(id) {
  const agent = dropdown('Agent', [...flock.agents, ...flock.innerAgents.values()].map((it) => [it.name]));
  const submit = async () => (await explain(id, agent.value))();
  dialog('Why did this not fire?', form(labelled('Agent', agent), 'Explain', submit));
}

/** @param {string} id @returns {Promise<() => Child>} */
export async function artifactPanel(id) {
  /** @type {[Artifact, () => Child[]]} */
  const [artifact, explanations] = await Promise.all([get(['artifacts', id]), explain(id)]);
  /** @param {string} parent */
  const parentLink = (parent) => [button(shortId(parent), () => select({ kind: 'artifact', id: parent }), 'link id'), ' '];
  const isDecision = flock.types.get(artifact.type)?.decision && artifact.payload?.probabilities;
  return () => [
    facts({
      Type: typeLink(artifact.type, !!artifact.inner),
      Producer: agentLink(artifact.produced_by),
      Created: time(artifact.created_at),
      Cascade: cascadeLink(artifact.correlation_id),
      ...callFacts(artifact.inner),
      Parents: artifact.parents.length > 0 && artifact.parents.slice(0, 50).map(parentLink),
      Visibility: gist(artifact.visibility),
      Tags: artifact.tags.join(', '),
      Topic: artifact.topic,
      Partition: artifact.partition_key,
      'Handed to': artifact.handed_to,
      'Answered by': artifact.answered_by,
      Id: h('code', id),
    }),
    section('Probabilities', isDecision && probabilities(artifact.payload)),
    section('Payload', json(artifact.payload)),
    section('Who fired, and why', explanations(),
      flock.agents.length > 0 && button('Why did this not fire…', () => askAboutAgent(id), 'small')),
  ];
}
