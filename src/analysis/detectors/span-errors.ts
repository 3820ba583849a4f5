import { groupBy } from "../../util/collections.js";
import { type Anomaly, type Cause, Weight } from "../anomaly.js";
import { findCause } from "../logs/causes.js";
import type { SystemModel } from "../model.js";
import { isFirstToFail, type LinkedSpan, ownerOf } from "../spans/link.js";
import { byOperation, findRise, type Rise, SURE, testOf } from "../spans/rise.js";
import { describeWaiting } from "../spans/waiting.js";
import { citeRise, clip, clock, onReplica, onsetOf } from "../spans/words.js";

/** Exceptions that show a bug in the program itself, and not trouble around it. */
const BUG =
  /\b(?:NullPointer|NullReference|ClassCast|\w*OutOf(?:Bounds|Range)|Arithmetic|(?:Zero)?Divi\w+|Type|Reference|Key|Index|Attribute|NoMethod|Assertion)(?:Exception|Error)\b|\bpanic\b/;

const FAILING = testOf(isFirstToFail, ({ before, after, hits, hitsBefore, surprise }) => {
  const isNew = hitsBefore === 0 && before.length >= 5 && hits.length >= Math.max(after.length / 2, 3);
  return isNew || (surprise >= SURE && hits.length / after.length >= (3 * hitsBefore) / before.length);
});

/** Finds operations that newly fail. Only the deepest failure in a trace counts: those above it pass it on. */
export function detectSpanErrors(model: SystemModel): Anomaly[] {
  const rises = byOperation(model.spans)
    .filter((alike) => alike.some(isFirstToFail))
    .flatMap((alike) => {
      // If a trace repeats an operation, only its failed spans are sampled.
      const failed = new Set(alike.filter(isFirstToFail).map(({ traceId }) => traceId));
      const samples = alike.filter((span) => isFirstToFail(span) || !failed.has(span.traceId));
      return findRise(samples, model.window, FAILING) ?? [];
    })
    .sort((a, b) => b.hits.length - a.hits.length);
  const owners = groupBy(rises, (rise) => ownerOf(typicalOf(rise)));
  return [...owners].flatMap(([service, [worst]]) => (worst ? describe(service, worst, model) : []));
}

/** A span with the commonest error. A rise has at least one. */
function typicalOf({ hits }: Rise): LinkedSpan {
  const [commonest] = [...groupBy(hits, ({ error }) => error).values()].sort((a, b) => b.length - a.length);
  return commonest?.[0] as LinkedSpan;
}

function describe(service: string, rise: Rise, model: SystemModel): Anomaly[] {
  const { before, after, hits, hitsBefore } = rise;
  const span = typicalOf(rise);
  const [name, operation, error] = [model.resolve(service), clip(span.operation), clip(span.error ?? "")];
  const what =
    span.service === service ? `${operation}${onReplica(rise)}` : `${operation} from ${model.resolve(span.service)}`;
  const cause: Cause | undefined = BUG.test(error)
    ? { kind: "code", detail: `${operation} throws ${error}` }
    : undefined;
  const [was, is] = [`${hitsBefore} of ${before.length}`, `${hits.length} of ${after.length}`];
  // A call that fails though its callee's span does not has timed out or been turned away.
  const isCall = span.callee !== undefined && span.service === service;
  const disks = findCause(error)?.shows === "disk" ? model.disks.map((disk) => disk.name) : [];
  const anomaly: Anomaly = {
    name,
    weight: cause
      ? Weight.likely
      : isCall
        ? Weight.possible
        : Weight.possible + 0.1 + 0.05 * (hits.length / after.length),
    kind: "failing spans",
    why: `${name} has failed ${what} in ${is} traces since ${clock(onsetOf(rise))}, against ${was} before${error && `: ${error.replace(/\.$/, "")}`}.`,
    cause,
    onset: onsetOf(rise),
    size: hits.length,
    evidence: citeRise(rise, `failures of ${operation} in ${span.service}${error && ` (${error})`}: ${was} → ${is}`),
    blames: cause ? [] : [...model.calleesOf(name), ...model.nodesOf(name), ...disks],
  };
  return [anomaly, ...describeWaiting(span, name, model)];
}
