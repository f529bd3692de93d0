// The trace viewer, on a flock whose model streams and goes wrong as `tests/server/traces/library.rs` says.

const assert = require('node:assert/strict');
const { MARKUP, assertFits, client, ports: [library, untraced], visit } = require('./browser.cjs');

const api = client(library);
const [LIST, SPANS, SPAN] = ['[aria-label=Traces]', '[aria-label=Spans]', '[aria-label=Span]'];
const at = (query) => `http://127.0.0.1:${library}/#traces?${query}`;
const param = (page, name) => new URLSearchParams(page.url().split('?')[1]).get(name);
const row = (page, text) => page.locator(`${SPANS} .row`, { hasText: text });

/** Gives the cascade of a question, once it has settled. */
async function ask(text, more = {}) {
  const correlation_id = crypto.randomUUID();
  await api('artifacts/sync', { type: 'Question', payload: { text, ...more }, correlation_id });
  return correlation_id;
}

/** Signs in, and then goes to an address. */
async function open({ page, see }, query) {
  await see('Live');
  await page.goto(at(query));
}

visit('a model call reads as a conversation, and what went wrong says so', async (tools) => {
  const { page, see, press } = tools;
  const photo = `data:image/gif;base64,${Buffer.from(`GIF89a\x01\0\x01\0${'x'.repeat(300_000)}`).toString('base64')}`;
  await open(tools, `id=${(await ask(`Where are the owls? ${MARKUP}`, { photo })).slice(-8)}`);
  await see(`Where are the owls? ${MARKUP}`, LIST);
  await see('360 tokens · cost 0.6', LIST);
  await row(page, /reference_librarian.*360 tokens · cost 0.6/).waitFor();
  assert.equal(await page.locator(`${LIST} .bad, ${SPANS} .bad`).count(), 0);
  await row(page, 'invalid arguments').click();
  await see('term', SPAN);
  await row(page, 'no such tool').click();
  await see('there is no tool guess', SPAN);

  await row(page, 'rejected').click();
  await see('5', `${SPAN} .verdict`);
  await see('Answers the questions of readers.', '[aria-label=system]');
  await see('<b>tea</b>', '[aria-label=user]');
  await see('image/gif, 301 kB', '[aria-label=user]');
  await see('The catalogue will know.', '[aria-label=assistant]');
  assert.match(await page.locator('.tool-call').first().innerText(), /lookup\s+word\s+owl\s+which gives\s+owl is on shelf 3/);
  assert.equal(await page.getByText('Finds a word in the catalogue.').count(), 0);
  await page.getByText('1 tool', { exact: true }).click();
  await see('Finds a word in the catalogue.');

  await page.keyboard.press('j');
  await page.getByText('Schema', { exact: true }).click();
  await see('additionalProperties', '.offers');
  assert.match(await page.locator('[aria-label=reply]').innerText(), /Try shelf 3\.\nIt is <b>upstairs<\/b>\./);
  await page.locator(`${SPAN} a[title^="run "]`).click();
  await see('Run again from here');
  await page.goBack();
  await see('Try shelf 3.', SPAN);
  await page.keyboard.press('Escape');
  await page.locator(SPAN).waitFor({ state: 'hidden' });

  await press('Dependencies');
  await see('external', '.world');
  const namesakes = await page.locator('.node', { hasText: 'lookup' }).locator('small').allTextContents();
  assert.deepEqual(namesakes.sort(), ['agent', 'tool']);
  await page.locator('.edge-label.warn').first().waitFor();
  assert.equal(await page.locator('.edge-label.bad').count(), 0);
  await press('Statistics');
  await page.locator('.tiles > div', { hasText: /^1 trace$/ }).waitFor();
  assert.notEqual(await page.title(), '1');
});

visit('a reply that is cut off is kept, under the attempt that it has failed', async (tools) => {
  const { page, see } = tools;
  await open(tools, `id=${await ask('A long story')}`);
  await see('failed', `${LIST} .bad`);
  await see('attempt 2', SPANS);
  const names = await page.locator('.span-name').evaluateAll((all) =>
    all.map((it) => `${it.style.getPropertyValue('--depth')} ${it.textContent}`));
  assert.deepEqual(names.slice(2), ['2 attempt 1 failed attempt', '3 model m cut off', '2 model m cut off']);
  await row(page, 'cut off').first().click();
  await see('{"text": "It all began', '[aria-label=reply]');
  await see('It was cut off at the token limit.', '[aria-label=reply]');
});

visit('a run under way shows its reply so far, and only an open span has its payloads fetched', async (tools) => {
  const { page, see } = tools;
  const requests = [];
  page.on('request', (it) => requests.push(it.url()));
  await api('artifacts', { type: 'Question', payload: { text: 'An endless tale' }, correlation_id: 'endless' });
  await open(tools, 'id=endless');
  await see('running', LIST);
  await row(page, /reference_librarian.*running/).click();
  await see('An endless tale', SPAN);
  for (let polls = 0; polls < 3; polls++) await page.waitForResponse(/outline=true/);
  assert.equal(requests.filter((it) => it.includes('/traces/spans/')).length, 1);
  assert.deepEqual(requests.filter((it) => /traces\/[\da-f]{32}$/.test(it)), []);

  await row(page, /model.*running/).click();
  await see('Once upon a time', '[aria-label=reply]');
  await api('correlations/endless/cancel', {});
  await see('It was given up here.', '[aria-label=reply]');
  await see('Once upon a time', '[aria-label=reply]');
  await row(page, /reference_librarian.*cancelled/).waitFor();
  await see('1 run cancelled', LIST);
});

visit('the place is in the address', async (tools) => {
  const { page, see, press } = tools;
  for (let nth = 0; nth < 51; nth++) await ask(`Question ${nth}`);
  await press('Traces');
  await see('Question 50', SPANS);
  await page.getByLabel('Agent', { exact: true }).selectOption('reference_librarian');
  await press('Next');
  await page.locator(`${LIST} .row`, { hasText: 'Question 0' }).click();
  await see('Question 0', SPANS);
  await row(page, 'model').click();
  const there = async () => {
    await see('Question 0', '[aria-label=user]');
    await see('Question 0', `${LIST} .selected`);
    assert.equal(await page.getByLabel('Agent', { exact: true }).inputValue(), 'reference_librarian');
  };
  await there();
  await page.reload();
  await there();
  await press('Statistics');
  await page.reload();
  await see('invoke_agent reference_librarian', 'table');
  await page.goBack();
  await there();

  await page.getByLabel('Order').selectOption('duration');
  const [longest] = (await api('traces?sort=duration&limit=1')).items;
  await page.locator(`${LIST} .selected[data-key="${longest.trace_id}"]`).waitFor();
  assert.deepEqual([param(page, 'sort'), param(page, 'offset')], ['duration', null]);

  // As another view links to a run, whatever page and filters were left behind.
  const [run] = (await api('runs?limit=1')).items;
  await page.goto(at(`tab=sql&errors=1&offset=50&id=${run.id}`));
  await see(run.id.slice(-8), SPAN);
  await see('Question 50', SPAN);
  await page.getByLabel('Any id').fill('nothing');
  await page.keyboard.press('Enter');
  await see('None that you may see has this id.');
  await page.goto(at('trace=gone'));
  await see('No such trace');
});

visit('settings follow the server, keep what is typed, and save only that', async (tools) => {
  const { page, see, press } = tools;
  await open(tools, 'tab=settings');
  const [only, never, payloads] = ['Only these agents', 'Never these agents', 'Record inputs and outputs']
    .map((it) => page.getByLabel(it));
  await never.fill('nobody');
  await press('Save');
  await see('no agent named');
  await never.fill('lookup');
  await api('traces/settings', { capture_payloads: false, include: ['lookup'], exclude: ['reference_librarian'] });
  await see('Meanwhile it has become: reference_librarian');
  assert.deepEqual([await only.inputValue(), await never.inputValue(), await payloads.isChecked()], ['lookup', 'lookup', false]);

  // As after a restart, of which the page has not heard yet.
  await api('traces/settings', { capture_payloads: true, include: [] });
  await press('Save');
  await see('Saved');
  assert.deepEqual(await api('traces/settings'), { capture_payloads: true, include: [], exclude: ['lookup', 'reference_librarian'] });
  await never.fill('');
  await press('Save');
  await page.waitForResponse(async (it) => it.url().endsWith('settings') && !(await it.json()).exclude.length);
});

visit('names stay whole beside an open span', async (tools) => {
  const { page, see } = tools;
  await open(tools, `id=${await ask('More owls')}`);
  await row(page, 'rejected').click();
  await see('More owls', '[aria-label=user]');
  const name = row(page, 'reference_librarian').locator('b');
  const [box, pane] = [await name.boundingBox(), await page.locator(SPANS).boundingBox()];
  assert.ok(box.width > 100 && box.height < 24 && box.x + box.width < pane.x + pane.width, JSON.stringify(box));
  await assertFits(page);
}, { viewport: { width: 1024, height: 768 } });

visit('every page fits a phone, and its keys work', async ({ page, see, press }) => {
  await ask(`owls ${'o'.repeat(3000)}`);
  await press('Traces');
  await see('owls ooo', LIST);
  await assertFits(page);
  await page.keyboard.press('j');
  await see('reference_librarian', SPANS);
  await assertFits(page);
  for (let rows = await row(page, '').count(); rows > 0; rows--) {
    const fetched = page.waitForResponse(/traces\/spans/);
    await page.keyboard.press('j');
    await fetched;
    await page.locator(`${SPAN} :is(.conversation, [aria-label=Input])`).waitFor();
    for (const summary of await page.locator(`${SPAN} summary`).all()) await summary.click();
    await assertFits(page);
  }
  await page.keyboard.press('Escape');
  await press('All traces');
  await see('owls ooo', LIST);
  await page.keyboard.press('/');
  await page.locator('[aria-label="Any id"]:focus').waitFor();

  const pages = { Statistics: 'chat m', 'Rate, errors, duration': 'Spans a second', Dependencies: 'external', Guide: 'Reading traces', Settings: 'Never these', SQL: 'Slowest' };
  for (const [name, text] of Object.entries(pages)) {
    await press(name);
    await see(text);
    await assertFits(page);
  }
  await page.getByLabel('Query').fill("SELECT '<b>' || (6 * 7), * FROM spans LIMIT 2");
  await press('Run');
  await see('<b>42', 'td');
  await assertFits(page);
}, { viewport: { width: 400, height: 800 } });

visit('a caller reads no more than it may', async (tools) => {
  const { page, see, press } = tools;
  await open(tools, `id=${await ask('Secret owls')}`);
  await row(page, 'rejected').click();
  await see('Its content was not recorded, or you may not see it.');
  await press('Settings');
  await see('This is for the operator');
}, { path: '#token=acme' });

visit('a flock without a trace file says how to get one', async ({ see, press }) => {
  await press('Traces');
  await see('This flock records no traces');
}, { port: untraced });
