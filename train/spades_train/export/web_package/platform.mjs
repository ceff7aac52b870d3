// Finds the package's files and the runtime where nothing is bundled: in Node, or in a page or a worker that loads
// these modules as they are. A bundler for browsers takes platform_bundled.mjs instead, as package.json tells it to.

import { fetchBytes, folderAt, folderInBrowser, onOneThread } from "./fetching.mjs";
import { isGiven, refuse } from "./reading.mjs";

const RUNTIME = "node_modules/onnxruntime-web/dist/ort.wasm.min.mjs";

// Electron may give its pages and their workers a `process`, but they cannot import from Node.
const inNode = Boolean(globalThis.process?.versions?.node) && !["renderer", "worker"].includes(process.type);

async function folderInNode(base) {
  const { pathToFileURL } = await import("node:url");
  const isPath = typeof base === "string" && !/^(file|https?):/i.test(base);
  return folderAt(isPath ? pathToFileURL(base) : base);
}

async function folderOf(base) {
  if (!isGiven(base)) return new URL(".", import.meta.url);
  return inNode ? folderInNode(base) : folderInBrowser(base);
}

export async function readFile(name, base) {
  const url = new URL(name, await folderOf(base));
  if (!inNode || url.protocol !== "file:") return fetchBytes(url);
  const files = await import("node:fs/promises");
  return files.readFile(url).catch((error) => refuse(`cannot load ${url}: ${error.code}`));
}

// The folder, and each one above it.
function foldersFrom(folder) {
  const parent = new URL("..", folder);
  return parent.pathname === folder.pathname ? [folder.href] : [folder.href, ...foldersFrom(parent)];
}

// npm may have put the runtime in any `node_modules` above the package, so this looks for it as Node does.
async function runtimeInBrowser(base) {
  const ownFolder = await folderOf();
  const folders = new Set([...foldersFrom(ownFolder), ...foldersFrom(await folderOf(base))]);
  for (const folder of folders) {
    const ort = await import(/* @vite-ignore */ /* webpackIgnore: true */ folder + RUNTIME).catch(() => null);
    if (ort) return ort;
  }
  return refuse(`cannot load ${RUNTIME} from ${ownFolder} or any folder above it: run npm install, and serve it`);
}

export const loadRuntime = async (base) =>
  onOneThread(await (inNode ? import("onnxruntime-web") : runtimeInBrowser(base)));
