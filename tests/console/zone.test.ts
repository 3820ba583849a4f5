import { afterEach, expect, it } from "vitest";
import { spellTime } from "../../console/state/format.js";
import { showZone } from "../../console/state/zone.js";

afterEach(() => showZone("UTC"));

it.each([
  ["UTC", "2026-03-08T06:59:59Z", "2026-03-08 06:59:59 UTC"],
  ["Asia/Shanghai", "2026-03-08T16:30:00Z", "2026-03-09 00:30:00 UTC+8"],
  ["America/New_York", "2026-03-08T06:59:59Z", "2026-03-08 01:59:59 UTC-5"],
  ["America/New_York", "2026-03-08T07:00:00Z", "2026-03-08 03:00:00 UTC-4"],
  ["America/St_Johns", "2026-01-01T00:00:00Z", "2025-12-31 20:30:00 UTC-3:30"],
  ["Europe/London", "2026-01-01T00:00:00Z", "2026-01-01 00:00:00 UTC"],
])("spells a time in %s with the offset of that moment: %s", (zone, time, spelt) => {
  showZone(zone);
  expect(spellTime(Date.parse(time))).toBe(spelt);
});
