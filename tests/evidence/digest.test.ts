import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { UserFixableError } from "../../src/errors.js";
import { createDigester, digest } from "../../src/evidence/digest.js";

const range = (length, make) => Array.from({ length }, (_, n) => make(n));
const at = (second) => new Date(Date.UTC(2024, 2, 5, 10, 0, second)).toISOString();

const LOG = range(3000, (n) => `${at(n)} INFO GET /orders/${n} took ${10 + (n % 50)}ms`)
  .with(1200, `${at(1200)} INFO switched to replica 🔥 in another region`)
  .with(1700, `${at(1700)} ERROR ledger write refused`)
  .join("\n");

const pod = (n) => `Name:         web-${n}
Namespace:    shop
Status:       Running
Containers:
  app:
    Image:          shop/web:${n === 31 ? "2.0-rc" : "1.9"}
    Restart Count:  0
Events:${n === 17 ? "\n  Warning  Unhealthy  5s  kubelet  Liveness probe failed: connection refused" : "  <none>"}
`;
const PODS = range(60, pod).join("\n");
const MARKDOWN = `# Guide\n${range(600, (n) => (n === 300 ? "## Rollback\nThe upgrade failed halfway." : `Step ${n} is routine.`)).join("\n")}\nThe end.`;
const MEMBERS = range(3000, (n) => ({
  name: `job-${n}`,
  spec: { queue: "default", shard: n % 7 },
  state: n === 2500 ? "Parked" : "Done",
  note: n === 900 ? "upload failed: access denied" : "",
}));

describe("digest", () => {
  it("returns what fits unchanged, and cuts by lines as well", () => {
    expect(digest("a\r\n\x1b[1mb\n", { maxLines: 2 })).toBe("a\r\n\x1b[1mb\n");
    expect(digest(MARKDOWN, { maxChars: 1e6, maxLines: 10 }).split("\n")).toHaveLength(10);
  });

  it("refuses a limit that is no number", () => {
    expect(() => digest("a", { maxChars: Number.NaN })).toThrow(UserFixableError);
  });

  it("puts the severe line of a log first, then the rare one, and sums up the common one", () => {
    const [notice, ...rows] = digest(LOG, { evidenceId: "e7" }).split("\n");
    expect(notice).toMatch(/3,000 lines.*3 of 3 patterns.*read_evidence.*e7/);
    expect(rows[0]).toMatch(/^1701\b.*ERROR ledger write refused$/);
    expect(rows[1]).toMatch(/^1201\b.*switched to replica/);
    expect(rows[2]).toContain("1 ×2998 (10:00:00 to 10:49:59, took 10–59ms)");
  });

  it("leaves off headers to keep every kind of message of a varied log", () => {
    const things = ["cache", "index", "lease", "queue", "shard", "socket", "table", "timer", "volume", "worker"];
    const deeds = ["opened", "was closed", "is now idle", "moved to a peer", "grew by 4 slots again"];
    const kinds = things.flatMap((thing, n) =>
      deeds.map((deed) => `${thing} ${deed} ${things.slice(0, n % 5).join("/")}`.trim()),
    );
    const log = range(2000, (n) => `${at(n)} INFO [worker-${n % 9}] com.shop.store.Keeper: ${kinds[n % 50]}`).join(
      "\n",
    );
    const result = digest(log, { maxChars: 4000 });
    expect(kinds.filter((kind) => !result.includes(kind))).toEqual([]);
  });

  it("shortens a long line in its dull part", () => {
    const ids = range(60, (n) => `part${n}=${n * 7919}af3c9`).join(" ");
    const result = digest(`${LOG}\n${at(0)} ERROR sync failed: ${ids}: lookup db: no such host, ${ids}`, {
      maxChars: 700,
    });
    expect(result).toMatch(/sync failed: .*….*lookup db: no such host/);
  });

  it("keeps head, tail, headings and error lines of text", () => {
    const result = digest(MARKDOWN, { maxChars: 500 });
    for (const row of ["1: # Guide", "302: ## Rollback", "303: The upgrade failed halfway.", "603: The end."]) {
      expect(result.split("\n")).toContain(row);
    }
  });

  it("says once what repeated blocks share, then what differs under the name of its block", () => {
    const result = digest(PODS, { maxChars: 1000 });
    expect(result.match(/Namespace: +shop/g)).toHaveLength(1);
    expect(result).toMatch(/web-17\n.*Liveness probe failed: connection refused/);
    expect(result).toMatch(/web-31\n.*shop\/web:2.0-rc/);
  });

  it("puts a fresh warning of an event list before many old ones, and counts repeats", () => {
    const row = (...cells) => cells.map((cell) => cell.padEnd(20)).join("");
    const events = [
      row("LAST SEEN", "TYPE", "REASON", "OBJECT", "MESSAGE"),
      ...range(200, (n) =>
        row(`${20 + (n % 30)}m`, "Warning", "Unhealthy", `pod/web-${n}`, `Probe ${n} failed: timeout`),
      ),
      row("9s", "Warning", "FailedMount", "pod/db-0", "Unable to attach volumes"),
    ];
    expect(digest(events.join("\n"), { maxChars: 400 }).split("\n").slice(1)).toEqual([
      "202 (9s ago, Warning FailedMount, pod/db-0): Unable to attach volumes",
      "182 ×200 (20m ago, Warning Unhealthy, pod/web-180): Probe 180 failed: timeout",
    ]);
  });

  it.each([
    ["log", LOG],
    ["blocks", PODS],
    ["text", MARKDOWN],
  ])("quotes the lines of %s verbatim under their numbers, with CRLF and a byte-order mark too", (_, text) => {
    const lines = text.split("\n");
    const result = digest(text, { maxChars: 900 });
    const rows = [...result.matchAll(/^ ?(\d+)(?: ×\d+)?(?: \(.*?\))?: (.*)$/gm)];
    expect(rows.length).toBeGreaterThan(3);
    for (const [, line, quote] of rows) for (const part of quote.split("…")) expect(lines[line - 1]).toContain(part);
    expect(digest(`\ufeff${lines.join("\r\n")}`, { maxChars: 900 })).toBe(result);
  });

  it("stays within any limits, in whole characters", () => {
    const noise = fc
      .array(fc.string({ unit: "binary", maxLength: 300 }), { minLength: 5 })
      .map((lines) => lines.join("\n"));
    const text = fc.oneof(noise, fc.constantFrom(LOG.slice(-9000), PODS, MARKDOWN, "🔥".repeat(9000)));
    fc.assert(
      fc.property(text, fc.nat(900), fc.integer({ min: 1, max: 30 }), (input, maxChars, maxLines) => {
        const result = digest(input, { maxChars, maxLines, evidenceId: "e1" });
        expect(result.length).toBeLessThanOrEqual(maxChars);
        expect(result.replace(/\n$/, "").split("\n").length).toBeLessThanOrEqual(maxLines);
        expect(result.isWellFormed()).toBe(true);
      }),
      { seed: 1, numRuns: 200 },
    );
  });
});

describe("digest of JSON", () => {
  it("says once what the members of a list share, and keeps those that differ", () => {
    const { _digest, jobs, total } = JSON.parse(
      digest(JSON.stringify({ jobs: MEMBERS, total: 3000 }), { maxChars: 700 }),
    );
    expect(_digest).toContain("shrunk");
    expect(total).toBe(3000);
    expect(jobs[0]).toEqual({ _same: { spec: { queue: "default" } } });
    expect(jobs).toContainEqual(expect.objectContaining({ _index: 900, name: "job-900", note: MEMBERS[900].note }));
    expect(jobs).toContainEqual(expect.objectContaining({ _index: 2500, name: "job-2500", state: "Parked" }));
    expect(jobs.at(-1)).toMatch(/of 3000 shown/);
  });

  it("keeps the one string of a list that is worded differently", () => {
    const lines = range(9000, (n) => `GET /orders/${n} ok`).with(6130, "cache node left the ring");
    expect(JSON.parse(digest(JSON.stringify(lines), { maxChars: 300 }))).toContain("cache node left the ring");
  });

  it("digests a log inside a string, and keeps 64-bit ids exact", () => {
    const result = digest(`{"id":9007199254740993123,"stdout":${JSON.stringify(LOG)}}`, { maxChars: 1000 });
    expect(result).toContain('"id":9007199254740993123');
    expect(JSON.parse(result).stdout).toContain("ledger write refused");
  });

  it("folds nesting of any depth", () => {
    const result = digest(`${"[".repeat(100_000)}1${"]".repeat(100_000)}`);
    expect(JSON.parse(result).flat(Infinity)).toEqual([{ _digest: expect.any(String) }, "…"]);
  });

  it("stays valid JSON within any limit", () => {
    const document = fc.array(fc.jsonValue({ stringUnit: "binary" }), { minLength: 3 });
    fc.assert(
      fc.property(document, fc.integer({ min: 1, max: 600 }), (value, maxChars) => {
        const result = digest(JSON.stringify(value, null, 2), { maxChars, maxLines: 3 });
        expect(result.length).toBeLessThanOrEqual(maxChars);
        expect(() => JSON.parse(result)).not.toThrow();
      }),
      { seed: 1, numRuns: 300 },
    );
  });
});

describe("createDigester", () => {
  function stream(text, size) {
    const digester = createDigester({ maxChars: 2000 });
    for (let from = 0; from < text.length; from += size) digester.push(text.slice(from, from + size));
    return digester.finish();
  }

  it.each([
    ["a short text", "fits\n"],
    ["blocks", PODS],
    ["a log too long to hold", `${LOG}\n`.repeat(52)],
  ])("gives what digest gives for %s", (_, text) => {
    expect(stream(text, 4099)).toBe(digest(text, { maxChars: 2000 }));
  });

  it("keeps an error from the middle of a line too long to hold", () => {
    const filler = "all is well ".repeat(400_000);
    expect(stream(`${filler}write failed: disk quota exceeded ${filler}`, 65_536)).toContain("disk quota exceeded");
  });
});
