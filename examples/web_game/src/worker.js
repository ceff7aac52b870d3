// Calls the bot's methods for the page. Each message brings a port for its answer.

import { loadBot } from "spades-bot";

const loading = loadBot();

onmessage = async ({ data: [method, ...values], ports: [port] }) => {
  try {
    const bot = await loading;
    port.postMessage({ answer: await bot[method](...values) });
  } catch (error) {
    port.postMessage({ refusal: error.message });
  }
};
