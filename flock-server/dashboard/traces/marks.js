// The words and badges by which a span or a trace is told at a glance.

import { cost, count } from '../format.js';
import { badge } from '../widgets.js';

/** By `error.type`. Any other is a plain failure. */
const ENDINGS = new Map([
  ['rejected', 'rejected'], ['cut_off', 'cut off'], ['prompt_cut', 'prompt cut'], ['refused', 'refused'],
  ['connection', 'connection lost'], ['timeout', 'timed out'], ['invalid_arguments', 'invalid arguments'],
  ['unknown_tool', 'no such tool'], ['denied', 'denied'], ['expired', 'expired'], ['cancelled', 'cancelled'],
]);
/** The attributes that say why a span has ended without doing all its work. */
const PAUSES = [['flock.run.waiting', 'until a person answers'], ['flock.run.calling', 'until a workflow returns'],
  ['flock.tool.suspended', 'until its run goes on'], ['flock.run.reused', 'reused']];

/** @param {string} kind @returns {string} */
export function kindWord(kind) {
  return kind === 'run' ? 'agent' : kind;
}

/** @param {Span} span @returns {string} Its agent, model, tool or type, without the operation before that. */
export function targetOf({ kind, name }) {
  return kind === 'custom' ? name : name.slice(name.indexOf(' ') + 1);
}

/** Red is for a run that has failed. What goes wrong within one may be mended. @param {Span} span @returns {string} */
export function toneOf({ kind, running, error, retried, attributes }) {
  if (running) return 'busy';
  if (error === null) return '';
  if (attributes['error.type'] === 'cancelled') return 'idle';
  return ['run', 'publish'].includes(kind) && !retried ? 'bad' : 'warn';
}

/** @param {{ errors: number, failures: number }} figures Of several spans. @returns {string} */
export function toneOfAll({ errors, failures }) {
  return failures ? 'bad' : errors ? 'warn' : '';
}

/** @param {Span} span @returns {Child} */
export function spanBadges(span) {
  const { kind, running, error, retried, attributes } = span;
  if (running) return badge('running', 'busy pulse');
  const isAttempt = kind === 'attempt' || (retried && attributes['error.type'] !== 'cancelled');
  const ending = isAttempt ? 'failed attempt' : (ENDINGS.get(attributes['error.type']) ?? 'failed');
  const [attempts, backup] = [attributes['flock.run.attempts'], attributes['flock.run.fallback.agent']];
  return [
    error !== null && badge(ending, toneOf(span)),
    PAUSES.map(([name, text]) => attributes[name] && badge(text)),
    backup ? badge(`fell back to ${backup}`) : attempts > 1 && badge(`attempt ${attempts}`),
  ];
}

/** @param {Span} span @returns {TraceUsage | null} Of a run's model calls, or of one call. */
export function usageOf({ usage, attributes }) {
  const [input_tokens, output_tokens] = ['input', 'output'].map((it) => attributes[`gen_ai.usage.${it}_tokens`]);
  if (usage || input_tokens === undefined) return usage;
  return { calls: 1, uncounted_calls: 0, input_tokens, output_tokens, cost: attributes['flock.usage.cost'] ?? null };
}

/** @param {TraceUsage | null} usage @returns {string[]} Such as "360 tokens" and "cost 0.6". */
export function usageWords(usage) {
  if (!usage) return [];
  if (usage.input_tokens === null) return ['tokens unknown'];
  const tokens = count(usage.input_tokens + (usage.output_tokens ?? 0), 'token');
  const words = usage.cost === null ? [tokens] : [tokens, `cost ${cost(usage.cost)}`];
  return usage.uncounted_calls ? words.map((it) => `${it} or more`) : words;
}
