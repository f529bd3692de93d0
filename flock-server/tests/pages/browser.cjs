// What the tests of the pages share. `tests/server/pages` starts each script with the ports of its servers.

const assert = require('node:assert/strict');
const { after, before, test } = require('node:test');
const { chromium } = require('playwright-core');

const ports = process.argv.slice(2).map(Number);
const MARKUP = '<img src=x onerror="document.title=1"><b>tea</b>';
let browser;

before(async () => {
  const args = ['--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1'];
  browser = await chromium.launch({ executablePath: process.env.FLOCK_TEST_CHROMIUM, args });
});
after(() => browser.close());

function tools(page) {
  const control = (within, name) => {
    const [scope, options] = [page.locator(within), { name, exact: true }];
    return scope.getByRole('button', options).or(scope.getByRole('link', options)).first();
  };
  return {
    page,
    see: (text, within = 'body') => page.locator(within).getByText(text).filter({ visible: true }).first().waitFor(),
    press: (name, within = 'body') => control(within, name).click(),
  };
}

/** A test in a browser of its own, which fails on any error in a page. Without a port it opens none. */
function visit(name, use, { port = ports[0], path = '#token=root', ...settings } = {}) {
  test(name, async () => {
    const context = await browser.newContext({ viewport: { width: 1440, height: 900 }, ...settings });
    const errors = [];
    context.setDefaultTimeout(20_000);
    context.on('weberror', (it) => errors.push(it.error()));
    context.on('console', (it) => it.text().includes('Content Security Policy') && errors.push(it.text()));
    try {
      const page = await context.newPage();
      if (port) await page.goto(`http://127.0.0.1:${port}/${path}`);
      await use(tools(page));
    } finally {
      await context.close();
      assert.deepEqual(errors, []);
    }
  });
}

/** Calls the API as the holder of a token: a GET, or with a body a POST. */
function client(port, token = 'root') {
  return async (route, body) => {
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const request = { method: body ? 'POST' : 'GET', body: JSON.stringify(body), headers };
    const reply = await fetch(`http://127.0.0.1:${port}/api/v1/${route}`, request);
    assert.ok(reply.ok, `${route}: ${await reply.clone().text()}`);
    return reply.json();
  };
}

/** Fails if the page, or any part of it, scrolls sideways. */
async function assertFits(page) {
  const tooWide = await page.evaluate(() => [...document.querySelectorAll('*')].filter((it) => {
    const scrolls = it === document.documentElement || ['auto', 'scroll'].includes(getComputedStyle(it).overflowX);
    return scrolls && it.scrollWidth > it.clientWidth + 1;
  }).map((it) => `${it.tagName}.${it.className}`));
  assert.deepEqual(tooWide, [], page.url());
}

module.exports = { MARKUP, assertFits, client, ports, tools, visit };
