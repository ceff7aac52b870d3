// For Vite and webpack, which copy each file that is named in this way, and fill in its new address.

export const FILES = {
  "bot.json": new URL("./bot.json", import.meta.url),
  "models.bin": new URL("./models.bin", import.meta.url),
};
export const WASM = new URL("onnxruntime-web/ort-wasm-simd-threaded.wasm", import.meta.url);
