import { messageOf } from "../../errors.js";
import type { Call, ToolResultData } from "../../journal/entries.js";
import { runChecks } from "../../runtime/checks.js";
import type { FilesServer } from "../../tools/servers/files.js";
import type { BlindSpot } from "../report/report.js";

/** Stands as `by` on the first look's journal entries, and as `delegate` on its events. */
export const FIRST_LOOK = "first_look";

const TIMEOUT_MS = 15_000;
const MAX_FILES = 500;
const MAX_TOTAL_MIB = 32;
/** Of the files that cannot be read whole, so many are searched for these words. */
const MAX_SEARCHED = 5;
const FAILURE_WORDS = ["error", "fatal"];

type Check = Omit<Call, "id">;

/** Reads the files and makes the checks, all at once. Their results are in the journal; this returns what was left out. */
export async function gather(files: FilesServer | undefined, checks: readonly Check[]): Promise<BlindSpot[]> {
  const deadline = Date.now() + TIMEOUT_MS;
  const run = (calls: Check[]) => runChecks({ name: FIRST_LOOK, calls, timeoutMs: Math.max(1, deadline - Date.now()) });
  const { whole, tooLarge, gaps } = await plan(files);

  const results = await run([...checks, ...whole.map((path) => ({ name: "read_file", args: { path } }))]);
  // Such as a .gz file, whose size shows only when it is unpacked.
  const failed = results
    .slice(checks.length)
    .flatMap((result) => (isRefusedRead(result) ? `${result.call.args.path}` : []));
  const searched = [...failed, ...tooLarge].slice(0, MAX_SEARCHED);
  await run(FAILURE_WORDS.flatMap((text) => searched.map((path) => ({ name: "search_files", args: { text, path } }))));

  const search = `, so it was only searched for its first lines with ${FAILURE_WORDS.join(" or ")}`;
  const fix = "Give only the incident's part, as in: tail -n 100000 FILE | oncall diagnose --from -";
  return [
    ...tooLarge.map((source) => ({
      source,
      reason: `It is past the ${MAX_TOTAL_MIB} MiB that are read in all${searched.includes(source) ? search : ""}. ${fix}`,
    })),
    ...gaps,
  ];
}

const isRefusedRead = ({ errorKind }: ToolResultData) => errorKind === "llm_recoverable";

/** Smallest first, so that one huge file cannot use up the room or the time of the others. */
async function plan(server: FilesServer | undefined) {
  const { files, skipped } = await inventoryOf(server);
  const bySize = files.toSorted((a, b) => a.bytes - b.bytes);
  const whole: string[] = [];
  const tooLarge: string[] = [];
  let total = 0;
  for (const { name, bytes } of bySize.slice(0, MAX_FILES)) {
    total += bytes;
    (total <= MAX_TOTAL_MIB * 2 ** 20 ? whole : tooLarge).push(name);
  }
  const gaps = skipped.map(({ name, reason }) => ({ source: name, reason: `It was skipped: ${reason}.` }));
  if (files.length > MAX_FILES) {
    const reason = `Only the smallest ${MAX_FILES} of ${files.length} files were read. Give narrower paths.`;
    gaps.unshift({ source: "files", reason });
  }
  return { whole, tooLarge, gaps };
}

async function inventoryOf(server: FilesServer | undefined): ReturnType<FilesServer["inventory"]> {
  try {
    return (await server?.inventory()) ?? { files: [], skipped: [] };
  } catch (error) {
    return { files: [], skipped: [{ name: "files", reason: messageOf(error).replace(/\.$/, "") }] };
  }
}
