// For esbuild, which copies no file unless it is told to, but does put the bytes of these imports in its bundle.

import wasm from "onnxruntime-web/ort-wasm-simd-threaded.wasm" with { type: "bytes" };
import manifest from "./bot.json" with { type: "bytes" };
import models from "./models.bin" with { type: "bytes" };

export const FILES = { "bot.json": manifest, "models.bin": models };
export const WASM = wasm;
