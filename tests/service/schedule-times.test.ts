import { join } from "node:path";
import { pino } from "pino";
import { expect, it, onTestFinished, vi } from "vitest";
import { Journal } from "../../src/journal/journal.js";
import { migrate } from "../../src/journal/sql/migrate.js";
import { Schedules } from "../../src/service/schedules/schedules.js";
import { MIGRATIONS } from "../../src/service/store/tables.js";
import { WorkStore } from "../../src/service/store/work-store.js";
import { schedulesSchema } from "../../src/settings/schedules.js";
import { open } from "../journal/support.js";
import { newFolder } from "./support.js";

/** One schedule on one journal. Each `replica` is a start of the service, whose clock reads the times that it is given. */
async function scheduled(cron, timezone = "UTC") {
  vi.useFakeTimers({ toFake: ["Date"] });
  onTestFinished(() => vi.useRealTimers());
  const database = Journal.databaseOf(await open(join(newFolder(), "oncall.db")));
  await migrate(database, "service", MIGRATIONS);
  const { db } = database;
  const logs = [];
  function replica() {
    const settings = schedulesSchema.parse({ check: { cron, timezone, question: "Is all well?" } });
    const logger = pino({}, { write: (line) => logs.push(JSON.parse(line).msg) });
    const schedules = new Schedules(settings, { store: new WorkStore(db, { maxQueued: 100, announce() {} }), logger });
    return async (...times) => {
      for (const time of times) {
        vi.setSystemTime(`${time}Z`);
        await schedules.fireDue();
        await db.updateTable("oncall_served").set({ open: 0 }).execute();
      }
    };
  }
  async function fired() {
    const requests = await db.selectFrom("oncall_requests").select("thread_id").orderBy("thread_id").execute();
    return requests.map(({ thread_id }) => thread_id.slice("check-".length, -"00Z".length));
  }
  return { replica, fired, logs };
}

it("fires at the time of its zone, and not before", async () => {
  const { replica, fired } = await scheduled("0 9 * * *", "Europe/Berlin");
  const at = replica();
  await at("2026-07-01T06:58", "2026-07-01T06:59:59.999");
  expect(await fired()).toEqual([]);
  await at("2026-07-01T07:00");
  expect(await fired()).toEqual(["20260701T0700"]);
});

it.each([
  ["0 9 * * sat-sun", ["07", "08"]],
  ["0 9 1-31 * mon", ["02", "03", "04", "05", "06", "07", "08"]],
  ["0 9 4 * fri", ["04", "06"]],
  ["0 9 * * tue#1", ["03"]],
])("fires %s on the days %j of a week", async (cron, days) => {
  const { replica, fired } = await scheduled(cron);
  await replica()(...[1, 2, 3, 4, 5, 6, 7, 8].map((day) => `2026-03-0${day}T12:00`));
  expect(await fired()).toEqual(days.map((day) => `202603${day}T0900`));
});

it("fires a daily time once in the night that has it twice", async () => {
  const { replica, fired } = await scheduled("30 2 * * *", "Europe/Berlin");
  await replica()("2026-10-25T00:00", "2026-10-25T00:30", "2026-10-25T01:30");
  await replica()("2026-10-25T01:45");
  expect(await fired()).toEqual(["20261025T0030"]);
});

it.each([
  ["a restart", true],
  ["no restart", false],
])("goes on after the clock was a year ahead, with %s", async (_, restarts) => {
  const { replica, fired, logs } = await scheduled("0 * * * *");
  await replica()("2026-05-01T09:30", "2026-05-01T10:00");
  const ahead = replica();
  await ahead("2027-05-01T10:10");
  await (restarts ? replica() : ahead)("2026-05-01T10:20", "2026-05-01T11:00");
  expect(await fired()).toEqual(["20260501T1000", "20260501T1100", "20270501T1000"]);
  expect(logs).toEqual([expect.stringContaining("a clock is or was wrong")]);
});

it("fires each time once for replicas whose clocks differ by minutes", async () => {
  const { replica, fired } = await scheduled("* * * * *");
  const [early, late] = [replica(), replica()];
  await early("2026-05-01T10:00:30");
  for (const minute of [1, 2, 3, 4, 5, 6]) {
    await early(`2026-05-01T10:0${minute}`);
    if (minute > 3) await late(`2026-05-01T10:0${minute - 3}`);
  }
  expect(await fired()).toEqual([1, 2, 3, 4, 5, 6].map((minute) => `20260501T100${minute}`));
});
