"use strict";

// findBinary returns the path of the binary in this platform's package.
exports.findBinary = function findBinary() {
  const platform = `${process.platform}-${process.arch}`;
  const name = `mcp-tether-${platform}`;
  if (!(name in require("./package.json").optionalDependencies)) {
    throw new Error(`there is no binary for ${platform}; build one from source`);
  }
  try {
    return require.resolve(`${name}/bin/mcp-tether${process.platform === "win32" ? ".exe" : ""}`);
  } catch {
    throw new Error(`the package ${name} is missing; install mcp-tether again, with its optional dependencies`);
  }
};
