// The entry point under a development server. Vite would pre-bundle an installed copy of the package, and so lose the
// addresses of its files. It does that only if the entry point ends in .js or .mjs, hence this name. There is no JSX.

export { loadBot } from "./bot.mjs";
