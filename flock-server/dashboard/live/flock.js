// What the page knows of the flock. Events only mark lists as stale, so that a flood of them costs no memory and the
// server alone decides what a filter lets through.

import { get } from '../api.js';
import { stayConnected } from './connection.js';
import { Resource, changed } from './resource.js';

const STREAM_TAIL = 4000;
/** The activity needs the store, so it shows a store that hangs. */
const ACTIVITY_PATIENCE_MS = 10_000;

export const flock = {
  /** @type {Me | undefined} */
  me: undefined,
  /** @type {string | null} */
  workflow: null,
  /** @type {Agent[]} Its own. */
  agents: [],
  /** @type {Map<string, Agent>} Those of inner workflows, at any depth. */
  innerAgents: new Map(),
  /** @type {Map<string, ArtifactType>} */
  types: new Map(),
  isConnected: false,
  /** @type {unknown} Why it is not connected. */
  error: undefined,
  /** @type {Map<string, { run: string, text: string, isOpen: boolean }>} One run's tokens for each agent. */
  streams: new Map(),
  /** @type {Map<string, Artifact>} Each agent's newest decision. */
  decisions: new Map(),
};

/** @type {Resource<Map<string, Activity>>} */
export const activity = new Resource(async () => {
  /** @type {{ agents: Activity[] }} */
  const { agents } = await get('activity', {}, ACTIVITY_PATIENCE_MS);
  return new Map(agents.map((it) => [it.name, it]));
}, { restMs: 250 });

const pastDecisions = new Resource(async () => {
  const type = [...flock.types.values()].filter((it) => it.decision).map((it) => it.name);
  if (!type.length) return;
  const { items } = await get('artifacts', { type, newest_first: true, limit: 200, skip_total: true });
  items.forEach(noteDecision);
}, { restMs: 1000 });

/** @param {Agent} caller @returns {Agent[]} The agents of its workflows, each followed by those under it. */
export function agentsUnder(caller) {
  return caller.workflows.flatMap((it) => it.agents).flatMap((agent) => [agent, ...agentsUnder(agent)]);
}

/** @param {string} name @returns {Agent | undefined} */
export function agentNamed(name) {
  return flock.innerAgents.get(name) ?? flock.agents.find((it) => it.name === name);
}

/** @returns {Waiting[]} The oldest groups that each agent's gates hold. */
export function waitingGroups() {
  return [...(activity.value?.values() ?? [])].flatMap((it) => it.waiting);
}

/** @returns {Withheld[]} The newest of each agent, each once. */
export function withheldArtifacts() {
  const all = [...(activity.value?.values() ?? [])].flatMap((it) => it.withheld ?? []);
  return [...new Map(all.map((it) => [it.artifact_id, it])).values()];
}

/** @param {Artifact} artifact @returns {void} */
function noteDecision(artifact) {
  if (artifact.inner || !flock.types.get(artifact.type)?.decision) return;
  const known = flock.decisions.get(artifact.produced_by);
  const isOlder = known && Date.parse(artifact.created_at) < Date.parse(known.created_at);
  if (!isOlder) flock.decisions.set(artifact.produced_by, artifact);
}

/** Follows one run to its end, since the tokens of several would be unreadable. @param {FlockEvent} event */
function noteStream(event) {
  if (event.type === 'token') {
    const known = flock.streams.get(event.agent);
    const stream = known?.isOpen ? known : { run: event.run_id, text: '', isOpen: true };
    if (stream.run === event.run_id) stream.text = (stream.text + event.text).slice(-STREAM_TAIL);
    flock.streams.set(event.agent, stream);
  } else if (event.type === 'text_reset') {
    if (flock.streams.get(event.agent)?.run === event.run_id) flock.streams.delete(event.agent);
  } else if (event.type === 'run_finished' || event.type === 'run_retrying' || event.type === 'run_waiting') {
    const [agent, run] = 'run' in event ? [event.run.agent, event.run.id] : [event.agent, event.run_id];
    const stream = flock.streams.get(agent);
    if (stream?.run === run) stream.isOpen = false;
  } else if (['live', 'lagged', 'cancelled'].includes(event.type)) {
    // The end of the run may never be heard of, and half an answer would pass for its result.
    for (const [agent, stream] of flock.streams) if (stream.isOpen) flock.streams.delete(agent);
  }
}

/** The server may have been restarted with other agents, or another token. @param {Me} me @returns {Promise<void>} */
async function readStructure(me) {
  // Nothing of the last caller may stay on the page.
  if (flock.me && JSON.stringify(flock.me) !== JSON.stringify(me)) location.reload();
  /** @type {[{ agents: Agent[] }, { workflow: string | null, types: ArtifactType[] }]} */
  const [{ agents }, { workflow, types }] = await Promise.all([get('agents'), get('types')]);
  const innerAgents = new Map(agents.flatMap(agentsUnder).map((it) => [it.name, it]));
  Object.assign(flock, { me, agents, innerAgents, workflow, types: new Map(types.map((it) => [it.name, it])) });
  changed();
}

/** @param {() => void} onStale Called when what a view has fetched may be out of date. @returns {void} */
export function follow(onStale) {
  const refresh = () => {
    activity.refresh();
    onStale();
  };
  /** @param {FlockEvent} event */
  const hear = (event) => {
    noteStream(event);
    if (event.type === 'token' || event.type === 'text_reset') return changed();
    if (event.type === 'artifact') noteDecision(event.artifact);
    if (event.type === 'live') Object.assign(flock, { isConnected: true, error: undefined });
    if (event.type === 'live' || event.type === 'lagged') pastDecisions.refresh();
    refresh();
  };
  stayConnected(readStructure, hear, (error) => {
    Object.assign(flock, { isConnected: false, error });
    changed();
  });
  // An embargo ends, and retention drops artifacts, without an event.
  setInterval(() => flock.isConnected && !document.hidden && refresh(), 10_000);
}
