// Values by their schema, previews, lanes, and two results side by side.

const assert = require('node:assert/strict');
const { MARKUP, assertFits } = require('./browser.cjs');
const { inStudio, photo } = require('./studio.cjs');

const PDF = '%PDF-1.1\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n2 0 obj<</Type/Pages/Kids[3 0 R]/Count 1>>endobj\n' +
  '3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]>>endobj\ntrailer<</Root 1 0 R>>';
const SCAN = `data:application/pdf;base64,${btoa(PDF)}`;

inStudio('a streamed answer is read as paragraphs and a table, wide, raw and copied', async ({ page, see, press, studio }) => {
  let resume;
  studio.model.pause = new Promise((resolve) => (resume = resolve));
  await studio.publish('Topic', 'sales');
  await page.locator('.world').getByText('author').click();
  await see('Essay number 1', '.inspector .transcript');
  resume();
  await press('Blackboard');
  await page.locator('.artifact-list').getByText('Essay number 1').click();
  await see('First line', '.inspector');

  const paragraphs = await page.locator('.inspector .record > div', { hasText: 'First line' }).locator('p').allInnerTexts();
  assert.deepEqual(paragraphs.slice(0, 2), ['First line\nSecond line', MARKUP]);
  assert.deepEqual(await page.locator('.inspector tr').evaluateAll((rows) =>
    rows.map((row) => [...row.cells].map((cell) => cell.innerText))), [['quarter', 'revenue'], ['Q1', '120'], ['Q2', '340']]);
  assert.equal(await page.locator('main img').count(), 0);

  await press('Copy', '.inspector');
  const [stored] = await studio.payloads('Essay');
  assert.deepEqual(JSON.parse(await page.evaluate(() => navigator.clipboard.readText())), stored);
  await press('Wide', '.inspector');
  assert.ok((await page.locator('dialog .formatted').boundingBox()).width > 1000);
  await press('JSON', 'dialog');
  assert.deepEqual(JSON.parse(await page.locator('dialog .json').innerText()), stored);
}, { permissions: ['clipboard-read'] });

inStudio('a document opens, and text that looks like a file stays text', async ({ page, see, press, studio }) => {
  const html = `data:text/html;base64,${btoa('<script>document.title=1</script>')}`;
  const { id } = await studio.publish('Dossier', { note: await photo(page, 4, 4), scan: SCAN, extra: [html] });
  await page.goto(studio.url(`#blackboard?selected=artifact:${id}`));
  await see('data:image/jpeg', '.inspector');
  await see('data:text/html', '.inspector');
  assert.equal(await page.locator('.inspector .file').count(), 1);

  const [tab] = await Promise.all([page.waitForEvent('popup'), press('Open', '.inspector')]);
  await tab.waitForFunction(() => document.contentType === 'application/pdf');
  const [saved] = await Promise.all([page.waitForEvent('download'), press('Save', '.inspector')]);
  assert.equal(require('node:fs').readFileSync(await saved.path(), 'utf8'), PDF);
});

inStudio('a huge value is drawn in portions, and all of it can be reached', async ({ page, see, press, studio }) => {
  const extra = Array.from({ length: 1200 }, (_, at) => ({ name: `row ${at}`, tags: ['a', 'b'] }));
  const { id } = await studio.publish('Dossier', { note: '', scan: SCAN, extra });
  await page.goto(studio.url(`#blackboard?selected=artifact:${id}`));
  await see('row 0', '.inspector');
  assert.ok((await page.locator('.inspector tbody tr').count()) < 1000);
  const more = page.locator('.inspector').getByRole('button', { name: /^Show more/ }).filter({ visible: true });
  while (await more.count()) await more.last().click();
  assert.equal(await page.locator('.inspector tbody tr').count(), 1200);
  assert.equal(await page.locator('.inspector tbody li').count(), 2400);
});

inStudio('photos cost lists next to nothing, and stand in lanes', async ({ page, see, press, studio }) => {
  const picture = await photo(page, 800, 600);
  let received = 0;
  page.on('response', async (it) => it.url().includes('/api/') && (received += (await it.body().catch(() => '')).length));
  page.on('websocket', (socket) => socket.on('framereceived', ({ payload }) => (received += payload.length)));
  await page.goto(studio.url('#blackboard?selected=agent:sorter'));
  await page.reload();
  await see('Live');
  for (const caption of ['sand 1', 'street 2', 'sand 3', 'fog 4']) await studio.sync('Photo', { caption, picture });

  const lane = (name) => page.getByRole('group', { name, exact: true }).locator('.excerpt');
  await lane('unsure').getByText('fog 4').waitFor();
  const captions = async (name) => (await lane(name).allInnerTexts()).map((it) => it.split(' · ')[0]);
  assert.deepEqual([await captions('beach'), await captions('city')], [['sand 3', 'sand 1'], ['street 2']]);
  await page.waitForFunction(() => [...document.querySelectorAll('.lane img')].filter((it) => it.naturalWidth === 256).length === 4);
  assert.ok(received < picture.length, `${received} bytes for photos of ${picture.length}`);

  let fetches = 0;
  page.on('request', (it) => (fetches += /artifacts\/[^/?]+$/.test(it.url()) && !it.url().endsWith('summary')));
  await lane('city').click();
  await page.waitForFunction(() => document.querySelector('.inspector .file img')?.naturalWidth === 800);
  await page.mouse.move(0, 0);
  await studio.sync('Job', 'one more');
  await see('one more', '.artifact-list');
  assert.equal(fetches, 1);
});

inStudio('a list does not move under the pointer', async ({ page, see, studio }) => {
  for (const name of ['first', 'second', 'broken']) await studio.sync('Job', name);
  await page.goto(studio.url('#blackboard?type=Job&selected=agent:worker'));
  const row = page.locator('.artifact-list .row', { hasText: 'second' });
  await row.hover();
  const before = await row.boundingBox();
  await studio.sync('Job', 'newcomer');
  await see('4 matching artifacts');
  await page.locator('.artifact-list [data-new="1"]').waitFor();
  assert.deepEqual(await row.boundingBox(), before);

  // Here a section also appears above the list.
  const run = page.locator('[aria-label="Ended runs"] .item', { hasText: 'broken job' });
  await run.hover();
  await see('newcomer', '.artifact-list');
  const { y } = await run.boundingBox();
  await studio.publish('Job', 'endless');
  await studio.sync('Job', 'another');
  await see('Under way', '.inspector');
  await page.locator('.inspector [data-new="1"]').waitFor();
  assert.ok(Math.abs((await run.boundingBox()).y - y) <= 1);
});

inStudio('a run is made again, and its results stand side by side', async ({ page, see, press, studio }) => {
  await studio.sync('Topic', 'sales');
  await press('author', '.inspector');
  await press('Open the run');
  await see('100 in, 400 out', '.inspector');
  await press('Run again from here…');
  await page.getByRole('button', { name: 'Run again', exact: true }).dblclick();

  const side = (agent, name) => page.locator(`section[aria-label=${agent}]`).getByRole('group', { name });
  await side('author', 'After').getByText('Essay number 2').waitFor();
  await page.reload();
  await side('author', 'Before').getByText('Essay number 1').waitFor();
  const [left, right] = [await side('author', 'Before').boundingBox(), await side('author', 'After').boundingBox()];
  assert.ok(left.y === right.y && left.x + left.width <= right.x);
  const [shorter, longer] = await studio.payloads('Length');
  await side('counter', 'Before').getByText(String(shorter.words), { exact: true }).waitFor();
  await side('counter', 'After').getByText(String(longer.words), { exact: true }).waitFor();
  await see('1 run reused');
  assert.equal(studio.model.calls, 2);
});

inStudio('nothing scrolls sideways at 400 px', async ({ page, see, press, studio }) => {
  const wide = Object.fromEntries([...'abcdefg'].map((it) => [`a_rather_long_name_${it}`, it.repeat(90)]));
  const deep = Array.from({ length: 40 }).reduce((inner) => ({ inner }), 'the bottom');
  const dossier = await studio.publish('Dossier', { note: 'x'.repeat(500), scan: SCAN, extra: { rows: [wide, wide], deep } },
    { correlation_id: 'a-cascade-with-a-name-that-is-much-too-long-for-any-narrow-screen' });
  await studio.sync('Photo', { caption: 'fog', picture: await photo(page, 900, 300) });
  await studio.sync('Topic', 'sales');
  await studio.sync('Job', 'broken', { correlation_id: 'y'.repeat(80) });
  const [run] = (await studio.api('runs?agent=author')).items;
  const rerun = await studio.api(`correlations/${run.correlation_id}/rerun`, { from: ['author'] });
  const places = {
    agents: 'Open failures', 'agents?selected=agent:sorter': 'unsure', 'agents?selected=agent:worker': 'broken job',
    'agents?selected=type:Dossier': 'Consumed by', 'blackboard?period=range': 'Essay', inbox: 'Where was it taken?',
    [`blackboard?selected=artifact:${dossier.id}`]: 'the bottom', [`blackboard?selected=run:${run.id}`]: 'Second line',
    [`blackboard?selected=cascade:${dossier.correlation_id}`]: 'completed',
    [`agents?selected=rerun:${rerun.correlation_id}&wide=1`]: 'Essay number 2',
  };
  for (const [place, text] of Object.entries(places)) {
    await page.goto(studio.url(`#${place}`));
    await see(text, 'main');
    await assertFits(page);
  }
  for (const key of ['p', '?']) {
    await page.keyboard.press(key);
    await page.locator('dialog[open]').waitFor();
    await assertFits(page);
    await page.keyboard.press('Escape');
  }
}, { viewport: { width: 400, height: 800 } });

inStudio('Back turns a page of runs under the pointer', async ({ page, press, studio }) => {
  for (let left = 13; left; left--) await studio.sync('Job', 'fine');
  await press('worker', '.inspector');
  await press('Next');
  const runs = page.locator('[aria-label="Ended runs"] .item:not([data-gone])');
  await runs.nth(3).waitFor({ state: 'detached' });
  await runs.first().hover();
  await page.goBack();
  await runs.nth(9).waitFor();
});

inStudio('the items of a fan-out are compared with their own, in whatever order they end', async ({ page }) => {
  const run = (id, agent, inputs, outputs, reused_from) => ({ id, agent, inputs, outputs, reused_from });
  const before = [run('o0', 'read', ['in'], ['doc']), run('o1', 'split', ['doc'], ['a', 'b']),
    run('o2', 'check', ['a'], []), run('o3', 'check', ['b'], []), run('o4', 'warn', ['a'], [])];
  const after = [run('n0', 'read', ['IN'], ['DOC'], 'o0'), run('n1', 'split', ['DOC'], ['A', 'B', 'C']),
    run('n2', 'check', ['B'], []), run('n3', 'check', ['C'], []), run('n4', 'check', ['A'], [])];
  const pairs = await page.evaluate(async ([before, after]) => {
    const { pairRuns } = await import('./assets/inspector/pair-runs.js');
    return pairRuns(before, after, new Map([['IN', 'in'], ['DOC', 'doc']])).map((it) => [it.before?.id, it.after?.id].join());
  }, [before, after]);
  assert.deepEqual(pairs, ['o1,n1', 'o3,n2', ',n3', 'o2,n4', 'o4,']);
});

inStudio('only nothing is 0%, and only all is 100%', async ({ page }) => {
  const shown = await page.evaluate(async () =>
    [0, 0.00001, 0.0025, 0.031, 0.5, 0.996, 0.99999, 1].map((await import('./assets/format.js')).percent));
  assert.deepEqual(shown, ['0%', '<0.01%', '0.25%', '3.1%', '50%', '99.6%', '>99.9%', '100%']);
});
