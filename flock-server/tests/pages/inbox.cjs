// The inbox.

const assert = require('node:assert/strict');
const { client } = require('./browser.cjs');
const { inStudio, photo } = require('./studio.cjs');

const [SUBJECT, ANSWER] = ['[aria-label="What is being decided"]', '[aria-label="Your answer"]'];
const rows = (page) => page.locator('[aria-label=Inbox] .row');

async function open(page, text) {
  await rows(page).filter({ hasText: text }).click();
  await page.locator(SUBJECT).getByText(text).first().waitFor();
}

/** Once no run is left. */
async function results(studio, type, cascade) {
  while ((await studio.api(`correlations/${cascade}/status`)).active_runs);
  return studio.payloads(type);
}

inStudio('every kind is listed oldest first, and answered beside its subject', async ({ page, see, press, studio }) => {
  await studio.sync('Claim', [9000, 15], { correlation_id: 'claim' });
  await studio.sync('Brief', 'tea', { correlation_id: 'brief' });
  await studio.sync('Photo', { caption: 'fog', picture: await photo(page, 300, 200) }, { correlation_id: 'photo' });
  await studio.sync('Complaint', 700, { correlation_id: 'granted' });
  await studio.sync('Complaint', 800, { correlation_id: 'denied' });
  await page.getByTitle('In the inbox').getByText('6').waitFor();
  await press('Inbox');
  await rows(page).nth(5).waitFor();
  assert.deepEqual(await rows(page).locator('b').allInnerTexts(),
    ['Lacks Signoff', 'Lacks Signoff', 'Question', 'Unsure decision', 'Tool approval', 'Tool approval']);

  await rows(page).filter({ has: page.getByText('cents 15') }).click();
  await page.locator(SUBJECT).getByText('15', { exact: true }).waitFor();
  const [left, right] = [await page.locator(SUBJECT).boundingBox(), await page.locator(ANSWER).boundingBox()];
  assert.ok(left.y === right.y && left.x + left.width <= right.x);
  await page.getByLabel('remark').fill('x');
  await press('Answer');
  await page.locator('[data-path=remark] .fault').waitFor();
  await page.getByLabel('remark').fill('fine');
  await press('Answer');
  await see('You have answered');
  assert.deepEqual(await results(studio, 'Refund', 'claim'), ['15 fine']);

  await open(page, 'Buy tea');
  await see('tea', '[aria-label="Made from"] .formatted');
  await page.getByLabel('comment').fill('catchy');
  await page.keyboard.press('Escape');
  await open(page, 'fog');
  await page.locator(`${SUBJECT} img`).waitFor();
  await press('Decide');
  await see('Choose an option');
  await page.getByLabel('Sand and sea').check();
  await press('Decide');
  await see('You have answered');
  assert.deepEqual(await results(studio, 'Postcard', 'photo'), ['fog']);

  await open(page, 'Buy tea');
  await press('Answer');
  await see('You have answered');
  assert.deepEqual(await results(studio, 'Poster', 'brief'), ['tea: catchy']);

  await open(page, '700');
  await page.getByRole('button', { name: 'Approve' }).dblclick({ delay: 150 });
  await see('You have answered');
  assert.deepEqual(await results(studio, 'Letter', 'granted'), ['"paid 700"']);
  await open(page, '800');
  await page.getByLabel('Reason').fill('too much');
  await press('Deny');
  await see('You have answered');
  assert.match((await results(studio, 'Letter', 'denied'))[1], /too much/);
});

inStudio('what somebody else has settled says so', async ({ page, see, press, studio }) => {
  const books = client(studio.port, 'books');
  await studio.sync('Brief', 'tea');
  await studio.sync('Claim', [15]);
  await studio.sync('Brief', 'cake', { correlation_id: 'dropped' });
  await press('Inbox');
  await page.getByLabel('comment').fill('mine');
  // The page has not heard of the other answer when it sends its own.
  await page.route('**/answer', async (route) => {
    await books(new URL(route.request().url()).pathname.slice('/api/v1/'.length), { payload: { comment: 'theirs' } });
    await route.continue();
  }, { times: 1 });
  await press('Answer');
  await see('Settled already, by books');
  await page.reload();
  await see('theirs', ANSWER);
  await see('Buy tea', SUBJECT);

  await press('Next item');
  await page.getByLabel('remark').waitFor();
  const [{ id }] = (await books('missing-inputs')).items;
  await books(`missing-inputs/${id}/answer`, { payload: { remark: 'signed' } });
  await see('signed', ANSWER);
  await see('Settled already, by books');

  await open(page, 'Buy cake');
  await studio.api('correlations/dropped/cancel', {});
  await see('This no longer waits');
  assert.deepEqual(await studio.payloads('Verdict'), [{ comment: 'theirs' }]);
}, { environment: { STUDIO_TOKENS: '1' } });

inStudio('an answer whose reply is lost counts once', async ({ page, see, press, studio }) => {
  await studio.sync('Claim', [15, 15], { correlation_id: 'claim' });
  await press('Inbox');
  await page.getByLabel('remark').fill('once');
  const isRead = (url) => /missing-inputs\/[^/]+$/.test(url.pathname);
  await page.route(isRead, (route) => route.abort());
  await page.route('**/answer', (route) => route.fetch().then(() => route.abort()), { times: 1 });
  await press('Answer');
  await see('No reply came');
  await Promise.all([page.waitForResponse((it) => it.url().endsWith('/answer') && it.ok()), press('Answer')]);
  await page.unroute(isRead);
  await page.reload();
  await see('by operator', ANSWER);
  assert.deepEqual(await results(studio, 'Refund', 'claim'), ['15 once']);
  assert.equal((await studio.payloads('Signoff')).length, 1);
});

inStudio('a caller who may not answer is told who may', async ({ page, see, studio }) => {
  await studio.sync('Complaint', 700);
  await page.goto(studio.url('#inbox'));
  await page.goto(studio.url('#token=guest'));
  await see('Only finance may answer this');
  assert.equal(await page.getByRole('button', { name: 'Approve' }).count(), 0);
}, { environment: { STUDIO_TOKENS: '1' } });

inStudio('all items are reached, a page at a time', async ({ page, press, studio }) => {
  const expected = [];
  for (let nth = 1000; nth < 1060; nth++) {
    await studio.sync('Brief', String(nth));
    await studio.sync('Claim', [nth]);
    expected.push(`Buy ${nth}`, `cents ${nth}`);
  }
  await press('Inbox');
  const seen = [];
  for (const first of [0, 50, 100]) {
    if (first) await press('Newer');
    await rows(page).first().getByText(expected[first], { exact: true }).waitFor();
    seen.push(...await rows(page).locator('span.gist').allInnerTexts());
  }
  assert.deepEqual(seen, expected);
});

inStudio('a link narrows the inbox to one cascade, and its tab shows all again', async ({ page, see, press, studio }) => {
  await studio.sync('Brief', 'tea');
  await studio.sync('Brief', 'cake');
  for (const _ of [1, 2]) {
    await press('Answer in the inbox');
    await see('Buy tea', SUBJECT);
    assert.equal(await rows(page).count(), 1);
    await page.goBack();
  }
  await page.goForward();
  await press('Agents');
  await press('Inbox');
  await rows(page).nth(1).waitFor();
});
