// The two pages that need the operator's token: the SQL console, and what is recorded.

import { accepted, get, post, send, stringify } from '../api.js';
import { h } from '../dom.js';
import { count, duration, reason } from '../format.js';
import { form } from '../forms/form.js';
import { button, download, labelled, listed, problem, table, toast } from '../widgets.js';

const QUERIES = {
  Slowest: 'SELECT name, duration_ms, correlation_id\nFROM spans\nORDER BY duration_ms DESC\nLIMIT 20',
  Errors: 'SELECT name, error, count(*) AS times\nFROM spans\nWHERE error NOT NULL\nGROUP BY 1, 2\nORDER BY times DESC',
  Tokens: `SELECT agent, name, count(*) AS calls,
  sum(attributes ->> '$."gen_ai.usage.input_tokens"') AS input_tokens,
  sum(attributes ->> '$."gen_ai.usage.output_tokens"') AS output_tokens
FROM spans\nWHERE kind = 'model'\nGROUP BY 1, 2`,
};
const sql = h('textarea.code', { spellcheck: 'false' }, QUERIES.Slowest);

/** @returns {Promise<Child>} */
async function runQuery() {
  /** @type {{ columns: string[], rows: unknown[][], truncated: boolean, elapsed_ms: number }} */
  const { columns, rows, truncated, elapsed_ms } = await post('traces/query', { sql: sql.value });
  return [
    h('small', `${truncated ? 'Only the first ' : ''}${count(rows.length, 'row')} in ${duration(elapsed_ms)}`),
    table(columns, rows.map((row) => row.map((it) => (typeof it === 'string' ? it : stringify(it))))),
  ];
}

/** @returns {Promise<void>} */
async function exportAll() {
  await send('api/v1/traces/export').then(accepted).then((reply) => reply.blob()).then(
    (lines) => download('traces.jsonl', lines),
    (error) => toast(reason(error), 'bad'),
  );
}

/** @type {View} */
export const consolePage = {
  element: h('div.sheet', form([
    h('div.actions', Object.entries(QUERIES).map(([name, text]) => button(name, () => (sql.value = text), 'small')),
      button('Export all as JSON Lines', exportAll, 'link')),
    labelled('Query', sql, 'One SELECT on the table spans, which may take 2 seconds. Ctrl+Enter runs it.'),
  ], 'Run', runQuery)),
  draw() {},
};

/** @param {{ capture_payloads: boolean, include: string[], exclude: string[] }} now @returns {HTMLElement} */
function settingsForm(now) {
  const payloads = h('input', { type: 'checkbox', checked: now.capture_payloads });
  const [include, exclude] = [now.include, now.exclude].map((names) => h('input', { value: names.join(', ') }));
  return form([
    h('p.muted', 'What the trace file records from now on, until the process ends.'),
    h('label.check', payloads, 'Record inputs and outputs'),
    labelled('Only these agents', include, 'With commas between. Empty means all.'),
    labelled('Never these agents', exclude),
  ], 'Save', async () => {
    const wanted = { capture_payloads: payloads.checked, include: listed(include.value), exclude: listed(exclude.value) };
    await post('traces/settings', wanted);
    toast('Saved');
  });
}

/** @type {View} */
export const settingsPage = {
  element: h('div.sheet.narrow'),
  async load() {
    // Loading again would undo what is being typed.
    if (this.element.querySelector('form')) return;
    this.element.replaceChildren(await get('traces/settings').then(settingsForm, problem));
  },
  draw() {},
};
