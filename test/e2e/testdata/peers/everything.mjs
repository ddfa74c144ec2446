// server-everything, kept on loopback: it has no setting for that, and its tools include get-env.
// Usage: PORT=port node everything.mjs streamableHttp|sse
import { Server } from "node:net";

const listen = Server.prototype.listen;
Server.prototype.listen = function (port, callback) {
  return listen.call(this, port, "127.0.0.1", callback);
};
await import(`@modelcontextprotocol/server-everything/dist/transports/${process.argv[2]}.js`);
