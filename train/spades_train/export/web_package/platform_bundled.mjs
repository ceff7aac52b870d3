// What platform.mjs is, under a bundler for browsers. Every import is static, since a bundled worker is often one file.
// package.json says which module `#files` is for each bundler.

import * as ort from "onnxruntime-web/wasm";
import { FILES, WASM } from "#files";
import { fetchBytes, folderInBrowser, onOneThread } from "./fetching.mjs";
import { isGiven } from "./reading.mjs";

const bytesOf = (file) => (file instanceof Uint8Array ? file : fetchBytes(file));

export async function readFile(name, base) {
  return bytesOf(isGiven(base) ? new URL(name, folderInBrowser(base)) : FILES[name]);
}

// The runtime would look for its WebAssembly beside its script, which the bundler has moved.
export async function loadRuntime() {
  ort.env.wasm.wasmBinary ??= await bytesOf(WASM);
  return onOneThread(ort);
}
