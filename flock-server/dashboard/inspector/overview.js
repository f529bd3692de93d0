// The panel for when nothing is selected: totals, and what needs attention.

import { get } from '../api.js';
import { count } from '../format.js';
import { activity, flock, waitingGroups } from '../live/flock.js';
import { section, tiles } from '../widgets.js';
import { agentRow, runRow, waitingRow } from './rows.js';

const SHOWN = 3;

/** @param {'running' | 'succeeded' | 'failed' | 'waiting_total'} field @returns {string} */
function total(field) {
  // What fails in an inner workflow is for its caller to handle or pass on.
  const agents = [...(activity.value?.values() ?? [])].filter((it) => field !== 'failed' || !it.caller);
  return count(agents.reduce((sum, it) => sum + it[field], 0));
}

/** @returns {Promise<() => Child>} */
export async function overviewPanel() {
  /** @type {{ items: Run[] }} */
  const failed = await get('runs', { failed: true, limit: SHOWN });
  return () => [
    tiles({
      running: total('running'), waiting: total('waiting_total'), done: total('succeeded'), failed: total('failed'),
    }),
    section('Waiting longest', waitingGroups().slice(0, SHOWN).map(waitingRow)),
    section('Recent failures', failed.items.map(runRow)),
    section('Agents', flock.agents.map(agentRow)),
  ];
}
