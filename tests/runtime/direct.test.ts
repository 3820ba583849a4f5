import { expect, it } from "vitest";
import { readTools } from "../../src/runtime/calls/direct.js";
import { runOf } from "../../src/runtime/middleware.js";
import { calling, never, read, resultsOf, runOn } from "../support/tools.js";

it("leaves a tool's breaker shut when reads before the model run out of their own short time", async () => {
  const file = read("file", ({ path }) => (path === "small" ? "pool exhausted" : never()));
  const calls = ["a", "b", "c", "d"].map((path) => ({ name: "file", args: { path } }));
  let outcomes: string[] = [];
  async function beforeAgent(_state, runtime) {
    const results = await readTools(runOf(runtime), { name: "look", calls, timeoutMs: 150 });
    outcomes = results.map(({ outcome }) => outcome);
  }
  const { result, eventsOf } = await runOn([calling(["file", { path: "small" }]), "done"], {
    tools: [file],
    middleware: [{ name: "look", beforeAgent }],
  });
  expect(outcomes).toEqual(["failed", "failed", "failed", "failed"]);
  expect(resultsOf(result)).toEqual(["pool exhausted"]);
  expect(eventsOf("breaker_open")).toEqual([]);
});
