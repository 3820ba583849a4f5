import { parseTables } from "../../evidence/tables/parse.js";
import { truncate } from "../../evidence/text.js";
import { parseJson } from "../../util/json.js";
import type { Change, ChangeEvent } from "../changes.js";
import type { Document } from "../document.js";
import { readRecords } from "../records.js";
import { type Alert, readAlerts } from "./alerts.js";
import type { Database } from "./databases.js";
import { readExport } from "./exports/index.js";
import { readSyslog } from "./exports/syslog.js";
import { type Commit, readGitLog } from "./git.js";
import { type Container, type Disk, type History, type Load, readContainers, readDisks } from "./hosts.js";
import { readDescriptions } from "./kubernetes/describe.js";
import { readEventRows, readListings } from "./kubernetes/listings.js";
import { isManifest, MAX_MANIFEST_CHARS, readManifests } from "./kubernetes/manifests.js";
import type { Capture } from "./kubernetes/objects.js";
import { readLogRecords } from "./log-records.js";
import { type Log, readLog } from "./logs.js";
import { type Probe, readTargets } from "./probes.js";
import { recordsOfRelease } from "./released.js";
import { readRows } from "./rows.js";
import { isFigures, readSeries, type Series } from "./series.js";
import { readSlowLog } from "./slow-log.js";
import { readTraces } from "./traces/index.js";
import type { Span } from "./traces/span.js";
import { readUnits, type Unit } from "./units.js";

export interface Window {
  since?: number;
  until?: number;
}

export interface Edge {
  caller: string;
  callee: string;
}

/** What one source holds. */
export interface Reading {
  /** Who calls whom, where the source says so itself, as spans and service-graph metrics do. */
  edges?: Edge[];
  /** The entities that its records are about, if they are not known from the fields below. */
  entities?: string[];
  changes?: Change[];
  capture?: Capture;
  containers?: Container[];
  histories?: History[];
  disks?: Disk[];
  loads?: Load[];
  probes?: Probe[];
  databases?: Database[];
  /** The addresses of scrape targets that were down all along. */
  longDown?: string[];
  units?: Unit[];
  alerts?: Alert[];
  series?: Series[];
  spans?: Span[];
  logs?: Log[];
  commits?: Commit[];
  changeEvents?: ChangeEvent[];
  /** Why it could not be understood, and the fix. */
  problem?: string;
  /** The problem is only that no reader knows the format, so a model can still read it. */
  needsModel?: boolean;
}

/** What kubectl and its MCP server print in place of a log or a list that does not exist. */
const NO_SUCH_LOG =
  /previous terminated container .* not found|is not valid for pod|Defaulted container "|^\s*$|^std(?:out|err):$|^No resources found|^# No events found$|^The pod \S+ in namespace \S+ has not logged any/;
const FAILED_CAPTURE =
  /^(?:Error: )?(?:Error from server|Error response from daemon|The connection to the server|Unable to connect to the server).*/;

/** Built-in tools that list names and figures. Their output may contain a word such as "error", but is never a log. */
const NEVER_A_LOG = /^(?:(?:prometheus|alertmanager|host)_\w+|loki_labels|dns_check|container_(?:list|stats))\(/;

const UNKNOWN_TABLE: Reading = {
  problem:
    "It is a table whose columns or rows the checks do not know. Name a model to have it read, or give Kubernetes objects with -o yaml.",
  needsModel: true,
};

const UNKNOWN_FIGURES: Reading = {
  problem: "It holds figures that the checks cannot place. Give them as a CSV with a header and a column of times.",
  needsModel: true,
};

/** Recognises a source by its content. */
export function read(document: Document, window: Window): Reading {
  const { lines, text, records = recordsOfRelease(document) } = document;
  if (records?.isCapture) return { ...read({ ...document, records: undefined }, window), problem: records.problem };
  if (records) return readRecords(document, records, window);
  if (document.hasBareReturns) return { problem: "Its lines end in a carriage return alone. Save it with LF or CRLF." };
  const said = lines.length > 50 ? lines : lines.filter((line) => !NO_SUCH_LOG.test(line));
  if (said.length === 0) return {};
  if (isLoggedError(document)) return readLog(document, window);
  if (said.every((line) => FAILED_CAPTURE.test(line)) || /^Command .* failed/.test(said[0] ?? "")) {
    return {
      problem: `It holds the error of the command that was to capture it. Mend that and capture it again: ${truncate(said.at(-1) ?? "", 200)}`,
    };
  }

  const traces = readTraces(document, window);
  if (traces) return traces;
  const commits = readGitLog(document);
  if (commits) return commits;
  const slowQueries = readSlowLog(document);
  if (slowQueries) return readLogRecords(document, slowQueries, window);
  const targets = readTargets(document);
  if (targets?.length) return { probes: targets };

  const capture = readDescriptions(document) ?? readEventRows(document);
  if (capture) return { capture };
  if (isManifest(document)) {
    if (text.length <= MAX_MANIFEST_CHARS) return readManifests(document);
    return { problem: "It is a manifest of over 3 MB. Capture one namespace, or use kubectl get -o wide." };
  }
  const alerts = readAlerts(document);
  if (alerts) return { alerts };
  const exported = readExport(document, window);
  if (exported) return exported;
  const series = readSeries(document, window);
  if (series) return series;

  const units = readUnits(document);
  if (units.length > 0) return { units };
  const tables = readTables(document);
  if (tables) return tables;
  const disks = readDisks(document);
  if (disks.length > 0) return { disks };

  if (NEVER_A_LOG.test(document.name)) return {};
  const syslog = readSyslog(document, window);
  if (syslog) return syslog;
  if (isFigures(lines)) return { ...readLog(document, window), ...UNKNOWN_FIGURES };
  if (!/^\s*[{[]\s*\n/.test(text.slice(0, 100))) return readLog(document, window);
  if (parseJson(text) !== undefined)
    return { problem: "It is JSON of a kind that the checks do not know. Name a model to have it read." };
  return /"(?:alerts|resultType)"/.test(text)
    ? { problem: "It is JSON that is cut off or malformed. Save it again, whole." }
    : readLog(document, window);
}

function readTables(document: Document): Reading | undefined {
  const headed = parseTables(document.lines);
  const tables = headed.length > 0 ? headed : readRows(document.lines);
  if (!tables.some(({ columns }) => columns.length > 2 || columns.includes("NAME"))) return undefined;
  const containers = readContainers(tables, document);
  const { capture, unread } = readListings(containers.length > 0 ? [] : tables, document);
  return { capture, containers, ...(unread > 0 && !NEVER_A_LOG.test(document.name) && UNKNOWN_TABLE) };
}

/** A container that runs kubectl logs its errors too. Those are about other objects than the pod. */
const isLoggedError = ({ name, text }: Document) =>
  /logs\(|\.log$/.test(name) &&
  /^Error from server \(\w+\): (?!pods|namespaces|container|previous|a container)[a-z.\d]+ (?:"|is forbidden)/.test(
    text,
  );
