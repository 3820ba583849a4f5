import type { LogPattern } from "../../logs/analyze.js";
import { sliceWhole, truncate } from "../../text.js";
import type { Citation } from "../document.js";
import type { Window } from "../read.js";
import { type Cause, findCause } from "./causes.js";
import type { Log } from "./log.js";
import { indexTargets, type Neighbours } from "./targets.js";
import { type Timing, timePattern } from "./timing.js";

/** One kind of error in one component's log. */
export interface Complaint {
  component: string;
  /** The message, and its root exception. */
  text: string;
  /** The part of it that tells most. */
  gist: string;
  quote: Citation;
  count: number;
  timing: Timing;
  /** It may bear on the incident: it is neither old nor constant, and did not pass by itself. */
  isLive: boolean;
  cause?: Cause;
  /** The component that it speaks of. */
  target?: string;
  /** Its writer is the data store that the failure is about. */
  isOfStore: boolean;
  hasTrace: boolean;
}

/** A failure's words are near the start of its line, and a bound keeps the search cheap. */
const MAX_TEXT = 1_500;
const RECOVERED = /\b(?:re)?connected\b|connection (?:established|restored)|\brecovered\b|is (?:now )?(?:ready|up)\b/i;
/** On a workload that Kubernetes calls well, errors must go on for this long to count. */
const LASTING_MILLIS = 10_000;

export function findComplaints(logs: readonly Log[], neighbours: Neighbours, window: Window): Complaint[] {
  const findTarget = indexTargets(logs, neighbours);
  return logs.flatMap((log) => {
    const recoveredAt = log.patterns.reduce(
      (line, p) => (!isError(p) && RECOVERED.test(p.sample.gist) ? Math.max(line, p.lastLine) : line),
      0,
    );
    return log.patterns.flatMap((pattern): Complaint | [] => {
      const { sample, root, count } = pattern;
      const text = [sample, root]
        .map((line) => line?.gist.slice(0, MAX_TEXT) ?? "")
        .join(" ")
        .trim();
      const cause = findCause(text);
      // Stores report their limits at any level, and callers often report a failed call as a warning.
      if (!isError(pattern) && !(cause && (cause.stores || pattern.severity === "warning"))) return [];
      const { component } = log;
      const timing = timePattern(pattern, log, window);
      const target = findTarget(component, text, cause);

      const isLasting = count >= 3 && (pattern.lastTime ?? Infinity) - (pattern.firstTime ?? 0) >= LASTING_MILLIS;
      const cameGood = !cause || target !== undefined || recoveredAt > pattern.lastLine || /retry/i.test(text);
      const hasPassed = neighbours.isWell(component)
        ? timing === "startUp" || !isLasting || /previous/.test(log.document.name)
        : timing === "startUp" && cameGood;
      const told = root && (!cause || cause.words.test(root.gist)) ? root : sample;
      return {
        component,
        text,
        count,
        timing,
        cause,
        target: target === component ? undefined : target,
        isOfStore: target === component,
        hasTrace: root !== undefined,
        gist: pickMessage(told.gist, cause),
        quote: log.document.cite(told.line, cause?.words.exec(told.gist)?.[0]),
        isLive: timing !== "outside" && timing !== "constant" && !hasPassed,
      };
    });
  });
}

const MESSAGE_FIELD = /\b(?:error|err|exception|message|msg)"?[=:] ?"((?:[^"\\]|\\.){8,1000})"/gi;

/** Of a structured line, the field that tells what failed. Of a long chain of wrapped errors, both ends. */
function pickMessage(gist: string, cause: Cause | undefined): string {
  const fields = Array.from(gist.matchAll(MESSAGE_FIELD), ([, value = ""]) => value.replaceAll('\\"', "'"));
  const message = fields.find((field) => !cause || cause.words.test(field)) ?? gist;
  const at = cause ? message.search(cause.words) : -1;
  return at > 120 ? `${truncate(message, 60)}${sliceWhole(message, at - 60, at + 70)}` : message;
}

function isError({ severity }: LogPattern): boolean {
  return severity === "error" || severity === "fatal";
}
