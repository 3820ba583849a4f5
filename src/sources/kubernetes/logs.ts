import { formatTime } from "../../evidence/clock.js";
import { countOf, splitLines } from "../../evidence/text.js";
import { groupBy } from "../../util/collections.js";
import { parseWindow } from "../shared/times.js";
import type { Output } from "../source.js";
import { explainFailure, type Kubectl } from "./kubectl.js";
import { outputOf } from "./output.js";

interface LogQuery {
  pod: string;
  namespace?: string | undefined;
  container?: string | undefined;
  previous: boolean;
  since?: string | undefined;
  limit: number;
}

const PREFIX = /^\[pod\/[^\]]+\] /;
/** A container that has not run, or has run only once, has no such log. That hides nothing. */
const NO_LOG = /is waiting to start|previous terminated container|is terminated|is not available|host assigned/;

/** As `kubectl logs --prefix --timestamps` prints them, container by container. */
export async function readLogs(kubectl: Kubectl, query: LogQuery, signal: AbortSignal): Promise<Output> {
  const { pod, namespace, container, previous, since, limit } = query;
  const flags = {
    ...(container ? { container } : { "all-containers": true }),
    // Without it, one container that has no log would hide those after it.
    "ignore-errors": true,
    prefix: true,
    timestamps: true,
    previous,
    tail: limit,
    "since-time": since && formatTime(parseWindow({ since }).start),
  };
  const { output, problem } = await kubectl({ verb: "logs", namespace, flags, operands: [pod] }, signal);
  // An error is printed in place of a log, with no prefix.
  const all = splitLines(output);
  const lines = all.filter((line) => PREFIX.test(line));
  const errors = all.filter((line) => line.startsWith("error: ") && !NO_LOG.test(line));
  const failure = errors.length > 0 ? explainFailure(errors.join("\n")) : undefined;
  if (failure && lines.length === 0) throw failure;

  const isCut =
    since && [...groupBy(lines, (line) => PREFIX.exec(line)?.[0]).values()].some((own) => own.length >= limit);
  const cut = isCut ? `Only the newest ${countOf(limit, "line")} of a container were read.` : "";
  const text = lines.join("\n") || "No resources found: there are no such log lines.";
  return outputOf(text, [problem, failure?.message, cut], "first");
}
