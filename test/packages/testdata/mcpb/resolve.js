// Prints what a host starts for an unpacked bundle, as the bundle format's own library works it out.
// Usage: node resolve.js FOLDER PLATFORM SETTINGS_AS_JSON
import { readFileSync } from "node:fs";
import { getMcpConfigForManifest } from "@anthropic-ai/mcpb";

const [extensionPath, platform, settings] = process.argv.slice(2);
const manifest = JSON.parse(readFileSync(`${extensionPath}/manifest.json`, "utf8"));
Object.defineProperty(process, "platform", { value: platform });
const config = await getMcpConfigForManifest({ manifest, extensionPath, userConfig: JSON.parse(settings), systemDirs: {}, pathSeparator: "/" });
console.log(JSON.stringify(config));
