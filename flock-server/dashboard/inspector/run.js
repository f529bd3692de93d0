// The panel for a run: what it was given, what it did, and what came of it.

import { get } from '../api.js';
import { h, kept } from '../dom.js';
import { count } from '../format.js';
import { agentLink, idLink, inboxLink, tracesLink, typeLink } from '../links.js';
import { flock } from '../live/flock.js';
import { payloadOf } from '../values/payload.js';
import { valueViewer } from '../values/viewer.js';
import { badge, button, facts, section } from '../widgets.js';
import { confirmRerun } from './rerun.js';
import { UNDER_WAY, artifactRow, callFacts, retryButton, runRow, runTime, runTone, usageFacts } from './rows.js';

/** A batch may have thousands of inputs, and a fan-out as many outputs. */
const [LISTED, OPENED] = [50, 3];

/** @param {string[]} ids @returns {Promise<Artifact[]>} Previews of the first of them. */
async function previews(ids) {
  if (!ids.length) return [];
  return (await get('artifacts', { id: ids.slice(0, LISTED), limit: LISTED, preview: true, skip_total: true })).items;
}

/** @param {Artifact} artifact @returns {HTMLElement} */
function outputRow({ id, type, inner }) {
  return h('div.field', { 'data-key': id },
    h('div.head', typeLink(type, !!inner), idLink('artifact', id)), payloadOf(id));
}

/** @param {ToolCall} call @returns {HTMLElement} */
function toolCallRow({ id, tool, arguments: given, outcome, answered_by: by }) {
  const tone = outcome === 'succeeded' ? 'good' : outcome === 'failed' ? 'bad' : 'warn';
  return h('details', { 'data-key': id },
    h('summary', h('code', tool), ' ', badge(outcome, tone), by && ` answered by ${by}`),
    kept(id, () => valueViewer(given, { title: tool })));
}

/** @param {string} id @returns {Promise<() => Child>} */
export async function runPanel(id) {
  /** @type {Run[]} A run that was retried has its earlier ends on record too. */
  const [run, ...earlier] = (await get(['runs', id])).items;
  const { state, agent, correlation_id: cascade, failure, fallback, tool_calls: calls } = run;
  const [inputs, outputs] = await Promise.all([previews(run.inputs), previews(run.outputs)]);
  /** @param {unknown[]} all */
  const cut = (all) => all.length > LISTED && h('small', `These are the first ${LISTED} of ${count(all.length)}.`);
  return () => {
    const stream = flock.streams.get(agent);
    return [
      facts({
        State: badge(state, runTone(run)),
        Agent: agentLink(agent),
        Cascade: idLink('cascade', cascade),
        ...callFacts(run.inner),
        Time: runTime(run),
        Attempts: run.attempts > 1 && run.attempts,
        'Reused from': run.reused_from && idLink('run', run.reused_from),
        ...usageFacts(run.usage),
        Id: h('code', id),
      }),
      h('div.actions',
        !UNDER_WAY.includes(state) && button('Run again from here…', () => confirmRerun(run)),
        state === 'failed' && !run.inner && retryButton('Retry', cascade, id),
        tracesLink('Show its trace', id),
        state === 'waiting' && inboxLink('Answer in the inbox', cascade)),
      section('Failure', failure &&
        h('div.item', { class: runTone(run) }, h('small', failure.kind), h('p.prose', failure.message))),
      section(`Fell back on ${fallback?.agent}`, fallback && h('p.prose', fallback.message)),
      section('Streamed output', state === 'running' && stream?.run === id &&
        h('pre.transcript', h('span', stream.text))),
      section('Inputs', inputs.map(artifactRow), cut(run.inputs)),
      section('Tool calls', calls.slice(0, LISTED).map(toolCallRow), cut(calls)),
      section('Reasoning', run.reasoning && h('pre.transcript', run.reasoning)),
      section('Outputs', outputs.map(outputs.length <= OPENED && !failure ? outputRow : artifactRow), cut(run.outputs)),
      section('Before its retry', earlier.map(runRow)),
    ];
  };
}
