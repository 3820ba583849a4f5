import { countLineFeeds } from "../../../evidence/text.js";
import { parseJson } from "../../../util/json.js";
import { parseYaml, TOO_DEEP } from "../yaml.js";
import { type Entry, type Format, toRecords } from "./entries.js";

/** YAML is read at about 1 MB a second. */
const MAX_YAML_CHARS = 3_000_000;

/** Reads what `gcloud logging read` prints by default. */
export const readGcloudYaml: Format = ({ text }, readTime) => {
  const head = text.slice(0, 20_000);
  if (!/^(?:---\n)?\w+:/.test(head) || !/^logName: \S+\/logs\//m.test(head)) return undefined;
  if (text.length > MAX_YAML_CHARS) {
    return { records: [], problem: "It is YAML of over 3 MB. Export it with gcloud logging read --format=json." };
  }
  let [line, counted] = [1, 0];
  const roots = parseYaml(text, { schema: "failsafe" });
  if (!roots) return { records: [], problem: TOO_DEEP };
  const entries = roots.map((root): Entry => {
    line += countLineFeeds(text.slice(counted, root.range[0]));
    counted = root.range[0];
    return { line, fields: root.errors.length > 0 ? undefined : plainOf(root) };
  });
  const broken = entries.find(({ fields }) => fields === undefined);
  const problem = broken && `The YAML at line ${broken.line} is malformed. Export it again, with --format=json.`;
  return { ...toRecords(entries, readTime), problem };
};

function plainOf(root: { toJS(options: { maxAliasCount: number }): unknown }): unknown {
  try {
    return root.toJS({ maxAliasCount: 0 });
  } catch {
    // gcloud writes no aliases, and they could blow a small text up.
    return undefined;
  }
}

/** A line that fits `head` begins an entry, and those after it continue its message. */
function splitAt(lines: readonly string[], head: RegExp) {
  const entries: { line: number; fields: Record<string, string | undefined>; parts: string[] }[] = [];
  for (const [at, text] of lines.entries()) {
    const found = head.exec(text);
    if (found) entries.push({ line: at + 1, fields: { ...found.groups }, parts: [text.slice(found[0].length)] });
    else entries.at(-1)?.parts.push(text);
  }
  return entries.map(({ line, fields, parts }) => ({ line, fields, text: parts.join("\n") }));
}

const beginsWith = (lines: readonly string[], head: RegExp) => head.test(lines.find((line) => line.trim()) ?? "");

/** The AWS CLI prints the fields in the order of their names: event id, ingestion time, stream, message and time. */
const AWS_TEXT = /^EVENTS\t(?:\d+\t\d{13}\t(?<logStreamName>[^\t]+)|\d{13})\t/;

/** Reads `aws logs filter-log-events` and `get-log-events` with `--output text`. */
export const readAwsText: Format = ({ lines }, readTime) => {
  if (!lines.slice(0, 2).some((line) => AWS_TEXT.test(line))) return undefined;
  const entries = splitAt(lines, AWS_TEXT).map(({ line, fields, text }) => {
    const end = /\t(\d{13})$/m.exec(text);
    return { line, fields: { ...fields, time: end?.[1], message: text.slice(0, end?.index) } };
  });
  return toRecords(entries, readTime);
};

/** CloudWatch counts milliseconds, and the CLI pads them. The stream is one of Lambda, ECS, EC2 or Kubernetes. */
const AWS_TAIL =
  /^(?<time>\d{4}-\d\d-\d\dT[\d:]{8}(?:\.\d{3}000)?\+00:00) (?<logStreamName>\S{0,400}(?:[\da-f]{17}|[\da-f]{4}-[\da-f]{12})(?:\.log)?)(?: |$)/i;

/** Reads `aws logs tail`, also with `--format json`. */
export const readAwsTail: Format = ({ lines }, readTime) => {
  if (!beginsWith(lines, AWS_TAIL)) return undefined;
  const entries = splitAt(lines, AWS_TAIL).map(({ line, fields, text }) => ({
    line,
    fields: { ...fields, message: (text.startsWith("\n{") && parseJson(text)) || text },
  }));
  return toRecords(entries, readTime);
};

const LOGCLI = /^(?<time>\d{4}-\d\d-\d\dT\S{8,30}) \{(?<labels>(?:\w+="[^"]*"(?:, )?){0,50})\} +/;

/** Reads what Loki's `logcli query` prints by default. */
export const readLogcli: Format = ({ lines }, readTime) => {
  if (!lines.slice(0, 4).some((line) => LOGCLI.test(line))) return undefined;
  const entries = splitAt(lines, LOGCLI).map(({ line, fields: { time, labels = "" }, text }) => {
    const pairs = Array.from(labels.matchAll(/\b(\w+)="([^"]*)"/g), ([, name, value]) => [name, value]);
    return { line, fields: { time, message: text, labels: Object.fromEntries(pairs) } };
  });
  return toRecords(entries, readTime);
};
