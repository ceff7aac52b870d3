// Requests to the server, which runs the game.

export async function ask(path, body) {
  const sent = body instanceof Blob ? body : JSON.stringify(body);
  let response;
  try {
    response = await fetch(`api/${path}`, body === undefined ? {} : { method: "POST", body: sent });
  } catch {
    throw new Error("The server cannot be reached. Is spades play still running?");
  }
  const answer = await response.json().catch(() => ({ error: `the server answered ${response.status}` }));
  if (!response.ok) throw new Error(answer.error);
  return answer;
}
