// Puts the binary in the launcher's place, so that a start needs no Node. Where that cannot be
// done, the launcher stays and does the job.
"use strict";
const fs = require("node:fs");
const path = require("node:path");
const { findBinary } = require("./binary.js");

// On Windows, and everywhere with pnpm and Yarn, the command is a script that hands this file to Node.
if (process.platform !== "win32" && !/^(pnpm|yarn)\//.test(process.env.npm_config_user_agent ?? "")) {
  const launcher = path.join(__dirname, "bin", "mcp-tether");
  try {
    fs.copyFileSync(findBinary(), `${launcher}.new`, fs.constants.COPYFILE_FICLONE);
    fs.renameSync(`${launcher}.new`, launcher);
  } catch (error) {
    console.warn(`mcp-tether: ${error.message}`);
  }
}
