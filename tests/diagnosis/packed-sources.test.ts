import { gzipSync } from "node:zlib";
import { expect, it } from "vitest";
import { filesServer } from "../../src/sources/files/server.js";
import { unpackedSizes } from "../../src/sources/files/sizes.js";
import { scratchFolder } from "../support/cli.js";
import { diagnoserOn, FAILURE, INCIDENT, spotsOf } from "./support.js";

const mebibyte = gzipSync(`${"INFO idle".padEnd(1023)}\n`.repeat(1024));

it("counts a .gz file by its text against the first look's limit, whatever size it states", async () => {
  // Each is under the limit of one read, and its last part states a size of 1 MiB.
  const packed = Buffer.concat([gzipSync("FATAL early\n"), ...Array(31).fill(mebibyte)]);
  const folder = scratchFolder({ ...INCIDENT, "big.log": "INFO fine\n".repeat(110_000), "old.log.gz": packed });
  const report = await (await diagnoserOn({}, { sources: [folder] })).diagnose();
  expect(spotsOf(report)).toMatch(/^old.log.gz: It is past the 32 MiB that are read in all/);
  expect(report.blindSpots).toHaveLength(1);
  expect(JSON.stringify(report.suspects)).toContain(FAILURE);
});

it("stops measuring once many files have proved too large", async () => {
  const large = Array.from({ length: 9 }, (_, at) => [`b${at}.gz`, mebibyte]);
  const folder = scratchFolder({
    "a.gz": gzipSync("four"),
    ...Object.fromEntries(large),
    "c.gz": gzipSync("x"),
    d: "xy",
  });
  const { files } = await filesServer({ paths: [folder] }).inventory();
  const sizes = await unpackedSizes(files, 100_000);
  expect(files.map(({ name }, at) => ({ name, bytes: sizes[at] })).filter(({ bytes }) => bytes <= 100_000)).toEqual([
    { name: "a.gz", bytes: 4 },
    { name: "d", bytes: 2 },
  ]);
});

it("finds the incident at the end of a log that is too large to read, and says that there may be more", async () => {
  const parts = [gzipSync("ERROR no such coupon\n".repeat(300)), ...Array(33).fill(mebibyte)];
  const packed = Buffer.concat([...parts, gzipSync("ERROR No space left on device\n".repeat(300))]);
  const report = await (await diagnoserOn({}, { sources: [scratchFolder({ "api.log.gz": packed })] })).diagnose();
  expect(report.suspects[0].why).toContain('api logged "No space left on device" at least 300 times');
});
