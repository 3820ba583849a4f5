import { afterEach, describe, expect, it, vi } from "vitest";
import { parseTime } from "../../src/evidence/time.js";

const TIME = Date.UTC(2024, 2, 5, 14, 7, 9);

afterEach(() => vi.unstubAllEnvs());

describe("parseTime", () => {
  it.each([
    "2024-03-05T14:07:09Z",
    "2024-03-05 14:07:09",
    "2024-03-05T22:07:09.000000001+08:00",
    "2024-03-05 09:07:09-05",
    "2024-03-05 22:07:09 +0800 CST",
    "2024-03-05 06:07:09 PST",
    "2024/3/5 14:07:09",
    "2024年3月5日 14:07:09",
    "05.03.2024 14:07:09",
    "3/5/2024 2:07:09 PM",
    "Mar 5, 2024 2:07:09 PM",
    "Tue, 05 Mar 2024 14:07:09 GMT",
    "Tue Mar  5 14:07:09 2024",
    "Tue Mar 5 14:07:09 UTC 2024",
    '10.0.0.1 - - [05/Mar/2024:15:07:09 +0100] "GET /"',
    "1:M 05 Mar 2024 14:07:09.000 * Ready",
    "05-Mar-2024 14:07:09.000 INFO",
    "24/03/05 14:07:09 INFO",
    "20240305T140709Z",
    "20240305-14:07:09:000|step",
    "2024-03-05-14.07.09.000000",
    "1709647629",
    "1709647629000",
    "1709647629000000000",
  ])("reads %s, whatever the machine's zone", (text) => {
    vi.stubEnv("TZ", "Asia/Kolkata");
    expect(parseTime(text)).toBe(TIME);
  });

  it("reads a date alone, a time without seconds and fractions", () => {
    expect(parseTime("2024-03-05")).toBe(Date.UTC(2024, 2, 5));
    expect(parseTime("25/03/2024 14:07")).toBe(Date.UTC(2024, 2, 25, 14, 7));
    expect(parseTime("2024-03-05 14:07:09,25")).toBe(TIME + 250);
  });

  it("gives a time with no year the year nearest to the reference, and none without", () => {
    expect(parseTime("Dec 31 23:59:00 host", Date.UTC(2025, 0, 1))).toBe(Date.UTC(2024, 11, 31, 23, 59));
    expect(parseTime("E0305 14:07:09.000000 1 main.go:5] no", TIME)).toBe(TIME);
    expect(parseTime("Mar  5 14:07:09 host")).toBeUndefined();
  });

  it.each(["", "hello", "42", "1.2.3", "12:30", "2024-02-30 10:00:00", "2024-03-05 25:00:00", "10.0.0.1:8080"])(
    "finds no time in %j",
    (text) => expect(parseTime(text)).toBeUndefined(),
  );
});
