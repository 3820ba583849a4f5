import { splitLines } from "../../evidence/text.js";
import type { Output } from "../source.js";
import type { Kubectl } from "./kubectl.js";
import { nothingIn, outputOf, withNamespace } from "./output.js";

/** The most warnings that are read, and also the most other events. */
const MAX_EVENTS = 500;
const ROW = /^(?:\d|<\w+>).*? {2}(Normal|Warning) /;

/** As `kubectl events` prints them, oldest first. Routine events never push out a warning. */
export async function readEvents(
  kubectl: Kubectl,
  { namespace: asked, name }: { namespace?: string | undefined; name?: string | undefined },
  signal: AbortSignal,
): Promise<Output> {
  const { output, namespace, problem } = await kubectl({ verb: "events", namespace: asked, flags: {} }, signal);
  const [header = "", ...lines] = splitLines(output);
  const all: string[] = [];
  // A message may have several lines.
  for (const line of lines) all.push(ROW.test(line) ? line : `${all.pop() ?? ""} ${line.trim()}`);
  const rows = all.filter((row) => !name || /\w\/(\S+)/.exec(row)?.[1]?.startsWith(name));
  if (rows.length === 0) return outputOf(nothingIn(namespace), [problem], "first");

  const [warnings = [], others = []] = ["Warning", "Normal"].map((type) =>
    rows.filter((row) => ROW.exec(row)?.[1] === type),
  );
  const kept = new Set([...warnings.slice(-MAX_EVENTS), ...others.slice(-MAX_EVENTS)]);
  const cut =
    warnings.length > MAX_EVENTS ? `Only the newest ${MAX_EVENTS} of ${warnings.length} warnings were read.` : "";
  const table = withNamespace([header, ...rows.filter((row) => kept.has(row))], namespace);
  return outputOf(table.join("\n"), [problem, cut], "first");
}
