// How to record traces, and how to read them.

import { h } from '../dom.js';
import { facts, section } from '../widgets.js';

const COLUMNS = 'trace_id, span_id, parent_id, name, kind, agent, correlation_id, started_at, duration_ms, error, ' +
  'attributes, links, output_ids, gist, input, request, output';

/** @returns {HTMLElement} */
export function howToRecord() {
  return h('p', 'Build the program with the ', h('code', 'otel'), ' feature, and start it with ',
    h('code', 'FLOCK_AUTO_TRACE=true FLOCK_TRACE_FILE=true'), '.');
}

/** @type {View} */
export const guidePage = {
  element: h('div.sheet.narrow',
    h('h2', 'Reading traces'),
    h('p', 'A trace follows one publish through its cascade. A run stands below the span that made its first input, ',
      'and its model calls and tool calls stand below it. You see the spans whose inputs you may see.'),
    section('Recording', howToRecord()),
    section('Where to look', facts({
      'Why is this answer wrong?': 'Timeline. Enter its id, and open the model calls below its run.',
      'Why was this slow?': 'Timeline, longest first. A gap before a bar is time in a queue, or at a gate.',
      'Which agent is slow, or fails?': 'Statistics. Compare p95 with the median.',
      'Since when?': 'Rate, errors, duration.',
      'What feeds it, and what does it call?': 'Dependencies.',
      'Anything else': 'SQL, or the export there, which DuckDB reads.',
    })),
    section('Columns of the table spans', h('code', COLUMNS))),
  draw() {},
};
