import type { Tasks } from "./worker.js";
import served from "./worker.js?worker&url";

interface TrustedTypes {
  createPolicy(name: string, rules: { createScriptURL(): string }): { createScriptURL(input: string): string };
}

let address: string | undefined;

/** An export holds the worker's code. */
function workerAddress(): string {
  const code = address ? undefined : document.getElementById("worker")?.textContent;
  address ??= code ? URL.createObjectURL(new Blob([JSON.parse(code)], { type: "text/javascript" })) : served;
  return address;
}

/** The page's only trusted type, and it can name this one script alone. */
const policy = (globalThis as { trustedTypes?: TrustedTypes }).trustedTypes?.createPolicy("worker", {
  createScriptURL: workerAddress,
});

/** Runs a task off the page's thread. Each has a worker of its own, so that a search never waits for a chart. */
export function offload<Name extends keyof Tasks>(
  signal: AbortSignal,
  name: Name,
  ...args: Parameters<Tasks[Name]>
): Promise<Awaited<ReturnType<Tasks[Name]>>> {
  signal.throwIfAborted();
  const worker = new Worker(policy?.createScriptURL("") ?? workerAddress());
  const listening = new AbortController();
  return new Promise<Awaited<ReturnType<Tasks[Name]>>>((resolve, reject) => {
    signal.addEventListener("abort", () => reject(signal.reason), listening);
    worker.onmessage = ({ data }) => resolve(data);
    worker.onerror = ({ message }) => reject(new Error(message || "The page's worker did not start. Reload the page."));
    worker.postMessage({ name, args });
  }).finally(() => {
    listening.abort();
    worker.terminate();
  });
}
