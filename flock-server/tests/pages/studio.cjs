// Gives a test a process of its own on SQLite, `tests/flock/dashboard/studio.rs`, and a model that streams to it.

const { spawn } = require('node:child_process');
const { once } = require('node:events');
const fs = require('node:fs');
const http = require('node:http');
const os = require('node:os');
const path = require('node:path');
const readline = require('node:readline');
const { MARKUP, client, visit } = require('./browser.cjs');

const LONG_PARAGRAPH = 'Sales rose in every quarter, and costs fell. '.repeat(30);

/** Each essay is another, and its stream stops halfway for as long as `model.pause` has not settled. */
async function startModel() {
  const model = { calls: 0, pause: undefined };
  model.server = http.createServer(async (request, response) => {
    request.resume();
    const figures = [{ quarter: 'Q1', revenue: 120 }, { quarter: 'Q2', revenue: 340 }];
    const body = `First line\nSecond line\n\n${MARKUP}\n\n${LONG_PARAGRAPH}${'More. '.repeat(model.calls)}`;
    const essay = JSON.stringify({ title: `Essay number ${++model.calls}`, body, figures });
    const send = (more) => response.write(`data: ${JSON.stringify({ id: 'c', model: 'gpt-4.1', choices: [], ...more })}\n\n`);
    response.writeHead(200, { 'content-type': 'text/event-stream' });
    for (const [at, content] of essay.match(/.{1,20}/g).entries()) {
      if (at === 3) await model.pause;
      send({ choices: [{ index: 0, delta: { content } }] });
    }
    send({ choices: [{ index: 0, delta: {}, finish_reason: 'stop' }] });
    send({ usage: { prompt_tokens: 100, completion_tokens: 400, total_tokens: 500 } });
    response.end('data: [DONE]\n\n');
  });
  await once(model.server.listen(0, '127.0.0.1'), 'listening');
  return model;
}

class Studio {
  folder = fs.mkdtempSync(path.join(os.tmpdir(), 'studio-'));
  port = 0;

  constructor(model, environment) {
    Object.assign(this, { model, environment });
  }

  /** On the port that it had before, if any. */
  async start() {
    const args = [path.join(this.folder, 'flock.db'), `127.0.0.1:${this.port}`, `http://127.0.0.1:${this.model.server.address().port}/v1`];
    const env = { FLOCK_AUTO_TRACE: 'true', FLOCK_TRACE_FILE: 'true', ...this.environment };
    this.process = spawn(process.env.FLOCK_TEST_STUDIO, args, { cwd: this.folder, env, stdio: ['ignore', 'ignore', 'pipe'] });
    let printed = '';
    for await (const line of readline.createInterface(this.process.stderr)) {
      printed += line;
      const found = /http:\/\/127\.0\.0\.1:(\d+)\S*#token=(\w+)/.exec(line);
      if (!found) continue;
      this.process.stderr.resume();
      return Object.assign(this, { address: found[0], port: Number(found[1]), api: client(found[1], found[2]) });
    }
    throw new Error(`it has not started: ${printed}`);
  }

  async kill() {
    if (this.process.kill('SIGKILL')) await once(this.process, 'exit');
  }

  url(hash = '') {
    return `http://127.0.0.1:${this.port}/${hash}`;
  }

  /** Gives the artifact's `id` and `correlation_id`. */
  publish(type, payload, more) {
    return this.api('artifacts', { type, payload, ...more });
  }

  /** Also waits for the cascade. */
  sync(type, payload, more) {
    return this.api('artifacts/sync', { type, payload, ...more });
  }

  async payloads(type) {
    return (await this.api(`artifacts?type=${type}&limit=500`)).items.map((it) => it.payload);
  }
}

/** A test that begins signed in as the operator. */
function inStudio(name, use, { environment, ...settings } = {}) {
  visit(name, async (tools) => {
    const studio = new Studio(await startModel(), environment);
    try {
      await studio.start();
      await tools.page.goto(studio.address);
      await tools.see('Live');
      await use({ ...tools, studio });
    } finally {
      await studio.kill();
      studio.model.server.close().closeAllConnections();
      fs.rmSync(studio.folder, { recursive: true });
    }
  }, settings);
}

/** A JPEG of noise on a colour, which is about as large as a photo. */
function photo(page, width, height, colour = 'orange') {
  return page.evaluate(([width, height, colour]) => {
    const canvas = Object.assign(document.createElement('canvas'), { width, height });
    const [context, noise] = [canvas.getContext('2d'), new ImageData(width, height)];
    for (let at = 0, state = 1; at < noise.data.length; at++) noise.data[at] = at % 4 === 3 ? 255 : (state = (state * 48271) % 2147483647) & 255;
    context.putImageData(noise, 0, 0);
    Object.assign(context, { fillStyle: colour, globalAlpha: 0.6 }).fillRect(0, 0, width, height);
    return canvas.toDataURL('image/jpeg', 0.95);
  }, [width, height, colour]);
}

module.exports = { inStudio, photo };
