// A tour of the views, on four servers.

const assert = require('node:assert/strict');
const net = require('node:net');
const { MARKUP, ports, visit } = require('./browser.cjs');

const [shop, large, desk, mall] = ports;

async function order(item, quantity, more) {
  const body = JSON.stringify({ type: 'Order', payload: { item, quantity }, ...more });
  assert.ok((await fetch(`http://127.0.0.1:${shop}/api/v1/artifacts`, { method: 'POST', body })).ok);
}

const boxes = (page) => page.locator('.node').evaluateAll((all) => all.map((it) => it.getBoundingClientRect().toJSON()));
const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

visit('a form marks its faults, and markup stays text', async ({ page, see, press }) => {
  await see('Live');
  assert.ok(!page.url().includes('root'));
  await page.keyboard.press('2');
  await press('Publish the first artifact');
  await page.getByLabel('item').fill(MARKUP);
  await page.getByLabel('quantity').fill('101');
  await press('Publish', 'dialog');
  await see('100', '[data-path=quantity] .fault');
  await page.getByLabel('quantity').fill('3');
  await press('Publish', 'dialog');
  await see('completed', '.inspector');
  await page.locator('.artifact-list').getByText(MARKUP).click();
  await see('onerror', '.inspector .formatted');
  await see('did not fire', '.inspector');
  await see('billing', '.edge-label');
  assert.equal(await page.locator('main img').count(), 0);
  assert.equal(await page.title(), 'Flock');
});

visit('a gate shows what it lacks, which is then answered in the inbox', async ({ page, see, press }) => {
  await order('tea', 2);
  await see('lacks Payment', '.world');
  await press('Answer in the inbox');
  await press('Answer');
  await see('You have answered');
  await page.locator('.subjects .id').first().click();
  await page.locator('.inspector [title^=cascade]').click();
  await see('completed', '.inspector');
  await see('shipping', '.inspector [aria-label=Runs]');
});

visit('tokens and probabilities show live, and a cascade is cancelled', async ({ page, see, press }) => {
  await see('Live');
  await order('novel', 1, { correlation_id: 'book' });
  await see('Once upon a time', '.world');
  assert.ok(!(await page.locator('.world').innerText()).includes('dark night'));
  await see('83%', '.world');
  await page.keyboard.press('2');
  await press('book');
  await press('Cancel…');
  await press('Cancel the cascade');
  await see('cancelled', '.inspector');
});

visit('a failed run is retried, and an agent is run', async ({ page, see, press }) => {
  await order('flaky', 1, { correlation_id: 'shaky' });
  await see('cannot price flaky');
  await press('shaky');
  await press('Retry');
  await see('completed', '.inspector');
  await press('billing', '[aria-label=Runs]');
  await press('Run…');
  await page.getByLabel('quantity').fill('14');
  await press('Run', 'dialog');
  await see('42', 'dialog .formatted');
});

visit('five layouts differ and do not overlap; pan, zoom, drag and theme', async ({ page, see, press }) => {
  await see('billing', '.world');
  const layouts = new Set();
  for (const name of ['Across', 'Circular', 'Grid', 'Force', 'Down']) {
    await press(name);
    const all = await boxes(page);
    assert.ok(!all.some((a, at) => all.slice(at + 1).some((b) => overlap(a, b))), name);
    layouts.add(JSON.stringify(all));
  }
  assert.equal(layouts.size, 5);
  const drag = async (x, y) => {
    const earlier = await boxes(page);
    await page.mouse.move(x, y);
    await page.mouse.down();
    await page.mouse.move(x + 40, y, { steps: 4 });
    await page.mouse.up();
    return (await boxes(page)).filter((it, at) => Math.round(it.x - earlier[at].x) === 40).length;
  };
  const all = await boxes(page);
  assert.equal(await drag(all[0].x + 20, all[0].y + 10), 1);
  assert.equal(await drag(4, 300), all.length);
  await page.keyboard.press('+');
  assert.ok((await boxes(page))[0].width > all[0].width * 1.2);
  await page.keyboard.press('t');
  assert.equal(await page.locator('html').getAttribute('data-theme'), 'dark');
});

visit('filters narrow the list, and an anonymous caller sees what is public', async ({ page, see }) => {
  await order('tea', 7, { correlation_id: 'audited' });
  await page.getByLabel('Cascade, or any id').fill('audited');
  await page.keyboard.press('Enter');
  await see('2 matching artifacts');
  await page.getByLabel('Producer').selectOption('billing');
  await see('1 matching artifact');
  await page.getByLabel('Type').selectOption('Margin');
  await see('Nothing matches');
}, { path: '#blackboard' });

visit('it catches up after the connection was lost', async ({ page, see }) => {
  const sockets = [];
  const relay = net.createServer((near) => {
    const far = net.connect(shop, '127.0.0.1');
    sockets.push(...[near, far].map((it) => it.on('error', () => {})));
    near.pipe(far).pipe(near);
  });
  const listen = (port) => new Promise((resolve) => relay.listen(port, '127.0.0.1', resolve));
  const cut = () => [relay.close(), sockets.forEach((it) => it.destroy())];
  await listen(0);
  const { port } = relay.address();
  try {
    await page.goto(`http://127.0.0.1:${port}/#blackboard`);
    await see('Live');
    cut();
    await see('Reconnecting');
    await order('missed meanwhile', 1);
    await listen(port);
    await see('missed meanwhile');
  } finally {
    cut();
  }
});

visit('a run waits for a person, and then shows its tool call', async ({ page, see, press }) => {
  const post = async (route, body) => {
    const request = { method: 'POST', body: JSON.stringify(body), headers: { authorization: 'Bearer books' } };
    return (await fetch(`http://127.0.0.1:${desk}/api/v1/${route}`, request)).json();
  };
  await see('Live');
  const publish = { type: 'Order', payload: { item: 'tea', quantity: 1 }, correlation_id: 'case' };
  const { questions } = await post('artifacts/sync', publish);
  await see('1 waiting', '.world');
  await see('needs a person', '.inspector');
  await press('case', '.inspector');
  await see('waiting for a person', '.inspector');
  await post(`inbox/${questions[0].id}/answer`, { payload: { granted: true } });
  await see('completed', '.inspector');
  await press('Open the run', '[aria-label=Runs]');
  await page.locator('.inspector').getByText('answered by books').click();
  await see('cents', '.inspector .formatted');
  await press('clerk', '.inspector');
  await see('each call of refund', '.inspector');
}, { port: desk });

visit('inner agents and their artifacts show under their caller', async ({ page, see, press }) => {
  await see('Live');
  for (const [items, correlation_id] of [[13, 'handled'], [7, 'asking']]) {
    const body = JSON.stringify({ type: 'Basket', payload: items, correlation_id });
    assert.ok((await fetch(`http://127.0.0.1:${mall}/api/v1/artifacts/sync`, { method: 'POST', body })).ok);
  }
  await see('1 waiting', '.world');
  await see('needs a person', '.inspector');
  assert.equal(await page.locator('.agent-node').count(), 1);
  assert.equal(await page.locator('.inspector').getByText('no price for 13').count(), 0);
  await press('buyer', '.inspector');
  await see('Workflow Shop', '.inspector');
  await press('buyer/Shop/pricer', '.inspector');
  await press('buyer/Shop/pricer/net', '.inspector');
  await see('no price for 13', '.inspector');
  assert.equal(await page.getByRole('button', { name: 'Run…' }).count(), 0);
  await press('Show artifacts');
  await page.locator('.artifact-list').getByText('inner').first().click();
  await see('Called by', '.inspector');
  await press('asking', '.inspector');
  await see('waiting for a person', '.inspector');
}, { port: mall });

visit('200 agents and 100,000 artifacts', async ({ page, see, press }) => {
  await see('100,000 artifacts');
  await press('Force');
  assert.equal((await boxes(page)).length, 201);
  await press('Blackboard');
  await see('99999', '.artifact-list');
  await press('Older');
  await see('99899', '.artifact-list');
  assert.ok((await page.locator('*').count()) < 5000);
  await press('Traces');
  await see('This flock records no traces');
}, { port: large });
