import { join } from "node:path";
import { expect, it, onTestFinished, vi } from "vitest";
import { LogMiner } from "../../src/evidence/logs/miner.js";
import { openJournal } from "../../src/journal.js";
import { scratchFolder } from "../support/cli.js";
import { diagnoserOn, FAILURE } from "./support.js";

const LINES = 2_000;
const lineAt = (at: number) =>
  `${new Date(Date.UTC(2026, 2, 1) + 1_000 * at).toISOString()} ${at < 1_900 ? `INFO served order ${at}` : FAILURE}\n`;

it("parses a long log once, and does not load it back from the journal, when there is no model", async () => {
  const journal = await openJournal(join(scratchFolder(), "oncall.db"));
  const mined = vi.spyOn(LogMiner.prototype, "add");
  onTestFinished(() => {
    mined.mockRestore();
    return journal.close();
  });
  const loaded: string[] = [];
  const hold = journal.hold.bind(journal);
  const held = vi.spyOn(journal, "hold").mockImplementation(async (...args) => {
    const log = await hold(...args);
    function readEvidence(id: string) {
      loaded.push(id);
      return log.readEvidence(id);
    }
    return { ...log, readEvidence };
  });

  const text = Array.from({ length: LINES }, (_, at) => lineAt(at)).join("");
  const { threadId, suspects } = await (await diagnoserOn({ "orders.log": text }, { journal })).diagnose();
  const [{ evidenceId, line }] = suspects[0].evidence;
  expect(line).toBe(1_901);
  expect(mined).toHaveBeenCalledTimes(LINES);
  expect(held).toHaveBeenCalled();
  expect(loaded).not.toContain(evidenceId);
  expect(await journal.readEvidence(threadId, evidenceId)).toBe(text);
});
