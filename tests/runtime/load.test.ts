import { describe, expect, it, onTestFinished, vi } from "vitest";
import { createAgent } from "../../src/index.js";
import { ScriptedModel } from "../support/scripted-model.js";
import { read } from "../support/tools.js";

const question = (content = "What is wrong?") => ({ messages: [{ role: "user", content }] });

/** Neither its model nor its tool ever waits for anything. */
const busyAgent = (steps, onStep = () => {}) =>
  createAgent({
    model: new ScriptedModel((messages) => {
      onStep(messages[0].text);
      return messages.length > 2 * steps ? "done" : [["look", { n: messages.length }]];
    }),
    tools: [read("look", () => "nothing")],
    limits: { maxSteps: steps + 1 },
  });

describe("a busy process", () => {
  it("lets an abort reach a run that never waits", async () => {
    const controller = new AbortController();
    const agent = busyAgent(200, () => setImmediate(() => controller.abort()));
    const error = await agent.invoke(question(), { signal: controller.signal }).catch((thrown) => thrown);
    expect(error.run.stopReason).toBe("aborted");
    expect(error.run.steps).toBeLessThan(20);
  });

  it("starts a few steps at a time, in the order of asking, and ends every run", async () => {
    const asked = [];
    let askedBeforeOtherWork;
    const agent = busyAgent(2, (name) => {
      if (asked.push(name) === 1) setImmediate(() => (askedBeforeOtherWork = asked.length));
    });
    const names = Array.from({ length: 200 }, (_, index) => `run ${index}`);
    const results = await Promise.all(names.map((name) => agent.invoke(question(name))));

    expect(askedBeforeOtherWork).toBeLessThanOrEqual(32);
    expect(asked).toEqual([...names, ...names, ...names]);
    expect(results.map(({ run }) => run.stopReason)).toEqual(names.map(() => "answered"));
  });

  it("goes on under fake timers", async () => {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    expect((await busyAgent(40).invoke(question())).run).toMatchObject({ stopReason: "answered", steps: 41 });
  });
});
