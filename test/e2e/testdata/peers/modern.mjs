// A server that speaks 2026-07-28 only, with the tools of server-everything that the tests use.
// Usage: PORT=port node modern.mjs
import { createServer } from "node:http";
import { setTimeout } from "node:timers/promises";
import { toNodeHandler } from "@modelcontextprotocol/node";
import { createMcpHandler, inputRequired, McpServer } from "@modelcontextprotocol/server";
import { z } from "zod";

const text = (text) => ({ content: [{ type: "text", text }] });
const readOnly = { readOnlyHint: true };
const progress = ({ mcpReq }, progress) =>
  mcpReq.notify({ method: "notifications/progress", params: { progressToken: mcpReq._meta.progressToken, progress } });

// asking makes a tool that puts one question to the host and returns the answer.
const asking = (question) => (_, { mcpReq }) =>
  mcpReq.inputResponses ? text(JSON.stringify(mcpReq.inputResponses)) : inputRequired({ inputRequests: { question } });

function tools() {
  const server = new McpServer({ name: "modern", version: "1" });
  const inputSchema = z.looseObject({});
  // The SDK refuses a call whose Mcp-Param-Message header is missing or differs.
  const mirrored = z.object({ message: z.string().meta({ "x-mcp-header": "Message" }) });
  server.registerTool("echo", { inputSchema: mirrored, annotations: readOnly }, ({ message }) => text(`Echo: ${message}`));
  server.registerTool("trigger-long-running-operation", { inputSchema, annotations: readOnly }, async ({ duration, steps }, context) => {
    for (let step = 1; step <= steps; step++) {
      await setTimeout((duration / steps) * 1000);
      await progress(context, step);
    }
    return text("Long running operation completed.");
  });
  server.registerTool("endless-write", { inputSchema }, async (_, context) => {
    await progress(context, Date.now()); // a second run would show as further progress
    await new Promise(() => {});
  });
  server.registerTool("trigger-sampling-request", { inputSchema }, asking(inputRequired.createMessage({
    messages: [{ role: "user", content: { type: "text", text: "say" } }], maxTokens: 1,
  })));
  server.registerTool("trigger-elicitation-request", { inputSchema }, asking(inputRequired.elicit({
    message: "Who?", requestedSchema: z.object({ name: z.string() }),
  })));
  server.registerTool("get-roots-list", { inputSchema }, asking(inputRequired.listRoots()));
  return server;
}

createServer(toNodeHandler(createMcpHandler(tools, { legacy: "reject" }))).listen(process.env.PORT, "127.0.0.1");
