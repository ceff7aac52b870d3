// Reading files by their addresses, and setting up the runtime, for both platform.mjs and platform_bundled.mjs.

import { refuse, shown } from "./reading.mjs";

// A relative `base` counts from the address `here`. It is a folder, with or without its last slash.
export function folderAt(base, here) {
  if (typeof base !== "string" && !(base instanceof URL)) refuse(`base must be an address, not ${shown(base)}`);
  const folder = new URL(base, here);
  if (!folder.pathname.endsWith("/")) folder.pathname += "/";
  return folder;
}

// In a page or a worker, `base` means what it would mean to `fetch`.
export const folderInBrowser = (base) => folderAt(base, globalThis.document?.baseURI ?? globalThis.location.href);

export async function fetchBytes(url) {
  const response = await fetch(url).catch((error) => refuse(`cannot load ${url}: ${error.message}`));
  if (!response.ok) refuse(`cannot load ${url}: ${response.status}`);
  return new Uint8Array(await response.arrayBuffer());
}

export function onOneThread(ort) {
  ort.env.wasm.numThreads = 1; // One position is too little to share.
  return ort;
}
