// The panel for when nothing is selected: totals, and what needs attention.

import { get } from '../api.js';
import { h } from '../dom.js';
import { count } from '../format.js';
import { activity, flock, waitingGroups } from '../live/flock.js';
import { agentState } from '../views/marks.js';
import { badge, section, tiles } from '../widgets.js';
import { agentLink, runRow, waitingRow } from './rows.js';

const SHOWN = 3;

/** @param {'running' | 'succeeded' | 'failed' | 'waiting_total'} field @returns {string} */
function total(field) {
  return count([...(activity.value?.values() ?? [])].reduce((sum, it) => sum + it[field], 0));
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
    section('Agents', flock.agents.map(({ name }) => {
      const { text, tone } = agentState(name);
      return h('div.line', { 'data-key': name }, agentLink(name), badge(text, tone));
    })),
  ];
}
