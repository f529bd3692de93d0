// What the page says across restarts, a frozen server and changes of the caller.

const assert = require('node:assert/strict');
const { tools } = require('./browser.cjs');
const { inStudio } = require('./studio.cjs');

const tile = (page, text) => page.locator('.inspector .tiles > *').filter({ hasText: new RegExp(`^${text}$`) });

inStudio('after a restart the page asks for the new token, and then has the old counts', async ({ page, see, press, studio }) => {
  for (const name of ['fine', 'fine', 'broken']) await studio.sync('Job', name);
  await studio.sync('Brief', 'tea', { correlation_id: 'brief' });
  await press('Inbox');
  await page.getByLabel('comment').fill('half a thought');

  await studio.kill();
  await see('Reconnecting');
  await studio.start();
  await see('does not accept your token');
  assert.equal(await page.getByText(/^(Live|Anonymous)$/).count(), 0);
  assert.ok(await page.locator('main').isHidden());
  await page.getByLabel('Token').fill(studio.address);
  await press('Use this token');
  await see('Live');

  assert.equal(await page.getByLabel('comment').inputValue(), 'half a thought');
  await press('Agents');
  await tile(page, '2 done').waitFor();
  await tile(page, '1 failed').waitFor();
  await see('the broken job has failed', '[aria-label="Open failures"]');
  await press('Inbox');
  await press('Answer');
  await see('You have answered');
  await press('Blackboard');
  await see('tea: half a thought', '.artifact-list');
});

inStudio('a server that hangs is not live', async ({ see, studio }) => {
  studio.process.kill('SIGSTOP');
  await see('Offline');
  await see('The server does not answer');
  studio.process.kill('SIGCONT');
  await see('Live');
});

inStudio('a mended failure is not red', async ({ page, see, press, studio }) => {
  await studio.sync('Job', 'flaky', { correlation_id: 'shaky' });
  await see('1 failed', '.world');
  await press('shaky');
  await press('Retry');
  await see('completed', '.inspector');
  await page.mouse.move(0, 0);
  await press('worker', '.inspector');
  await page.mouse.move(0, 0);
  await tile(page, '1 mended').waitFor();
  await see('the flaky job has failed', '.inspector');
  await page.locator('main .bad').first().waitFor({ state: 'detached' });
});

inStudio('running and cancelled runs are reached from their agent', async ({ page, see, press, studio }) => {
  await studio.publish('Job', 'endless', { correlation_id: 'long' });
  await press('worker', '.inspector');
  await press('Open the run', '[aria-label="Under way"]');
  await see('endless', '[aria-label=Inputs]');
  await press('long', '.inspector');
  await press('Cancel…');
  await press('Cancel the cascade');
  await see('cancelled', '.inspector .facts');

  await studio.kill();
  await studio.start();
  await page.goto(studio.url('#agents?selected=agent:worker'));
  await page.goto(studio.address);
  await tile(page, '1 cancelled').click();
  await press('Open the run', '[aria-label="Runs: cancelled"]');
  await see('endless', '[aria-label=Inputs]');
});

inStudio('withheld artifacts and inner workflows show', async ({ page, see, press, studio }) => {
  await studio.sync('Job', 'for nobody', { visibility: { kind: 'Labelled', required_labels: ['board'] } });
  await studio.sync('Parcel', 100);
  await see('1 withheld', '.world');
  await page.locator('.inspector [aria-label=Withheld] .id').click();
  await see('for nobody', '.inspector');
  await see('Labelled board', '.inspector');

  await page.locator('.world').getByText('mailroom').click();
  await see('Workflow Franking', '.inspector');
  await press('Show its graph');
  await see('Weight', '.edge-label');
  await page.locator('.world').getByText('tariff').click();
  await press('Open the run');
  await see('300', '[aria-label=Outputs]');
  await press('Blackboard');
  await see('withheld', '.artifact-list');
  await page.getByLabel('Inner workflows').check();
  await see('by mailroom/scales', '.artifact-list');
});

inStudio('sign out leaves nothing in any tab, and no token gives a blank page', async ({ page, see, press, studio }) => {
  await studio.sync('Job', 'broken');
  const other = tools(await page.context().newPage());
  await other.page.goto(studio.url());
  await other.see('the broken job has failed');
  await press('Sign out');
  for (const tab of [{ page, see }, other]) {
    await tab.see('This flock needs a token');
    assert.ok(!(await tab.page.content()).includes('broken'));
  }
  await other.page.close();

  for (const token of ['%', '%E2%82%AC', '€', 'two%20words', '%0A', 'wrong']) {
    await page.goto('about:blank');
    await page.goto(studio.url(`#token=${token}`));
    await see('does not accept your token');
  }
  await page.getByLabel('Token').fill('books');
  await press('Use this token');
  await see('books', '.masthead');
}, { environment: { STUDIO_TOKENS: '1' } });

inStudio('after a restart, one sign-in serves every tab, and half an answer is gone', async ({ page, see, press, studio }) => {
  studio.model.pause = new Promise(() => {});
  await press('author', '.inspector');
  await studio.publish('Topic', 'sales');
  await see('Essay number 1', '.transcript');
  studio.model.pause = undefined;
  await studio.kill();
  await studio.start();
  await see('does not accept your token');

  for (const address of [studio.address, page.url()]) {
    const other = tools(await page.context().newPage());
    await other.page.goto(address);
    await other.see('Live');
  }
  await see('succeeded', '.inspector');
  assert.equal(await page.getByText('Essay number 1').count(), 0);
});

inStudio('the names of agents can be read at 1024 px', async ({ page, see, studio }) => {
  await studio.sync('Job', 'broken');
  await studio.publish('Job', 'endless');
  await see('1 running', '.world');
  const names = await page.locator('.agent-node b[title]').evaluateAll((all) => all.map((it) => ({
    size: parseFloat(getComputedStyle(it).fontSize) * (it.getBoundingClientRect().width / it.offsetWidth),
    isCut: it.scrollWidth > it.clientWidth,
  })));
  assert.ok(names.every(({ size, isCut }) => size >= 11 && !isCut), JSON.stringify(names));
}, { viewport: { width: 1024, height: 768 } });
