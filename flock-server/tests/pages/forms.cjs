// Fills the form of each type of `tests/server/kinds.rs` as a person would, and compares what the server has stored.

const assert = require('node:assert/strict');
const { MARKUP, assertFits, ports, visit } = require('./browser.cjs');

const PNG = 'iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8BQDwAEhQGAhKmMIQAAAABJRU5ErkJggg==';
const picture = { name: 'dot.bin', mimeType: 'application/octet-stream', buffer: Buffer.from(PNG, 'base64') };
const pdf = { name: 'deal.pdf', mimeType: 'application/pdf', buffer: Buffer.from('%PDF-1.7\n') };
const PATTERN = 'must match the pattern `^[A-Z]{3}$`';

/** Integers that a number would round become text with an `n`. */
const parseExactly = (text) => JSON.parse(text.replaceAll(/:(-?\d{16,})(?=[,}])/g, ':"$1n"'));

/** The controls within a group, by their labels. */
function controls(scope) {
  const named = (name) => scope.getByLabel(name, { exact: true });
  return {
    named,
    group: (name) => controls(scope.getByRole('group', { name, exact: true })),
    /** The part of an enum's field that its variant fills. */
    below: (name) => controls(named(name).locator('..')),
    add: (name) => scope.getByRole('button', { name: `Add to ${name}`, exact: true }).click(),
    choose: (name, label) => named(name).selectOption({ label }),
    async fill(values) {
      for (const [name, value] of Object.entries(values)) await named(name).fill(String(value));
    },
  };
}

/** A test of the form for one type, in a column of less than 320 px. */
function formOf(type, name, use, settings) {
  visit(`${type}: ${name}`, async (tools) => {
    const { page, see, press } = tools;
    await see('Live');
    await press('Publish');
    await page.locator('dialog').getByLabel('Type', { exact: true }).selectOption(type);
    await page.setViewportSize({ width: 360, height: 700 });
    const faults = page.locator('.framed > .fault');
    await use({
      ...tools,
      ...controls(page.locator('dialog')),
      /** Publishes, and is refused at this control, which is then in view and has the focus. */
      async refused(control, message, count = 1) {
        await press('Publish', 'dialog');
        await control.locator('xpath=ancestor-or-self::*[contains(@class, "framed")][1]/*[@role="alert"]')
          .filter({ hasText: message }).waitFor();
        assert.equal(await faults.count(), count, String(await faults.allInnerTexts()));
        assert.ok(await control.evaluate((it) => it.contains(document.activeElement)), message);
        assert.ok(await faults.first().evaluate((it) => {
          const { left, top } = it.getBoundingClientRect();
          return document.elementFromPoint(left + 2, top + 2) === it;
        }), message);
      },
      /** Publishes, and gives the payload that the server then has. */
      async stored() {
        await assertFits(page);
        const reply = page.waitForResponse((it) => it.request().method() === 'POST')
          .catch(async () => assert.fail(`Nothing was sent: ${await faults.allInnerTexts()}`));
        await press('Publish', 'dialog');
        const accepted = await (await reply).json();
        assert.ok(accepted.id, accepted.detail);
        const artifact = await fetch(`http://127.0.0.1:${ports[0]}/api/v1/artifacts/${accepted.id}`);
        return parseExactly(await artifact.text()).payload;
      },
    });
  }, settings);
}

formOf('Scalars', 'every digit and character arrives', async ({ page, see, named, fill, group, choose, ...form }) => {
  await see('What it is <b>called</b>.', 'dialog');
  await page.locator('dialog label').getByText('letter', { exact: true }).click();
  await page.keyboard.type('🦀');
  await fill({
    text: 'two\n<b>lines</b>', small: -128, low: '-9223372036854775808', high: '18446744073709551615', ratio: 2.75,
    wide: '9007199254740993', price: '"19.990"', tax: '0.1000000000000000000000000001', link: 'https://example.com/a b',
    id: '67E55044-10B1-426F-9247-BB680E5FE0C8', host: '2001:db8::1', code: 'ABC', 'a.b': 'DOT',
    anything: `{"big": 12345678901234567890, "markup": ${JSON.stringify(MARKUP)}}`,
  });
  await group('__proto__').fill({ x: 2, y: 255 });
  await form.refused(named('agreed'), 'Choose one.');
  await choose('agreed', 'No');
  for (const [name, wrong, message] of [
    ['text', 'short', 'at least 10 characters'], ['letter', 'ab', 'exactly 1 character'], ['small', 0, 'other than 0'],
    ['low', '1.5', 'whole number'], ['high', '18446744073709551616', 'at most 18446744073709551615'],
    ['wide', '-9223372036854775809', 'at least -9223372036854775808'], ['ratio', '2,75', 'Enter a number'],
    ['price', '"cheap"', 'Decimal'], ['link', 'example.com', 'whole URL'], ['id', '67e5', 'UUID'],
    ['host', '1.2.3', 'IP address'], ['anything', 'hello', 'Enter JSON'], ['code', 'abc', PATTERN],
    ['a.b', 'dot', PATTERN], ['x', 3, 'must be even'],
  ]) {
    const right = await named(name).inputValue();
    await fill({ [name]: wrong });
    await form.refused(named(name), message);
    assert.equal(await named(name).getAttribute('aria-invalid'), 'true');
    await fill({ [name]: right });
  }
  assert.deepEqual(await form.stored(), {
    text: 'two\n<b>lines</b>', letter: '🦀', agreed: false, small: -128, low: '-9223372036854775808n',
    high: '18446744073709551615n', wide: '9007199254740993n', ratio: 2.75, price: '19.990',
    tax: '0.1000000000000000000000000001', link: 'https://example.com/a%20b',
    id: '67e55044-10b1-426f-9247-bb680e5fe0c8', host: '2001:db8::1', code: 'ABC', nothing: null,
    anything: { big: '12345678901234567890n', markup: MARKUP },
    ['__proto__']: { x: 2, y: 255 }, 'a.b': 'DOT',
  });
});

formOf('Files', 'only a whole file of the right kind is sent', async ({ page, see, press, named, add, ...form }) => {
  await form.refused(named('photo'), 'Choose a PNG, JPEG, GIF or WebP image.');
  await named('photo').setInputFiles({ ...pdf, name: 'fake.png', mimeType: 'image/png' });
  await see('fake.png is not a PNG', 'dialog');
  await named('photo').setInputFiles({ ...picture, buffer: Buffer.concat([picture.buffer], 20 * 2 ** 20 + 1) });
  await see('dot.bin is larger than 20 MiB', 'dialog');
  await form.refused(named('photo'), 'larger than 20 MiB');

  // A slow disk: each read waits until the test lets it go.
  await page.evaluate(() => {
    const { readAsDataURL } = FileReader.prototype;
    window.reads = [];
    FileReader.prototype.readAsDataURL = function (file) {
      window.reads.push(() => new Promise((done) => {
        this.onloadend = done;
        readAsDataURL.call(this, file);
      }));
    };
    window.mend = () => Object.assign(FileReader.prototype, { readAsDataURL });
  });
  await named('photo').setInputFiles({ name: 'first.gif', mimeType: 'image/gif', buffer: Buffer.from('GIF89a') });
  await named('photo').setInputFiles(picture);
  await page.waitForFunction(() => window.reads.length === 2);
  await form.refused(named('photo'), 'still being read');
  await page.evaluate(async () => [await window.reads[1](), await window.reads[0](), window.mend()].length);
  await page.waitForFunction(() => document.querySelector('dialog img[alt="dot.bin"]')?.naturalWidth === 1);

  await named('contract').setInputFiles(picture);
  await form.refused(named('contract'), 'dot.bin is not a PDF file');
  await press('Remove the file of contract');
  await add('more');
  await named('more 1').setInputFiles(picture);
  await page.locator('dialog img').nth(1).waitFor();
  const url = `data:image/png;base64,${PNG}`;
  assert.deepEqual(await form.stored(), { photo: url, contract: null, more: [url] });
});

formOf('Contract', 'a document is the whole value', async ({ see, named, stored }) => {
  await named('Contract').setInputFiles({ ...pdf, buffer: Buffer.concat([pdf.buffer], 13 * 2 ** 20) });
  await see('max_body_bytes', 'dialog');
  await named('Contract').setInputFiles(pdf);
  await see('1 kB', 'dialog');
  assert.equal(await stored(), 'data:application/pdf;base64,JVBERi0xLjcK');
});

formOf('Times', 'a time is that of the clock in Berlin', async ({ page, named, fill, choose, refused, stored }) => {
  await fill({
    day: '2024-02-29', clock: '09:05', wall: '2025-03-30T02:30', utc: '2025-03-30T02:30', fixed: '2025-10-26T02:30',
    civil: '1999-12-31T23:59:59', stamp: '2025-01-15T00:30', zoned: '2025-07-04T12:00', system: '1970-01-02T01:00:01',
    delta: '-1.25', signed: 90, span: 'P1M2D', pause: '1.5',
  });
  await choose('Time zone of zoned', 'America/New_York');
  await choose('Unit of signed', 'minutes');
  await choose('Unit of span', 'ISO 8601');
  await choose('Unit of pause', 'days');
  await refused(named('utc'), 'The clocks of Europe/Berlin skip this time.', 2);
  await fill({ utc: '2025-07-01T12:00' });
  await refused(named('fixed'), 'twice');
  await choose('Offset of fixed', 'The second time, at UTC+01:00');
  await named('until').focus();
  await page.keyboard.type('12');
  await refused(named('until'), 'Enter a whole date.');
  await fill({ until: '2030-12-01' });
  assert.deepEqual(await stored(), {
    day: '2024-02-29', clock: '09:05:00', wall: '2025-03-30T02:30:00', utc: '2025-07-01T10:00:00Z',
    fixed: '2025-10-26T02:30:00+01:00', delta: [-2, 750_000_000], civil: '1999-12-31T23:59:59',
    stamp: '2025-01-14T23:30:00Z', zoned: '2025-07-04T12:00:00-04:00[America/New_York]', signed: 'PT1H30M',
    span: 'P1M2D', pause: { secs: 129_600, nanos: 0 }, system: { secs_since_epoch: 86_401, nanos_since_epoch: 0 },
    until: '2030-12-01',
  });
}, { timezoneId: 'Europe/Berlin' });

formOf('Enums', 'every variant of every representation', async ({ see, add, choose, below, refused, stored }) => {
  // What is typed for each variant. The last of it is first typed wrongly.
  const variants = {
    external: [['Still'], ['Named', { Named: 'ABC' }], ['Pair', { 'Pair 1': 1, 'Pair 2': 2 }],
      ['Moved', { y: 3, x: 4 }], ['Gone']],
    internal: [['Still'], ['At', { y: 5, x: 6 }], ['Named', { code: 'DEF' }], ['Counted']],
    adjacent: [['Still'], ['Named', { c: 'GHI' }], ['Pair', { 'c 1': 7, 'c 2': 'JKL' }], ['Moved', { y: 9, x: 8 }]],
    untagged: [['Nothing'], ['Whole number', { 'Whole number': 2 }], ['Number', { Number: 2.5 }],
      ['List', { 'List 1': 1, 'List 2': 'MNO' }], ['from, to', { from: 1, to: 10 }]],
  };
  for (const [list, items] of Object.entries(variants)) {
    for (const [at, [variant, values = {}]] of items.entries()) {
      const name = `${list} ${at + 1}`;
      await add(list);
      await choose(name, variant);
      await below(name).fill(values);
      const [last, right] = Object.entries(values).at(-1) ?? [];
      if (!last || last === variant && list === 'untagged') continue;
      await below(name).fill({ [last]: typeof right === 'string' ? 'no' : 1 });
      await refused(below(name).named(last), typeof right === 'string' ? PATTERN : 'must be even');
      await below(name).fill({ [last]: right });
    }
  }
  await below('internal 4').add('Counted');
  await below('internal 4').fill({ 'Counted key 1': 'cats', 'Counted value 1': 256 });
  await refused(below('internal 4').named('Counted value 1'), 'at most 255');
  await below('internal 4').fill({ 'Counted value 1': 2 });
  for (const text of ['Stays where it is.', 'Goes to a point.', 'Between two numbers.']) await see(text, 'dialog');
  await choose('external 2', 'Gone');
  await choose('external 2', 'Named');
  assert.deepEqual(await stored(), {
    external: ['Still', { Named: 'ABC' }, { Pair: [1, 2] }, { Moved: { to: { x: 4, y: 3 } } }, 'Gone'],
    internal: [{ kind: 'Still' }, { kind: 'At', x: 6, y: 5 }, { kind: 'Named', code: 'DEF' },
      { kind: 'Counted', cats: 2 }],
    adjacent: [{ t: 'Still' }, { t: 'Named', c: 'GHI' }, { t: 'Pair', c: [7, 'JKL'] },
      { t: 'Moved', c: { to: { x: 8, y: 9 } } }],
    untagged: [null, 2, 2.5, [1, 'MNO'], { from: 1, to: 10 }],
  });
});

formOf('Collections', 'keys are unique, and errors find their entry', async ({ press, named, fill, add, ...form }) => {
  const long = `it's a "key". ${'x'.repeat(60)}`;
  for (const name of ['names', 'names', 'numbered', 'numbered', 'graded', 'grid', 'grid', 'grid 2', 'grid 2']) {
    await add(name);
  }
  await fill({
    'names key 1': '__proto__', 'names value 1': 'ABC', 'names key 2': 'dropped', 'names key 3': long,
    'names value 3': 'DEF', 'numbered key 1': '-1', 'numbered key 2': '07', Large: 9, 'tags 1': 'pear', 'tags 2': 'fig',
    'pair 1': 'left', 'fixed 1': 1, 'fixed 2': 2, 'grid 2 1': 'GHI', 'grid 2 2': 'JKL',
    'graded key 1': 'Good', 'graded value 1': 4,
  });
  await form.group('numbered value 1').fill({ x: 0, y: 1 });
  await form.group('numbered value 2').fill({ x: 2, y: 3 });
  await press('Remove names 2');
  await press('Remove grid 1');
  for (const [control, wrong, message] of [
    [named('names key 3'), '__proto__', 'This key is taken.'], [named('numbered key 2'), '-01', 'This key is taken.'],
    [named('numbered key 2'), 'seven', 'whole number'], [named('numbered key 2'), '300', 'expected i8'],
    [named('names value 3'), 'def', PATTERN], [form.group('numbered value 2').named('x'), '1', 'must be even'],
    [named('tags 2'), 'pear', 'has this already'], [named('tags 2'), 'Fig', 'must match'],
    [named('fixed 2'), '0', 'at least 1'], [named('grid 2 2'), 'jkl', PATTERN],
    [named('graded key 1'), 'Fine', 'expected `Good` or `Poor`'],
  ]) {
    const right = await control.inputValue();
    await control.fill(wrong);
    await form.refused(control, message);
    await control.fill(right);
  }
  await press('Remove tags 1');
  await form.refused(named('tags'), 'at least 2 items');
  await add('tags');
  await fill({ 'tags 3': 'apple' });
  assert.deepEqual(await form.stored(), {
    names: { ['__proto__']: 'ABC', [long]: 'DEF' }, numbered: { '-1': { x: 0, y: 1 }, 7: { x: 2, y: 3 } },
    sized: { Large: 9 }, graded: { Good: 4 }, tags: ['apple', 'fig'], pair: ['left', null], fixed: [1, 2],
    grid: [['GHI', 'JKL']],
  });
});

formOf('Flat', 'a struct and enums share one object', async ({ named, fill, choose, refused, stored }) => {
  await fill({ name: 'flat', x: 1, y: 2 });
  await refused(named('kind'), 'Choose one.', 2);
  await choose('kind', 'Named');
  await choose('variant', 'Pair');
  await choose('t', 'Named');
  await fill({ code: 'abc', 'Pair 1': 3, 'Pair 2': 5, c: 'def' });
  for (const [name, right] of [['x', 4], ['code', 'ABC'], ['Pair 2', 6], ['c', 'DEF']]) {
    await refused(named(name), 'must');
    await fill({ [name]: right });
  }
  const expected = { name: 'flat', x: 4, y: 2, kind: 'Named', code: 'ABC', Pair: [3, 6], t: 'Named', c: 'DEF' };
  assert.deepEqual(await stored(), expected);
});

formOf('Flat', 'a unit variant is a key, and an optional enum is left out', async ({ fill, choose, stored }) => {
  await fill({ x: 0, y: 0 });
  await choose('kind', 'Still');
  await choose('variant', 'Still');
  assert.deepEqual(await stored(), { name: '', x: 0, y: 0, kind: 'Still', Still: null });
});

formOf('Open', 'a flattened map cannot take the name of a field', async ({ named, fill, add, refused, stored }) => {
  await add('Open');
  await fill({ 'Open key 1': 'name', 'Open value 1': 'abc' });
  await refused(named('Open key 1'), 'This key is taken.');
  await fill({ 'Open key 1': 'colour' });
  await refused(named('Open value 1'), PATTERN);
  await fill({ 'Open value 1': 'RED' });
  assert.deepEqual(await stored(), { name: null, colour: 'RED' });
});

const NONE = {
  text: null, flag: null, size: null, step: null, point: null, list: null, map: null, pause: null, anything: null,
};

formOf('Optional', 'what is left blank has its default', async ({ see, named, fill, stored }) => {
  await see('default "hello"', 'dialog');
  await named('Set point').check();
  await fill({ x: 'half typed' });
  await named('Set point').uncheck();
  assert.deepEqual(await stored(), { ...NONE, greeting: 'hello', limit: 3 });
});

formOf('Optional', 'a default can be refused', async ({ choose, stored }) => {
  await choose('If greeting is blank', 'If blank: empty text');
  await choose('If limit is blank', 'If blank: none');
  assert.deepEqual(await stored(), { ...NONE, greeting: '', limit: null });
});

formOf('Optional', 'each can be set', async ({ named, fill, choose, add, stored }) => {
  for (const name of ['point', 'list', 'map']) await named(`Set ${name}`).check();
  for (const name of ['list', 'list', 'map']) await add(name);
  await fill({ text: 'a', x: 2, y: 1, 'list 2': 0, 'map key 1': '', pause: '0', anything: 'false' });
  await fill({ greeting: 'hi', limit: 0 });
  const choices = { flag: 'No', size: 'Large', step: 'Gone', 'map value 1': 'Yes' };
  for (const [name, label] of Object.entries(choices)) await choose(name, label);
  assert.deepEqual(await stored(), {
    text: 'a', flag: false, size: 'Large', step: 'Gone', point: { x: 2, y: 1 }, list: [null, 0], map: { '': true },
    pause: { secs: 0, nanos: 0 }, anything: false, greeting: 'hi', limit: 0,
  });
});

formOf('Tree', 'a type holds itself', async ({ named, choose, below, add, refused, stored }) => {
  await choose('Tree', 'Fork');
  await choose('Fork 1', 'Leaf');
  await choose('Fork 2', 'Many');
  await add('branches');
  await below('Fork 1').fill({ Leaf: 'ONE' });
  await refused(named('branches 1'), 'Choose one.');
  await choose('branches 1', 'Leaf');
  await refused(below('branches 1').named('Leaf'), PATTERN);
  await below('branches 1').fill({ Leaf: 'TWO' });
  assert.deepEqual(await stored(), { Fork: [{ Leaf: 'ONE' }, { Many: { branches: [{ Leaf: 'TWO' }] } }] });
});

formOf('Nothing', 'a unit struct needs no input', async ({ stored }) => assert.equal(await stored(), null));

visit('a fault opens what it is folded into, and an unknown path falls to the field around it', async ({ page }) => {
  const found = await page.evaluate(async () => {
    const { field, flagPath, readChecked } = await import('./assets/forms/fields.js');
    const schema = { properties: { inner: { properties: { text: { type: 'string' } } } }, required: ['inner'] };
    const [made, folded] = [field('Outer', schema, schema), document.createElement('details')];
    const unread = flagPath(made, 'inner', 'too early');
    folded.append(made.element);
    document.body.append(folded);
    readChecked(made);
    const isFound = flagPath(made, 'inner.texture[2]', 'no good');
    return [unread, isFound, folded.open, made.element.querySelector('.fault').parentElement.dataset.path];
  });
  assert.deepEqual(found, [false, true, true, 'inner']);
});
