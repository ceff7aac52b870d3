// Requests to the server, which runs the game.

import { $ } from "./dom.js";

const LONGEST_WAIT = 2000;

const refusalIn = (response) => response.json().catch(() => ({ error: `The server failed (${response.status}).` }));

// The error has a `status` if the server answered, and none if it could not be reached.
export async function ask(path, body) {
  const sent = body instanceof Blob ? body : JSON.stringify(body);
  let response, answer;
  try {
    response = await fetch(`api/${path}`, body === undefined ? {} : { method: "POST", body: sent });
    answer = await (response.ok ? response.json() : refusalIn(response));
  } catch {
    throw new Error("The server cannot be reached. Is spades play still running?");
  }
  if (!response.ok) throw Object.assign(new Error(answer.error), { status: response.status });
  return answer;
}

// Asks until the server answers, or the answer is no longer wanted. A move that arrives twice is refused as stale.
export async function insist(path, body, wanted = () => true, note = "") {
  try {
    for (let wait = 250; ; wait = Math.min(2 * wait, LONGEST_WAIT)) {
      try {
        return await ask(path, body);
      } catch (error) {
        const wasAnswered = error.status !== undefined;
        if (wasAnswered || !wanted()) throw error;
      }
      $("offline").textContent = `The connection is down. ${note || "Is spades play still running?"}`;
      $("offline").hidden = false;
      await new Promise((wake) => setTimeout(wake, wait));
    }
  } finally {
    $("offline").hidden = true;
  }
}
