#!/usr/bin/env node
// Starts the binary on the host's own pipes, where postinstall.js has not replaced this file.
"use strict";
const { spawnSync } = require("node:child_process");
const { findBinary } = require("../binary.js");

try {
  const binary = findBinary();
  const args = process.argv.slice(2);
  if (process.platform === "win32") { // which has no execve
    // The console tells the binary too, and Node's end would kill it before it has finished.
    for (const signal of ["SIGINT", "SIGBREAK", "SIGHUP"]) process.on(signal, () => {});
    const { error, status } = spawnSync(binary, args, { stdio: "inherit" });
    if (error) throw error;
    process.exit(status ?? 1);
  }
  process.execve(binary, [binary, ...args], process.env);
} catch (error) {
  console.error(`mcp-tether: ${error.message}`);
  process.exit(1);
}
