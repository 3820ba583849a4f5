import { redact } from "../../evidence/redact.js";
import { countOf } from "../../evidence/text.js";
import type { CallContext } from "../../tools/mcp/server.js";
import { unique } from "../../util/collections.js";
import type { Backend } from "../shared/backend.js";
import { warningNotes } from "../shared/metrics.js";
import type { Output } from "../source.js";
import { formatEntry, prefixOf, recordsOf, type Shown } from "./entries.js";
import { type Entry, formatNanoseconds, type LogQuery, readInstants } from "./pages.js";

const MAX_CHARS = 8_000_000;
const PLACE_LABELS = ["cluster", "namespace", "env", "environment", "host", "hostname", "node", "instance"];

/** Plain lines, oldest first. It stops only between two instants, so that the next call can go on from a time. */
export async function readLines(loki: Backend, asked: LogQuery, { signal, progress }: CallContext): Promise<Output> {
  const warnings = new Set<string>();
  const taken: { entries: Shown[]; text: string }[] = [];
  const notes: string[] = [];
  let firstLeftOut = "";
  let count = 0;
  let chars = 0;

  for await (const { time, entries: read } of readInstants(loki, asked, { signal, warnings })) {
    const entries = read.map(formatEntry);
    const text = entries.flatMap(({ lines }) => lines).join("\n");
    if (count > 0 && (count + entries.length > asked.limit || chars + text.length > MAX_CHARS)) {
      notes.push(describeRest(asked, count, time));
      firstLeftOut = text;
      break;
    }
    taken.push({ entries, text });
    count += entries.length;
    chars += text.length;
    if (taken.length % 1_000 === 0) progress({ progress: count, total: asked.limit });
  }

  if (asked.keep === "newest") taken.reverse();
  if (count === 0) {
    const span = `from ${formatNanoseconds(asked.start)} to ${formatNanoseconds(asked.end)}`;
    notes.push(`[No lines match ${span}. A label may be wrong (see loki_labels), or the logs may not have arrived.]`);
  }
  const places = mixedPlaces(taken.flatMap(({ entries }) => entries.map(({ labels }) => labels)));
  if (places.length > 0) {
    notes.push(
      `[Lines under one name differ in these labels: ${places.join(", ")}. Select by them to tell them apart.]`,
    );
  }
  const lines = maskAfter(
    asked.keep === "newest" ? firstLeftOut : "",
    taken.map(({ text }) => text),
  );
  const problem = firstLeftOut ? `Only the ${asked.keep} ${countOf(count, "line")} could be read.` : undefined;
  const logs = recordsOf(
    taken.flatMap(({ entries }) => entries),
    lines,
  );
  const pickedLogs = isFiltered(asked.query) ? unique(logs.flatMap(({ service }) => service ?? [])) : [];
  const text = [...lines, ...notes, ...warningNotes(warnings)].join("\n");
  return { text, records: { logs, pickedLogs, problem } };
}

/** Something follows the stream selector, so the lines may be only some of their writers'. */
const isFiltered = (query: string) => /\}\s*[|!]/.test(query.replace(/"(?:[^"\\]|\\.)*"|`[^`]*`/g, ""));

/** A credential's name may stand in the entry before the first that is shown. */
function maskAfter(earlier: string, texts: string[]): string[] {
  return redact([earlier, ...texts].join("\n"))
    .split("\n")
    .slice(earlier.split("\n").length);
}

function describeRest({ keep, start, end }: LogQuery, count: number, next: bigint): string {
  const [since, until] = (keep === "newest" ? [start, next + 1n] : [next, end]).map(formatNanoseconds);
  const others = keep === "newest" ? "earlier" : "later";
  return `[Stopped after the ${keep} ${countOf(count, "line")}. For ${others} ones, call again with since=${since} until=${until} keep=${keep}]`;
}

/** The labels that say where a line is from, and that the prefixes hide. */
function mixedPlaces(all: readonly Entry["labels"][]): string[] {
  const streams = unique(all).map((labels) => ({ labels, prefix: prefixOf(labels) }));
  const names = unique(streams.map(({ prefix }) => prefix));
  return PLACE_LABELS.filter(
    (place) => unique(streams.map(({ labels, prefix }) => prefix + labels[place])).length > names.length,
  );
}
