import { expect, it } from "vitest";
import { windowOf } from "../../src/diagnosis/window.js";

const NOW = Date.UTC(2026, 2, 20, 12);
const MINUTE = 60_000;
const minutesAgo = (request) => {
  const { since, until } = windowOf(request, NOW);
  return [since, until].map((time) => (NOW - time) / MINUTE);
};
const alertAt = (minutes) => ({ startsAt: new Date(NOW - minutes * MINUTE).toISOString() });

it.each([
  [{ since: "15m" }, [15, 0]],
  [{ since: "now-2H", until: "1 hr ago" }, [120, 60]],
  [{ since: "1h30m", until: "10 minutes ago" }, [90, 10]],
  [{ since: "2026-03-20T19:00:00+08:00" }, [60, 0]],
  [{ since: "2026-03-20 11:30", until: "now" }, [30, 0]],
  [{ alerts: [alertAt(5), alertAt(10)] }, [70, 0]],
  [{ alerts: [alertAt(300)] }, [360, 240]],
  [{ alerts: [alertAt(300), alertAt(1)] }, [61, 0]],
  [{ alerts: [alertAt(300), alertAt(250)] }, [360, 190]],
  [{ since: "5m", alerts: [alertAt(300)] }, [5, 0]],
])("reads %j as so many minutes ago: %j", (request, expected) => {
  expect(minutesAgo(request)).toEqual(expected);
});

it("is absent when nothing says when", () => {
  expect(windowOf({ alerts: [{}] })).toBeUndefined();
});

it.each([
  [{ since: "1M" }, /Cannot read "1M"/],
  [{ since: "yesterday" }, /Cannot read "yesterday"/],
  [{ since: "01/02/2026 10:00" }, /Cannot read/],
  [{ since: "2026-03-20 11:30 CET" }, /Cannot read/],
  [{ since: "5m", until: "1h" }, /window is empty/],
])("refuses %j", (request, message) => {
  expect(() => windowOf(request, NOW)).toThrow(message);
});
