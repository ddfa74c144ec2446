// The TypeScript SDK's tasks, in either design, behind a tool "export" that works until told.
// Usage: PORT=port node tasks.mjs session-bound|shared|extension
// The test steers it at the paths in controls, each of which answers with the counts.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { z } from "zod";

const design = process.argv[2];
const counts = { runs: 0, polls: 0, cancels: 0 };
const exported = () => ({ content: [{ type: "text", text: `export number ${counts.runs}` }] });
let finish;

// The tasks of 2025-11-25. The SDK's store shows a task only to the session that created it.
async function utility() {
  const { InMemoryTaskStore } = await import("@modelcontextprotocol/sdk/experimental/tasks");
  const { McpServer } = await import("@modelcontextprotocol/sdk/server/mcp.js");
  const { StreamableHTTPServerTransport } = await import("@modelcontextprotocol/sdk/server/streamableHttp.js");
  class SharedStore extends InMemoryTaskStore {
    createTask(params, id, request) {
      return super.createTask(params, id, request);
    }
  }
  const taskStore = design === "shared" ? new SharedStore() : new InMemoryTaskStore();
  const capabilities = { tasks: { cancel: {}, requests: { tools: { call: {} } } } };
  const sessions = new Map();

  async function newSession() {
    const server = new McpServer({ name: "tasks", version: "1" }, { capabilities, taskStore });
    server.experimental.tasks.registerToolTask("export", { inputSchema: { what: z.string() }, execution: { taskSupport: "required" } }, {
      async createTask(_, extra) {
        const task = await extra.taskStore.createTask({ ttl: 600_000, pollInterval: 100 });
        counts.runs++;
        finish = () => extra.taskStore.storeTaskResult(task.taskId, "completed", exported());
        return { task };
      },
      getTask: (_, extra) => extra.taskStore.getTask(extra.taskId),
      getTaskResult: (_, extra) => extra.taskStore.getTaskResult(extra.taskId),
    });
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID, onsessioninitialized: (id) => sessions.set(id, transport) });
    await server.connect(transport);
    return transport;
  }
  return {
    forget: () => taskStore.cleanup(),
    handle: async (request, response, body) =>
      (sessions.get(request.headers["mcp-session-id"]) ?? (await newSession())).handleRequest(request, response, body),
  };
}

// SEP-2663, on 2026-07-28.
async function extension() {
  const { toNodeHandler } = await import("@modelcontextprotocol/node");
  const { createMcpHandler, McpServer } = await import("@modelcontextprotocol/server");
  const { InMemoryTaskStore, TasksExtension } = await import("@modelcontextprotocol/server/ext/tasks");
  const store = new InMemoryTaskStore();
  const tasks = new TasksExtension(store, { defaultPollIntervalMs: 100 });

  function newServer() {
    const server = new McpServer({ name: "tasks", version: "1" }, { extensions: [tasks] });
    server.registerTool("export", { inputSchema: z.object({ what: z.string() }) }, async (_, context) => {
      const task = await tasks.create(context);
      counts.runs++;
      finish = () => store.handle(task.taskId).complete(exported());
      return task;
    });
    return server;
  }
  return { forget: () => store.close(), handle: toNodeHandler(createMcpHandler(newServer, { legacy: "reject" })) };
}

const { handle, forget } = await (design === "extension" ? extension() : utility());
const sockets = new Set();
const controls = { "/counts"() {}, "/drop": () => sockets.forEach((socket) => socket.destroy()), "/finish": () => finish(), "/forget": forget };
createServer(async (request, response) => {
  if (request.url in controls) {
    await controls[request.url]();
    return response.end(JSON.stringify(counts));
  }
  sockets.add(request.socket);
  const body = request.method === "POST" ? await json(request).catch(() => ({})) : undefined;
  counts.polls += ["tasks/get", "tasks/result"].includes(body?.method);
  counts.cancels += body?.method === "tasks/cancel";
  await handle(request, response, body);
}).listen(process.env.PORT, "127.0.0.1");
