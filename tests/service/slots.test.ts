import { expect, it } from "vitest";
import { Slots } from "../../src/service/runs/slots.js";

it("offers a free slot to a thread that still waits, not to one that has had its turn", () => {
  const called = [];
  const slots = new Slots(1, (threadId) => called.push(threadId));
  const take = (threadId) => slots.take(threadId, { force: false });
  const first = take("a");
  for (const threadId of ["b", "c", "d"]) {
    expect(take(threadId)).toBeUndefined();
    slots.remember(threadId);
  }
  first.release();
  // The sweep brings c before b, which was called, arrives.
  take("c").release();
  expect(called).toEqual(["b", "d"]);
});
