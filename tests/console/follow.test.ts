import fc from "fast-check";
import { afterEach, beforeEach, expect, it, vi } from "vitest";
import { Refusal } from "../../console/client/api.js";
import { follow, NOTHING_YET } from "../../console/client/follow.js";
import { branchesOf, reportedEntry, turnsOf } from "../../console/state/branches.js";
import { asked, call, ended, journalOf, REPLY, running } from "./entries.js";

const ENTRIES = journalOf(...Array.from({ length: 12 }, (_, at) => [at, { type: "note", text: `№ ${at} 🔥` }]));

const eventsOf = (entries) =>
  Buffer.from(entries.map((entry) => `event: entry\nid: ${entry.seq}\ndata: ${JSON.stringify(entry)}\n\n`).join(""));

beforeEach(() => vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout"] }));
afterEach(() => vi.useRealTimers());

/** Follows until it has all entries or gives up. `answer` gets the number of the attempt and its Last-Event-ID. */
async function followAll(answer) {
  const controller = new AbortController();
  const states = [];
  let attempts = 0;
  const send = async (_, { headers, signal }) =>
    new Response(answer(attempts++, Number(headers["Last-Event-ID"]), signal));
  let isOver = false;
  follow({ send }, "t", NOTHING_YET, controller.signal, (state) => {
    states.push(state);
    if (state.entries.length >= ENTRIES.length) controller.abort();
  }).finally(() => {
    isOver = true;
  });
  while (!isOver) await vi.advanceTimersByTimeAsync(5_000);
  return { states, last: states.at(-1), attempts };
}

it("ends with each entry once, wherever connections break and whatever they repeat or skip", () => {
  const fault = fc.record({ bytes: fc.nat(900), shift: fc.integer({ min: -3, max: 2 }) });
  const property = fc.asyncProperty(fc.array(fault, { maxLength: 6 }), async (faults) => {
    const { states, last } = await followAll((attempt, after) => {
      const { bytes = Infinity, shift = 0 } = faults[attempt] ?? {};
      return eventsOf(ENTRIES.slice(Math.max(0, after + shift))).subarray(0, bytes);
    });
    for (const { entries } of states) expect(entries).toEqual(ENTRIES.slice(0, entries.length));
    expect(last.entries).toEqual(ENTRIES);
  });
  return fc.assert(property, { seed: 8, numRuns: 40 });
});

it("gives up a connection that has gone silent, and says that it is lost", async () => {
  const silent = (signal) =>
    new ReadableStream({ start: (stream) => signal.addEventListener("abort", () => stream.error(signal.reason)) });
  const { states, last } = await followAll((attempt, _, signal) =>
    attempt === 0 ? silent(signal) : eventsOf(ENTRIES),
  );
  expect(states.some(({ isLost }) => isLost)).toBe(true);
  expect(last).toMatchObject({ entries: ENTRIES, isLost: false, connections: 2 });
});

it("tries again when the service is busy, but not for a thread that does not exist", async () => {
  const { last, attempts } = await followAll((attempt) => {
    throw attempt === 0 ? new Refusal(503, "Busy.") : new Refusal(404, "There is no such thread.");
  });
  expect([attempts, last.refusal]).toEqual([2, "There is no such thread."]);
});

it("finds the branches, and the turns on the way to each leaf", () => {
  const entries = journalOf(
    [0, { type: "note" }],
    [0, asked()],
    [0, ended()],
    [0, asked("And now?")],
    [0, { type: "forked", parentId: "n2" }],
    [0, REPLY],
  );
  const turns = branchesOf(entries).map(({ leafId }) =>
    turnsOf(entries, leafId).map((turn) => turn.map(({ seq }) => seq)),
  );
  expect(turns).toEqual([[[1, 2, 3], [4]], [[1, 2, 5, 6]]]);
});

it("asks for a running turn's report only once there is a first look, and not again at each read", () => {
  const turn = journalOf([0, asked()], [0, { type: "update", values: { firstLook: {} } }], [0, running(call("logs"))]);
  expect([1, 2, 3].map((length) => reportedEntry(turn.slice(0, length), true)?.seq)).toEqual([undefined, 2, 2]);
  expect(reportedEntry(turn, false).seq).toBe(3);
});
