import { onTestFinished } from "vitest";

/** Until the test ends, a timer of exactly `waitMs` fires after a tenth of that. For a pause that is not the test's subject. */
export function shortenWait(waitMs: number) {
  const real = globalThis.setTimeout;
  globalThis.setTimeout = new Proxy(real, {
    apply: (_, __, [work, ms, ...args]) => real(work, ms === waitMs ? ms / 10 : ms, ...args),
  });
  onTestFinished(() => {
    globalThis.setTimeout = real;
  });
}
