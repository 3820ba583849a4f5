import { findSubject } from "../../analysis/readers/alerts.js";
import { workloadOf } from "../../analysis/readers/kubernetes/cluster.js";
import type { LogRecord } from "../../analysis/readers/log-records.js";
import { statesLevel } from "../../evidence/logs/message.js";
import { redact } from "../../evidence/redact.js";
import type { Labels } from "../shared/metrics.js";
import { type Entry, formatNanoseconds } from "./pages.js";

export interface Shown extends Pick<Entry, "time" | "labels" | "fields"> {
  /** What each of its lines begins with. */
  prefix: string;
  lines: string[];
}

/** Each line of an entry gets the prefix, so that none can pass for another stream's or for a note. */
export function formatEntry({ time, labels, fields, text }: Entry): Shown {
  const prefix = `${prefixOf(labels)}${formatNanoseconds(time)} `;
  const plain = (some: string) => some.replace(/\r?\n$/, "").replace(/\r\n?/g, "\n");
  // The prefix would hide that an entry is JSON or YAML.
  const masked = redact(plain(text));
  // A Loki that does not tell a line's fields from its stream's labels sends both as labels.
  const whole = withFields(masked, { ...labels, ...fields });
  const lines = (whole === masked ? masked : redact(plain(whole))).split("\n").map((line) => prefix + line);
  return { time, labels, fields, prefix, lines };
}

/** OpenTelemetry keeps the level and the exception beside the message. They are put where a program would print them. */
function withFields(text: string, fields: Labels): string {
  const { exception_type: type, exception_message: message, exception_stacktrace: trace } = fields;
  const level = fields.severity_text ?? "";
  const exception = [type, message].filter((part) => part && !text.includes(part)).join(": ");
  const isBare = /^[a-z]+\d?$/i.test(level) && !text.startsWith("{") && !statesLevel(text);
  return [`${isBare ? `${level.toUpperCase()} ` : ""}${text}${exception && ` (${exception})`}`, trace ?? []]
    .flat()
    .join("\n");
}

/** As `kubectl logs --prefix` and `docker compose logs` write it, which digests read. */
export function prefixOf(labels: Labels): string {
  const { pod, container } = labels;
  return pod ? `[pod/${word(pod)}${container ? `/${word(container)}` : ""}] ` : `${writerOf(labels)}  | `;
}

function writerOf(labels: Labels): string {
  // Loki adds this value to a stream that names no service.
  const named = Object.fromEntries(Object.entries(labels).filter(([, value]) => value !== "unknown_service"));
  // A label such as `rpc_service` names whom the writer called.
  const subject = findSubject(Object.fromEntries(Object.entries(named).filter(([key]) => !OF_CALLEE.test(key))));
  const name = word(subject ?? named.unit ?? named.filename ?? Object.values(named)[0] ?? "").toLowerCase();
  return /^[a-z]/.test(name) ? name : `log-${name}`;
}

const OF_CALLEE = /^(?:rpc|peer|upstream|target|destination|remote|db)_/;

const word = (text: string) =>
  text
    .replace(/[^\w.-]+/g, "-")
    .replace(/^-|-$/g, "")
    .slice(0, 64);

/** One record for each of `lines`, which are those of `entries` after the last masking. */
export function recordsOf(entries: readonly Shown[], lines: readonly string[]): LogRecord[] {
  const names = new Map<Labels, string>();
  const nameOf = (labels: Labels) =>
    (labels.pod ? workloadOf(word(labels.pod)) : writerOf(labels)).replace(/[-_]\d+$/, "");
  let count = 0;
  return entries.flatMap(({ time, labels, fields, prefix, lines: own }) => {
    const service = names.get(labels) ?? nameOf(labels);
    names.set(labels, service);
    const { severity_text, detected_level, level, trace_id: traceId } = { ...labels, ...fields };
    return own.map((_, at) => ({
      line: ++count,
      time: Number(time / 1_000_000n),
      service,
      message: lines[count - 1]?.slice(prefix.length) ?? "",
      ...(at === 0 && { level: severity_text ?? level ?? detected_level, traceId }),
    }));
  });
}
