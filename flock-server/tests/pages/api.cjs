// The page of the API. Each sample body is sent as it stands.

const assert = require('node:assert/strict');
const { readFile } = require('node:fs/promises');
const { assertFits, client, ports, visit } = require('./browser.cjs');

const [shop, kinds, desk] = ports;
const narrow = { path: 'docs#token=root', viewport: { width: 400, height: 800 } };

/** Opens the entry of a route. */
async function open(page, method, path) {
  const summary = page.locator('summary', { hasText: method, has: page.getByText(`/api/v1/${path}`, { exact: true }) });
  await summary.click();
  const entry = summary.locator('..');
  const named = (name) => entry.getByLabel(name, { exact: true });
  await entry.locator('form').waitFor();
  /** Gives the reply, once the page shows that it was a success. */
  const send = async () => {
    const replied = page.waitForResponse((it) => it.request().method() === method && !it.url().includes('preview'));
    await entry.getByRole('button', { name: 'Send' }).click();
    const reply = await replied;
    if (!reply.ok()) assert.fail(`${path}: ${reply.request().postData()}: ${await reply.text()}`);
    await entry.locator('.actions button:enabled').waitFor();
    await entry.locator('.outcome').getByText('200', { exact: true }).waitFor();
    return reply;
  };
  return { summary, entry, named, send };
}

visit('it shows real schemas and sends a request', async ({ page, see, press }) => {
  await page.locator('[aria-label=Payloads]').getByText('shop.Order').click();
  await see('1 to 100');
  await page.getByText('/api/v1/me', { exact: true }).click();
  await press('Send');
  await see('is_operator', '.outcome');
}, { path: 'docs' });

visit('the sample of every type and agent is accepted', async ({ page }) => {
  // A run publishes nothing, and each of the others one of each type.
  for (const [published, path] of ['agents/{name}/run', 'artifacts', 'artifacts/sync', 'artifacts/stream'].entries()) {
    const { named, send } = await open(page, 'POST', path);
    const examples = await named('Example').locator('option').allInnerTexts();
    assert.equal(examples.length, 12);
    for (const example of examples) {
      await named('Example').selectOption(example);
      await send();
    }
    const { summary } = await client(kinds)('artifacts/summary');
    assert.deepEqual(Object.values(summary.by_type), published ? Array(12).fill(published) : []);
  }
  await assertFits(page);
  const { items: [{ payload }] } = await client(kinds)('artifacts?type=Files');
  const width = async (src) => {
    const image = Object.assign(new Image(), { src });
    return image.decode().then(() => image.naturalWidth);
  };
  assert.equal(await page.evaluate(width, payload.photo), 1);
}, { ...narrow, port: kinds });

visit('the other samples are accepted, and change no setting', async ({ page }) => {
  const api = client(shop);
  const order = (item, quantity, correlation_id) => ({ type: 'Order', payload: { item, quantity }, correlation_id });
  await api('artifacts/sync', order('flaky', 1, 'shaky'));
  await api('artifacts/sync', order('tea', 2, 'unpaid'));
  for (const path of ['correlations/{id}/retry', 'correlations/{id}/rerun']) {
    const { named, send } = await open(page, 'POST', path);
    await named('id').fill('shaky');
    await send();
    await api('artifacts/sync', order('tea', 1, 'shaky'));
  }
  const query = await (await open(page, 'POST', 'traces/query')).send();
  assert.deepEqual((await query.json()).columns, ['name', 'spans', 'mean_ms']);
  const settings = await api('traces/settings', { capture_payloads: true, exclude: ['shipping'] });
  assert.deepEqual(await (await (await open(page, 'POST', 'traces/settings')).send()).json(), settings);

  const run = await open(page, 'POST', 'agents/{name}/run');
  await run.named('Example').selectOption('shipping');
  assert.equal((await (await run.send()).json()).artifacts[0].type, 'Parcel');
  const missing = await open(page, 'POST', 'missing-inputs/{id}/answer');
  await missing.named('What to answer').selectOption({ index: 1 });
  const { type, correlation_id } = await (await missing.send()).json();
  assert.deepEqual([type, correlation_id], ['Payment', 'unpaid']);
}, narrow);

visit('an answer fits the question that is chosen, and approves no tool call', async ({ page }) => {
  const api = client(desk, 'books');
  const publishes = [{ type: 'Brief' }, { type: 'Order', payload: { item: 'tea', quantity: 1 } }, { type: 'Ticket' }];
  for (const publish of publishes) await api('artifacts/sync', publish);
  const { named, send } = await open(page, 'POST', 'inbox/{id}/answer');
  assert.equal(await named('id').inputValue(), '');
  const answers = [];
  for (const index of [1, 2, 3]) {
    await named('What to answer').selectOption({ index });
    answers.push((await (await send()).json()).payload);
  }
  assert.deepEqual([answers[0].stars, answers[1].granted, answers[2].choice], [1, false, 'support']);
  assert.deepEqual((await api('inbox')).items, []);
}, { port: desk, path: 'docs#token=books' });

visit('a stream shows as it arrives, and can be stopped', async ({ page }) => {
  const { summary, entry, named, send } = await open(page, 'POST', 'artifacts/stream');
  await send();
  await entry.getByText('The reply has ended.').waitFor();
  assert.match(await entry.locator('.stream').innerText(), /"type":"following".*"type":"end"/s);

  await named('Body').fill(JSON.stringify({ type: 'Order', payload: { item: 'slow', quantity: 1 } }));
  for (const stop of [entry.getByRole('button', { name: 'Stop' }), summary]) {
    await send();
    await entry.locator('.stream').getByText('"type":"following"').waitFor();
    await stop.click();
    await entry.getByText('Stopped.').waitFor({ state: 'attached' });
    assert.doesNotMatch(await entry.locator('.stream').textContent(), /"type":"end"/);
  }
}, narrow);

visit('openapi.json opens where a token is needed, and no address has the token', async ({ page, press }) => {
  assert.equal((await fetch(`http://127.0.0.1:${kinds}/openapi.json`)).status, 401);
  const [opened] = await Promise.all([page.context().waitForEvent('page'), press('openapi.json')]);
  const shown = JSON.parse(await opened.locator('pre').innerText());
  assert.ok(shown.components.schemas['payload.Scalars']);
  assert.ok(!opened.url().includes('root') && !page.url().includes('root'));
  const [saved] = await Promise.all([page.waitForEvent('download'), press('download')]);
  assert.equal(saved.suggestedFilename(), 'openapi.json');
  assert.deepEqual(JSON.parse(await readFile(await saved.path(), 'utf8')), shown);
}, { port: kinds, path: 'docs#token=root' });

visit('it fits 400 px with every route and five levels of every schema open', async ({ page, see }) => {
  await see('Payloads');
  for (let level = 0; level < 5; level++) {
    await page.evaluate(() => Promise.all([...document.querySelectorAll('details:not([open])')].map((it) =>
      new Promise((resolve) => Object.assign(it, { open: true, ontoggle: resolve })))).then(() => {}));
  }
  await assertFits(page);
}, { ...narrow, port: kinds });
