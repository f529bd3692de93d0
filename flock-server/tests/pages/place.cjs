// The address, ids, drafts and keys.

const assert = require('node:assert/strict');
const { tools } = require('./browser.cjs');
const { inStudio } = require('./studio.cjs');

const ANY_ID = 'Cascade, or any id';

async function enter(page, label, text) {
  await page.getByLabel(label, { exact: true }).fill(text);
  await page.keyboard.press('Enter');
}

inStudio('reload, Back and a link in a new tab lead to the same place', async ({ page, see, press, studio }) => {
  await studio.sync('Job', 'secret work', { visibility: { kind: 'Private', agents: ['worker'] } });
  await studio.sync('Claim', [5]);
  await press('Blackboard');
  await page.getByLabel('Type').selectOption('Job');
  await page.locator('.artifact-list').getByText('secret work').click();
  const isThere = async ({ page, see }) => {
    await see('1 matching artifact');
    await see('secret work', '.inspector');
    assert.equal(await page.getByLabel('Type').inputValue(), 'Job');
  };
  await isThere({ page, see });
  await page.reload();
  await isThere({ page, see });

  const other = tools(await page.context().newPage());
  await other.page.goto(page.url());
  await isThere(other);
  assert.ok(!page.url().includes(studio.address.split('=')[1]));
  await other.page.close();

  await page.goBack();
  await see('overview', '.inspector');
  await page.goBack();
  await see('3 artifacts');
  assert.equal(await page.getByLabel('Type').inputValue(), '');
  await page.goBack();
  await page.locator('.agent-node').first().waitFor();
  for (const nonsense of ['nowhere', 'agents?selected=run:none&period=x', 'inbox?item=%&later=~~', 'blackboard?period=1e99&after=no']) {
    await page.goto(studio.url(`#${nonsense}`));
    await page.reload();
    await see('Live');
  }
});

inStudio('a short id works in the filter and in the form', async ({ page, see, press, studio }) => {
  await studio.sync('Job', 'other');
  const { id, correlation_id: cascade } = await studio.publish('Claim', [5]);
  await see('lacks Signoff', '.inspector');
  const short = await page.locator('.inspector [aria-label=Waiting] .id').innerText();
  assert.ok(short.length < cascade.length);
  const [run] = (await studio.api('runs?agent=support')).items;
  let trace;
  while (!trace) [trace] = (await studio.api(`traces?id=${cascade}`)).items;
  for (const [text, kind] of [[` ${short.toUpperCase()} `, 'cascade'], [id.slice(-8), 'artifact'], [run.id.slice(-8), 'run'],
    [trace.trace_id, 'cascade']]) {
    await enter(page, ANY_ID, text);
    await page.locator('.inspector header').getByText(kind, { exact: true }).waitFor();
    await see('2 matching artifacts');
    assert.equal(await page.getByLabel(ANY_ID).inputValue(), cascade);
  }
  await enter(page, ANY_ID, '0123abcd');
  await see('No cascade, artifact or run');

  await press('Publish');
  await page.locator('dialog').getByLabel('Type').selectOption('Signoff');
  await page.getByLabel('remark').fill('fine');
  await enter(page, 'Cascade', '0123abcd');
  await see('No cascade that you may see', 'dialog');
  await enter(page, 'Cascade', short);
  await see('completed', '.inspector');
  assert.deepEqual([await studio.payloads('Refund'), (await studio.payloads('Signoff')).length], [['5 fine'], 1]);
});

inStudio('the end of a period includes its second, in the local time', async ({ page, see, studio }) => {
  const { id } = await studio.publish('Job', 'in time');
  const created = new Date((await studio.api(`artifacts/${id}`)).created_at);
  const local = (date) => date.toLocaleString('sv', { timeZone: 'Asia/Kolkata' }).replace(' ', 'T').replace(/:00$/, '');
  await page.getByLabel('Time').selectOption('range');
  await page.getByLabel('From').fill(local(created));
  await page.getByLabel('To', { exact: true }).fill(local(created));
  await page.reload();
  await see('1 matching artifact');
  assert.equal(await page.getByLabel('From').inputValue(), local(created));
  await page.getByLabel('From').fill('');
  await page.getByLabel('To', { exact: true }).fill(local(new Date(created - 1000)));
  await see('0 matching artifacts');
}, { timezoneId: 'Asia/Kolkata' });

inStudio('a form keeps its text on Esc, and a lost reply publishes once', async ({ page, see, press, studio }) => {
  await page.keyboard.press('p');
  const type = page.locator('dialog').getByLabel('Type');
  await type.selectOption('Signoff');
  await page.getByLabel('remark').fill('much thought');
  await type.selectOption('Job');
  await type.selectOption('Signoff');
  await page.keyboard.press('Escape');
  await page.locator('dialog').waitFor({ state: 'detached' });
  await page.keyboard.press('p');
  assert.equal(await page.getByLabel('remark').inputValue(), 'much thought');

  await page.route('**/api/v1/artifacts', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await press('Publish', 'dialog');
  await see('No reply came');
  await press('Publish', 'dialog');
  await see('Published Signoff');
  assert.deepEqual(await studio.payloads('Signoff'), [{ remark: 'much thought' }]);
  await press('Publish');
  await type.selectOption('Signoff');
  assert.equal(await page.getByLabel('remark').inputValue(), '');

  await page.getByLabel('remark').fill('first');
  await page.route('**/api/v1/artifacts', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await press('Publish', 'dialog');
  await see('No reply came');
  await page.getByLabel('remark').fill('second');
  await press('Publish', 'dialog');
  await press('Send this one too');
  await page.locator('dialog').waitFor({ state: 'detached' });
  assert.deepEqual((await studio.payloads('Signoff')).map((it) => it.remark), ['much thought', 'first', 'second']);
});

inStudio('the keys work in every view', async ({ page, see, studio }) => {
  for (const name of ['one', 'two', 'three']) await studio.sync('Brief', name);
  const lists = { 1: '.agent-node', 2: '.rows > a', 3: '.rows > a', 4: '.rows > a' };
  for (const [key, name] of [['2', 'Blackboard'], ['3', 'Traces'], ['4', 'Inbox'], ['1', 'Agents']]) {
    await page.keyboard.press(key);
    await page.locator('.masthead [aria-current]').getByText(name).waitFor();
    const rows = page.locator(`.stage ${lists[key]}`);
    await rows.nth(2).waitFor();
    const isChosen = (at) => rows.nth(at).and(page.locator('.selected')).waitFor();
    if (['1', '2'].includes(key)) await page.keyboard.press('j');
    await isChosen(0);
    await page.keyboard.press('j');
    await isChosen(1);
    await page.keyboard.press('k');
    await isChosen(0);

    await page.keyboard.press('/');
    await page.locator('.filters input:focus').waitFor();
    await page.keyboard.press('Escape');
    for (const opener of ['p', '?']) {
      await page.keyboard.press(opener);
      await page.locator('dialog[open]').waitFor();
      await page.keyboard.press('Escape');
      await page.locator('dialog').waitFor({ state: 'detached' });
    }
    const theme = await page.locator('html').getAttribute('data-theme');
    await page.keyboard.press('t');
    assert.notEqual(await page.locator('html').getAttribute('data-theme'), theme);
    await page.keyboard.press('Escape');
    if (key !== '3') await page.locator('.stage .selected').waitFor({ state: 'detached' });
  }
  await page.getByLabel('Type').focus();
  await page.keyboard.press('p');
  await page.locator('dialog[open]').waitFor();
  assert.ok(!page.url().includes('type='));
});

inStudio('a key right after a dialog has closed is not lost in its field', async ({ page, see }) => {
  await page.keyboard.press('p');
  await page.locator('dialog[open]').evaluate((dialog) => {
    dialog.close();
    document.activeElement.dispatchEvent(new KeyboardEvent('keydown', { key: '?', bubbles: true }));
  });
  await see('These shortcuts');
});
