import type { RunnableConfig } from "@langchain/core/runnables";
import { tool } from "@langchain/core/tools";
import { z } from "zod";
import { digest } from "../../evidence/digest.js";
import { excerpt } from "../../evidence/excerpt.js";
import { withMeta } from "../../tools/meta.js";
import { LlmRecoverableError } from "../../util/errors.js";
import { offload } from "../../util/offload.js";
import { runOf } from "../middleware.js";

const UNSEEN_CHARS = 6_000;

const schema = z.object({
  id: z.string().describe("The id in the result's notice, such as e1"),
  from: z.number().optional().describe("First line"),
  to: z.number().optional().describe("Last line"),
  search: z.string().optional().describe("Show only lines that hold this text"),
  context: z.number().optional().describe("Lines to show round each match"),
  column: z.number().optional().describe("Where to start in a long line"),
});

async function readEvidence({ id, ...range }: z.infer<typeof schema>, config: RunnableConfig): Promise<string> {
  const { root, thread, limits } = runOf(config);
  const text = await root.thread.readEvidence(id);
  if (text === undefined) {
    const ids = [...thread.progress.evidence.values()].filter(({ cut }) => cut).map((evidence) => evidence.id);
    const others = ids.length > 0 ? `Those that were cut: ${ids.slice(-20).join(", ")}.` : "Make the call again.";
    throw new LlmRecoverableError(`No result has the id "${id}". ${others}`);
  }
  // What middleware read was never digested for the model, and its first page may be the least telling.
  const wasShown = [...thread.progress.evidence.values()].some((evidence) => evidence.id === id);
  const maxChars = Math.min(limits.maxResultChars, UNSEEN_CHARS);
  if (!wasShown && text.length > maxChars && Object.values(range).every((value) => value === undefined)) {
    return offload(text.length, digest, text, { maxChars, evidenceId: id });
  }
  return excerpt(text, { ...range, maxChars: limits.maxResultChars });
}

/** Offered to the model once a result has been cut. */
export const readEvidenceTool = withMeta(
  tool(readEvidence, {
    name: "read_evidence",
    description: "Read the whole output of an earlier result that was cut: a range of lines, or a search in it.",
    schema,
  }),
  // An excerpt fits by itself, and cutting it would only point back here.
  { readOnly: true, maxResultChars: Number.POSITIVE_INFINITY, maxResultLines: Number.POSITIVE_INFINITY },
);
