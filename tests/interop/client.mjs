// The TypeScript SDK's clients list, call and approve, over both transports.
// Usage: node client.mjs URL COMMAND [ARGUMENT...]
import assert from "node:assert/strict";
import * as v2 from "@modelcontextprotocol/client";
import { StdioClientTransport as StdioV2 } from "@modelcontextprotocol/client/stdio";
import { Client as ClientV1 } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport as StdioV1 } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport as HttpV1 } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { ElicitRequestSchema } from "@modelcontextprotocol/sdk/types.js";

const [url, command, ...args] = process.argv.slice(2);
const second = [v2.Client, StdioV2, v2.StreamableHTTPClientTransport, "elicitation/create"];
const clients = {
  "SDK 1, handshake": [ClientV1, StdioV1, HttpV1, ElicitRequestSchema],
  "SDK 2, handshake": [...second, { mode: "legacy" }],
  "SDK 2, 2026-07-28": [...second, { mode: { pin: "2026-07-28" } }],
};

for (const [label, [Client, Stdio, Http, question, versionNegotiation]] of Object.entries(clients)) {
  const transports = {
    stdio: new Stdio({ command, args, env: process.env, stderr: "ignore" }),
    HTTP: new Http(new URL(url)),
  };
  for (const [over, transport] of Object.entries(transports)) {
    const options = { capabilities: { elicitation: {} }, versionNegotiation };
    const client = new Client({ name: "interop", version: "1" }, options);
    const actions = ["accept", "decline"];
    client.setRequestHandler(question, () => ({ action: actions.shift(), content: { approve: true } }));
    await client.connect(transport);
    const call = async (name, values) => {
      const { isError, content } = await client.callTool({ name, arguments: values });
      return `${isError ? "failed" : "ok"}: ${content[0].text}`;
    };

    const [first] = (await client.listTools()).tools;
    assert.deepEqual([first.name, first.annotations.readOnlyHint], ["calculate", true]);
    assert.match(await call("calculate", { expression: "6 * 7" }), /^ok: .*42/s);
    assert.match(await call("calculate", {}), /^failed: Error \(invalid_arguments\)/);
    assert.match(await call("guarded", { expression: "6 * 7" }), /^ok: .*42/s);
    assert.match(await call("guarded", { expression: "6 * 7" }), /^failed: Error \(denied\)/);
    assert.deepEqual(actions, []);
    await client.close();
    console.log(`ok  ${label}, over ${over}`);
  }
}
