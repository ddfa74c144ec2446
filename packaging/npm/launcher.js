#!/usr/bin/env node
// Starts the binary on the host's own pipes, where postinstall.js has not replaced this file.
"use strict";
const { spawn } = require("node:child_process");
const { accessSync, constants } = require("node:fs");
const { findBinary } = require("../binary.js");

const windows = process.platform === "win32";

function fail(error) {
  console.error(`mcp-tether: ${error.message}`);
  process.exit(1);
}

function runAsChild(binary, args) {
  // Listening comes first, so that no signal can end the launcher alone.
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  // On Windows the console tells the child too, and kill would leave it no time to finish.
  const forward = (signal) => windows || child.kill(signal);
  signals.forEach((signal) => process.on(signal, forward));
  const child = spawn(binary, args, { stdio: "inherit" });
  child.on("error", fail);
  child.on("exit", (code, signal) => {
    if (signal) {
      signals.forEach((signal) => process.off(signal, forward));
      process.kill(process.pid, signal);
    }
    process.exit(code ?? 1);
  });
}

try {
  const binary = findBinary();
  const args = process.argv.slice(2);
  if (process.execve && !windows) { // Node 22.15 and later
    accessSync(binary, constants.X_OK); // a failed execve aborts
    process.execve(binary, [binary, ...args], process.env);
  }
  runAsChild(binary, args);
} catch (error) {
  fail(error);
}
