// How types, artifacts, decisions and agents' states look, wherever they appear.

import { h } from '../dom.js';
import { percent, time } from '../format.js';
import { activity, agentNamed, agentsUnder, flock } from '../live/flock.js';
import { thumbnail } from '../values/thumbnail.js';
import { badge, problem } from '../widgets.js';

/** Steps of the golden angle keep the hues of a flock's types far apart. @param {string} type @returns {HTMLElement} */
export function typeMark(type) {
  const hue = Math.round(250 + [...flock.types.keys()].indexOf(type) * 137.5) % 360;
  return h('span.type', { vars: { hue } }, type);
}

/** @param {Decision} decision @param {number} [limit] @returns {HTMLElement} The likeliest options first. */
export function probabilities(decision, limit) {
  const ranked = Object.entries(decision.probabilities).sort((a, b) => b[1] - a[1]).slice(0, limit);
  return h('span.odds', decision.refused && 'Refused to decide', ranked.map(([option, share]) => [
    h('span', { class: option === decision.choice && 'chosen' }, option),
    h('span.meter', { class: option === decision.choice && 'chosen', vars: { share } }),
    h('span', percent(share)),
  ]));
}

/** @param {Artifact} artifact @returns {string} */
export function artifactGist({ payload, preview }) {
  // Beside a preview, only a decision has a payload.
  if (!payload?.probabilities) return preview?.text.replaceAll(/\[image \d+\] · | · \[image \d+\]/g, '') ?? '';
  const share = payload.probabilities[payload.choice];
  return `${payload.choice ?? 'Unsure'}${share === undefined ? '' : ` · ${percent(share)}`}`;
}

/** @param {Artifact} artifact A preview. @param {...Child} badges @returns {HTMLElement} */
export function artifactCard(artifact, ...badges) {
  const { type, visibility_kind: visibility, inner, created_at } = artifact;
  return h('span.card', thumbnail(artifact), h('span.lines',
    h('span.head', typeMark(type), badges, visibility !== 'Public' && badge(visibility, 'warn'), inner && badge('inner'),
      h('span.muted', time(created_at))),
    h('span.gist', artifactGist(artifact))));
}

/** Without a connection every fetch fails, and the banner says so once. @type {(of: { error: unknown }) => Child} */
export function fetchProblem({ error }) {
  return !!error && flock.isConnected && problem(error);
}

/** @returns {string} */
export function noOutputs() {
  return flock.me?.is_operator ? 'It gave no output.' : 'It gave nothing that you may see.';
}

/** @param {string} name @returns {{ text: string, tone: string }} A caller is at work while its inner agents are. */
export function agentState(name) {
  const agent = agentNamed(name);
  const names = [name, ...(agent ? agentsUnder(agent) : []).map((it) => it.name)];
  /** @param {'running' | 'queued' | 'waiting_total'} field */
  const total = (field) => names.reduce((sum, it) => sum + (activity.value?.get(it)?.[field] ?? 0), 0);
  if (total('running')) return { text: `${total('running')} running`, tone: 'busy' };
  if (total('queued')) return { text: `${total('queued')} queued`, tone: 'busy' };
  if (total('waiting_total')) return { text: `${total('waiting_total')} waiting`, tone: 'warn' };
  return { text: 'idle', tone: 'idle' };
}
