// The panel for when nothing is selected: totals, and what needs attention.

import { get } from '../api.js';
import { count } from '../format.js';
import { activity, flock, waitingGroups, withheldArtifacts } from '../live/flock.js';
import { listSection, tiles } from '../widgets.js';
import { agentRow, runRow, waitingRow, withheldRow } from './rows.js';

const SHOWN = 3;

/** @param {'running' | 'succeeded' | 'failed' | 'waiting_total'} field @returns {string} */
function total(field) {
  if (!activity.value) return '…';
  // What fails in an inner workflow is for its caller to handle or pass on.
  const agents = [...activity.value.values()].filter((it) => field !== 'failed' || !it.caller);
  return count(agents.reduce((sum, it) => sum + it[field], 0));
}

/** @returns {Promise<() => Child>} */
export async function overviewPanel() {
  /** @type {{ items: Run[] }} */
  const failed = await get('runs', { state: 'failed', limit: SHOWN, preview: true });
  return () => [
    tiles({
      running: total('running'), waiting: total('waiting_total'), done: total('succeeded'), failed: total('failed'),
    }),
    listSection('Open failures', failed.items.map(runRow)),
    listSection('Waiting', waitingGroups().slice(0, SHOWN).map(waitingRow)),
    listSection('Withheld', withheldArtifacts().slice(0, SHOWN).map(withheldRow)),
    listSection('Agents', flock.agents.map(agentRow)),
  ];
}
