import { afterEach, beforeEach, describe, expect, it, vi } from "vitest";
import { checkCondition, judge } from "../../../src/diagnosis/background/condition.js";
import { never, read } from "../../support/tools.js";
import { startHost } from "./support.js";

const metrics = (values, extra = {}, resultType = "vector") =>
  JSON.stringify({
    ...extra,
    data: { resultType, result: values.map((value, pod) => ({ metric: { pod: `p${pod}` }, value: [1, value] })) },
  });

describe("a condition", () => {
  const below = (value, after?) => ({ until: "below", value, after });
  const contains = (value) => ({ until: "contains", value });

  it.each([
    [below("0.01"), metrics(["0.002", "0"])],
    [below("0.01"), "9e-3\r\n"],
    [below("1%", "errors"), "errors: 7%\nerrors: 0.4 %"],
    [below("500ms", "p99"), '{"p50":1,"p99":"120ms"}'],
    [{ until: "above", value: "2" }, metrics(["3", "4"])],
    [contains("healthy"), "api \x1b[32mhealthy\x1b[0m"],
  ])("%j passes on %j", (condition, output) => expect(judge(condition, output).passes).toBe(true));

  it.each([
    [below("0.01"), metrics(["0.002", "0.3"]), "0.3 for {pod=p1}"],
    [{ until: "above", value: "2" }, metrics(["3", "1"]), "1 for"],
    [below("0.01"), "0.01", "0.01"],
    [below("0.01"), " \n", "empty"],
    [below("0.01"), "[]", "not one number"],
    [below("0.01"), metrics([]), "no series"],
    [below("0.01"), metrics(["0", "NaN"]), "no finite value"],
    [below("0.01"), metrics(["0"], { warnings: ["partial response"] }), "partial response"],
    [below("0.01"), metrics(["0"], {}, "matrix"), "instant query"],
    [below("1%"), metrics(["0.2"]), "unit"],
    [below("500ms", "p99"), "p99=1.2s", "unit"],
    [below("5", "queue"), "queue: 1,234", "no plain number"],
    [below("5", "queue"), "queue: 1\nqueue: unknown", "no plain number"],
    [below("5", "queue"), '[{"queue":1},{"queue":9}]', "queue 9"],
    [below("5", "queue"), "0 lines match", "no plain number"],
    [contains("healthy"), "api unhealthy", "not in the output"],
  ])("%j does not pass on %j", (condition, output, seen) => {
    expect(judge(condition, output)).toEqual({ passes: false, seen: expect.stringContaining(seen) });
  });

  it("is refused when it has no number, or an echo of the call would pass it", () => {
    expect(() => checkCondition(below("low"), {})).toThrow("must be a number");
    expect(() => checkCondition(contains("ready"), { text: "ready" })).toThrow("repeat the call's arguments");
  });
});

describe("a watch", () => {
  beforeEach(() => void vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "Date"] }));
  afterEach(() => void vi.useRealTimers());

  const watch = (more = {}) => [["start_watch", { tool: "rate", until: "below", value: 0.01, minutes: 5, ...more }]];
  const wait = (seconds) => vi.advanceTimersByTimeAsync(seconds * 1_000);
  const down = () => Promise.reject(new Error("connection refused"));

  /** Gives these outputs in turn, and the last for ever. */
  function gauge(...outputs) {
    const body = vi.fn(() => {
      const output = outputs.length > 1 ? outputs.shift() : outputs[0];
      return typeof output === "function" ? output() : output;
    });
    return { rate: read("rate", body), checks: body.mock.calls };
  }

  it("ends after two passes in a row, with no model call and no entry until then", async () => {
    const { rate, checks } = gauge("0.2", "0.001", down, "0.001", "", "0.002", "0.003");
    const host = await startHost([rate]);
    await host.turn(watch());
    expect((await host.results())[0]).toContain("not met: 0.2");
    const { entries } = await host.journal.thread("t");

    await wait(179);
    expect(host.endings).toEqual([]);
    await wait(600);
    expect(host.endings).toMatchObject([{ status: "passed", text: expect.stringContaining("passed. It saw: 0.003") }]);
    expect([checks.length, (await host.journal.thread("t")).entries]).toEqual([7, entries]);
    await host.wake();
    expect(await host.notices()).toHaveLength(1);
  });

  it.each([
    [down, "connection refused"],
    [never, "timed out"],
    ["", "empty"],
  ])("reaches its bound when no check can be read (%#)", async (output, seen) => {
    const host = await startHost([gauge("0.2", output).rate]);
    await host.turn(watch());
    await wait(400);
    expect(host.endings).toMatchObject([{ status: "expired", text: expect.stringContaining(seen) }]);
  });

  it("ends a job at its time limit", async () => {
    const host = await startHost([gauge(never).rate]);
    await host.turn([["start_job", { tool: "rate", minutes: 2 }]]);
    await wait(119);
    expect(host.endings).toEqual([]);
    await wait(2);
    expect(host.endings).toMatchObject([{ status: "failed", text: expect.stringContaining("timed out") }]);
  });

  it("checks no more once a person stops it", async () => {
    const { rate, checks } = gauge("0.2");
    const host = await startHost([rate]);
    await host.turn(watch());
    host.background.stop(await host.thread(), "w2");
    await wait(600);
    await host.turn();
    expect([checks.length, host.endings]).toEqual([1, []]);
    expect(await host.notices()).toEqual([expect.stringContaining("was stopped")]);
  });

  async function restarted(rate, options = {}) {
    const before = await startHost([rate]);
    await before.turn(watch());
    await before.close();
    return startHost([rate], { file: before.file, ...options });
  }

  it("is listed after a restart, and runs again only when someone resumes it", async () => {
    const { rate, checks } = gauge("0.2", "0.001");
    const host = await restarted(rate);
    expect(await host.statuses()).toEqual(["w2 paused"]);
    await host.turn();
    await wait(600);
    expect(checks).toHaveLength(1);

    host.background.resume(await host.thread(), "w2");
    await host.wake();
    await wait(31);
    await host.wake();
    expect(await host.notices()).toEqual(
      ["is paused", "runs again", "passed"].map((words) => expect.stringContaining(words)),
    );
    const thread = await host.thread();
    expect(() => host.background.resume(thread, "w2")).toThrow("Only a paused watch");
  });

  it("keeps its id when the model is asked to start it again", async () => {
    const host = await restarted(gauge("0.2").rate);
    await host.turn(watch());
    expect(await host.statuses()).toEqual(["w2 running"]);
  });

  it("stays paused when a rule added since then denies its call", async () => {
    const { rate, checks } = gauge("0.2");
    const host = await restarted(rate, { permissions: { deny: ["rate"] } });
    host.background.resume(await host.thread(), "w2");
    await host.wake();
    expect(await host.notices()).toEqual([expect.stringContaining("cannot be resumed: The deny rule")]);
    expect([checks.length, await host.statuses()]).toEqual([1, ["w2 paused"]]);
  });
});
