import { createInterface } from "node:readline";
import pLimit from "p-limit";
import { spellCall } from "../../diagnosis/report/wording.js";
import type { ApprovalRequest, Approver } from "../../runtime/params.js";
import { oneLine } from "../../tools/display.js";
import type { Progress } from "./progress.js";

/** Asks y/N on the terminal, one call at a time. */
export function createApprover(progress: Progress): Approver {
  const oneAtATime = pLimit(1);
  return (request) => oneAtATime(() => progress.whilePaused(() => ask(request)));
}

async function ask({ tool, args, reason, signal }: ApprovalRequest): Promise<boolean> {
  if (signal.aborted || process.stdin.readableEnded) return false;
  // The terminal keeps its own line editing, so Ctrl-C stays a signal.
  const lines = createInterface({ input: process.stdin, terminal: false, signal });
  try {
    // A "y" typed before the call was shown must not approve it.
    await new Promise((resolve) => setTimeout(resolve, 50));
    if (signal.aborted || process.stdin.readableEnded) return false;
    process.stderr.write(`\n${oneLine(reason)}\n  ${spellCall(tool, args)}\nRun it? [y/N] `);
    for await (const line of lines) return /^y(?:es)?$/i.test(line.trim());
    process.stderr.write("\n");
    return false;
  } finally {
    lines.close();
  }
}
