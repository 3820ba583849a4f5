import { AsyncLocalStorage } from "node:async_hooks";

const storage = new AsyncLocalStorage<readonly unknown[]>();
let slots = 0;

// Each copy of the package has its own storage, so an agent of one does not see that it runs inside an agent of the other.
const FIRST_COPY = Symbol.for("oncall-harness.firstCopy");
const registry = globalThis as { [FIRST_COPY]?: string };
registry[FIRST_COPY] ??= import.meta.url;
if (registry[FIRST_COPY] !== import.meta.url) {
  process.emitWarning(
    `oncall-harness is loaded twice, from ${registry[FIRST_COPY]} and ${import.meta.url}. Rules and limits do not pass between their agents. Use one version, and either import or require.`,
  );
}

/** An AsyncLocalStorage that shares one with all the others: before Node 24, each one slows every promise down. */
export class Ambient<Value> {
  readonly #slot = slots++;

  getStore(): Value | undefined {
    return storage.getStore()?.[this.#slot] as Value | undefined;
  }

  run<Result>(value: Value, work: () => Result): Result {
    const values = storage.getStore()?.slice() ?? [];
    values[this.#slot] = value;
    return storage.run(values, work);
  }
}
