import { scheduler } from "node:timers/promises";

/** A few milliseconds of work. */
const STEPS_PER_TICK = 16;

const waiting: (() => void)[] = [];
let started = 0;

/**
 * Lets the process start only so many steps in one pass of the event loop, in the order of asking. Under load the steps
 * that are under way then end before more begin, so their memory is freed young, and timers and requests are still served.
 * It returns a promise only if the caller has to wait.
 */
export function pace(): Promise<void> | undefined {
  if (started === STEPS_PER_TICK) return new Promise((admit) => waiting.push(admit));
  if (started === 0) void admitWaiting();
  started += 1;
  return undefined;
}

async function admitWaiting(): Promise<void> {
  do {
    // Not `setImmediate`, which the fake timers of a user's test would hold back.
    await scheduler.yield();
    const admitted = waiting.splice(0, STEPS_PER_TICK);
    started = admitted.length;
    for (const admit of admitted) admit();
  } while (started > 0);
}
