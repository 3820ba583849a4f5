import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Readable } from "node:stream";
import { gzipSync } from "node:zlib";
import { afterAll, afterEach, describe, expect, it, vi } from "vitest";
import { digestCommand } from "../../src/cli/digest.js";

const dir = mkdtempSync(join(tmpdir(), "digest-"));
const LOG = `${"INFO tick\n".repeat(5000)}ERROR cannot reach postgres://app:hunter2@db/shop\n`;

afterEach(() => vi.restoreAllMocks());
afterAll(() => rmSync(dir, { recursive: true }));

function save(name, content) {
  writeFileSync(join(dir, name), content);
  return join(dir, name);
}

async function run(...args) {
  const write = vi.spyOn(process.stdout, "write").mockImplementation(() => true);
  await digestCommand().parseAsync(args, { from: "user" });
  return write.mock.lastCall[0];
}

describe("oncall digest", () => {
  it("prints the same masked digest for a file, its .gz and standard input", async () => {
    const printed = await run(save("app.log", LOG), "--max-chars", "300");
    expect(printed).toMatch(/^5001: .*postgres:\/\/app:\*\*\*@db\/shop$/m);
    expect(printed.length).toBeLessThanOrEqual(300);
    expect(await run(save("app.log.gz", gzipSync(LOG)), "--max-chars", "300")).toBe(printed);
    vi.spyOn(process, "stdin", "get").mockReturnValue(Readable.from([Buffer.from(LOG)], { objectMode: false }));
    expect(await run("--max-chars", "300")).toBe(printed);
  });

  it.each([
    ["no such file", () => [join(dir, "absent.gz")]],
    ["is a folder", () => [dir]],
    ["binary", () => [save("core", Buffer.from([127, 69, 0, 1]))]],
    ["not valid gzip", () => [save("plain.gz", LOG)]],
    ["ends early", () => [save("cut.gz", gzipSync(LOG).subarray(0, 60))]],
    ["--max-chars takes a whole number", () => [dir, "--max-chars", "lots"]],
  ])("refuses bad input in one line that says %j", async (cause, args) => {
    await expect(run(...args())).rejects.toMatchObject({
      kind: "user_fixable",
      message: expect.stringContaining(cause),
    });
  });
});
