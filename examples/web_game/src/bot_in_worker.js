// A bot that runs in a worker, so that loading it never holds up the page. Each of its methods returns a promise.

export function botInWorker() {
  const worker = new Worker(new URL("./worker.js", import.meta.url), { type: "module" });

  function call(...methodAndValues) {
    const { port1, port2 } = new MessageChannel();
    worker.postMessage(methodAndValues, [port2]);
    return new Promise((resolve, reject) => {
      worker.onerror = () => reject(new Error("the worker could not start"));
      port1.onmessage = ({ data }) => ("refusal" in data ? reject(new Error(data.refusal)) : resolve(data.answer));
    });
  }

  return {
    rules: (rules) => call("rules", rules),
    legal: (request) => call("legal", request),
    move: (request, style) => call("move", request, style),
    advise: (request) => call("advise", request),
    dispose: () => worker.terminate(),
  };
}
