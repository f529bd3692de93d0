// The operator's SQL console.

import { accepted, post, send, stringify } from '../api.js';
import { h } from '../dom.js';
import { count, duration, reason } from '../format.js';
import { form } from '../forms/form.js';
import { button, download, labelled, toast } from '../widgets.js';
import { stackingTable } from './table.js';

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
    stackingTable(columns, rows.map((row) => row.map((it) => (typeof it === 'string' ? it : stringify(it))))),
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
