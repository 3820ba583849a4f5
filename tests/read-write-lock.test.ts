import { setImmediate as tick } from "node:timers/promises";
import { expect, it } from "vitest";
import { ReadWriteLock } from "../src/util/read-write-lock.js";

it("lets readers overlap, a writer run alone, and nobody pass one who waits", async () => {
  const lock = new ReadWriteLock();
  const seen = [];
  const pass = (name) =>
    lock.pass(name.startsWith("w"), async () => {
      seen.push(`+${name}`);
      await tick();
      seen.push(`-${name}`);
      if (name === "w1") throw new Error("failed");
    });

  await Promise.allSettled(["r1", "r2", "w1", "w2", "r3", "r4"].map(pass));
  expect(seen.join(" ")).toBe("+r1 +r2 -r1 -r2 +w1 -w1 +w2 -w2 +r3 +r4 -r3 -r4");
  expect(lock.acquire(true)).toBeUndefined();
});
