// The official TypeScript client as a host, worked by a test: each JSON-RPC request on stdin becomes
// a tool call, and what the client sees comes back on stdout.
// Usage: node host.mjs 1|2 COMMAND [ARGUMENT]...   (the SDK's major version; 2 probes for 2026-07-28)
import { once } from "node:events";
import { createInterface } from "node:readline";

const [major, command, ...args] = process.argv.slice(2);
const report = (message) => console.log(JSON.stringify({ jsonrpc: "2.0", ...message }));
const info = { name: "typescript-sdk", version: major };
const capabilities = { sampling: {}, elicitation: { form: {} }, roots: {} };

async function sample({ params }, signal) {
  if (JSON.stringify(params).includes("never answer")) {
    report({ method: "progress" });
    await once(signal, "abort");
    report({ method: "withdrawn" });
  }
  return { role: "assistant", model: "none", content: { type: "text", text: "a sample" } };
}
const elicit = () => ({ action: "accept", content: { name: "a name" } });
const listRoots = () => ({ roots: [{ uri: "file:///project" }] });

async function version1() {
  const { Client } = await import("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = await import("@modelcontextprotocol/sdk/client/stdio.js");
  const types = await import("@modelcontextprotocol/sdk/types.js");
  const client = new Client(info, { capabilities });
  client.setRequestHandler(types.CreateMessageRequestSchema, (request, { signal }) => sample(request, signal));
  client.setRequestHandler(types.ElicitRequestSchema, elicit);
  client.setRequestHandler(types.ListRootsRequestSchema, listRoots);
  return { client, StdioClientTransport, call: (params, options) => client.callTool(params, undefined, options) };
}

async function version2() {
  const { Client } = await import("@modelcontextprotocol/client");
  const { StdioClientTransport } = await import("@modelcontextprotocol/client/stdio");
  const client = new Client(info, { capabilities, versionNegotiation: { mode: "auto" } });
  client.setRequestHandler("sampling/createMessage", (request, { mcpReq }) => sample(request, mcpReq.signal));
  client.setRequestHandler("elicitation/create", elicit);
  client.setRequestHandler("roots/list", listRoots);
  return { client, StdioClientTransport, call: (params, options) => client.callTool(params, options) };
}

const { client, StdioClientTransport, call } = await (major === "1" ? version1() : version2());
client.onerror = (error) => console.error("client error:", error.message);
await client.connect(new StdioClientTransport({ command, args }));
await client.listTools();

for await (const line of createInterface({ input: process.stdin })) {
  const { id, params } = JSON.parse(line);
  call(params, { onprogress: (params) => report({ method: "progress", params }) }).then(
    (result) => report({ id, result }),
    ({ message }) => report({ id, error: { code: 1, message } }),
  );
}
await client.close();
