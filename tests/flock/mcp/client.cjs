// Uses the program beside this file through an official TypeScript client.
// Arguments: PACKAGE, REVISION, and a URL or a program.
const assert = require("node:assert/strict");

const [library, revision, target] = process.argv.slice(2);
const isFirstMajor = library === "sdk";
const load = (path) => require(`@modelcontextprotocol/${path}`);
const { Client } = load(isFirstMajor ? "sdk/client/index.js" : "client");
const { StreamableHTTPClientTransport } = load(isFirstMajor ? "sdk/client/streamableHttp.js" : "client");
const { StdioClientTransport } = load(isFirstMajor ? "sdk/client/stdio.js" : "client/stdio");

function errorOf(result) {
  assert.equal(result.isError, true);
  return result.content[0].text;
}

async function main() {
  const versionNegotiation = { mode: revision === "2025-11-25" ? "legacy" : "auto" };
  const capabilities = { elicitation: { form: {} } };
  const client = new Client({ name: "test", version: "1" }, { capabilities, versionNegotiation });
  const forms = [];
  const responses = [];
  const elicitation = isFirstMajor ? load("sdk/types.js").ElicitRequestSchema : "elicitation/create";
  client.setRequestHandler(elicitation, (request) => {
    forms.push(request.params);
    return responses.shift();
  });
  const transport = target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target))
    : new StdioClientTransport({ command: target, args: ["mcp"] });
  await client.connect(transport);
  if (!isFirstMajor) assert.equal(client.getNegotiatedProtocolVersion(), revision);
  const call = (name, input, options) =>
    isFirstMajor
      ? client.callTool({ name, arguments: input }, undefined, options)
      : client.callTool({ name, arguments: input }, options);

  const { tools } = await client.listTools();
  assert.deepEqual(tools.map((tool) => tool.name), ["order", "census", "draft"]);
  assert.equal(tools[0].description, "Takes an order, and gives its invoice.");

  // The client checks structured content against the output schema.
  const invoice = { total: 12, parts: [{ total: 3 }] };
  const ordered = await call("order", { item: "tea", quantity: 4 });
  assert.deepEqual(ordered.structuredContent, { Invoice: [invoice], Stopped: [], Note: [] });

  assert.match(errorOf(await call("order", { item: "tea", quantity: 0 })), /quantity/);
  const failure = errorOf(await call("order", { item: "broken", quantity: 1 }));
  assert.match(failure, /billing failed/);
  assert.doesNotMatch(failure, /hunter2/);

  for (const pages of ["one and two", "[1, 2]"]) {
    responses.push({ action: "accept", content: { stars: 4, tone: "Warm", pages } });
  }
  assert.deepEqual((await call("draft", { value: "Dear all" })).structuredContent.Note, ["4 Some(Warm) [1, 2]"]);
  assert.match(forms[0].message, /Dear all/);
  assert.match(forms[1].message, /`pages` must be JSON/);

  responses.push({ action: "decline" });
  assert.match(errorOf(await call("draft", { value: "Dear all" })), /waits for a person/);

  const aborter = new AbortController();
  const options = { signal: aborter.signal, onprogress: ({ message }) => aborter.abort(message) };
  await assert.rejects(call("order", { item: "endless", quantity: 1 }, options));
  assert.equal(aborter.signal.reason, "billing is running");
  for (let tries = 0; (await call("census", {})).structuredContent.Stopped[0] !== 1; tries++) {
    assert.ok(tries < 200, "the run was not stopped");
    await new Promise((resolve) => setTimeout(resolve, 50));
  }
  await client.close();
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
