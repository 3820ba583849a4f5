import type { ChangeEvent } from "./changes.js";
import type { Document, Source } from "./document.js";
import type { DatabaseRecord } from "./readers/databases.js";
import { type CommitRecord, toCommit } from "./readers/git.js";
import type { Figure, History } from "./readers/hosts.js";
import type { Edge, Reading, Window } from "./readers/index.js";
import { type LogRecord, readLogRecords } from "./readers/log-records.js";
import type { Probe } from "./readers/probes.js";
import { readSampledSpans } from "./readers/traces/index.js";
import type { SpanData } from "./readers/traces/span.js";
import { readSeriesRecords, type SeriesRecord } from "./series/records.js";

/** A record as a tool hands it over. In place of a quote it has the line of the tool's text that shows it, from 1. */
export type Placed<Item> = Omit<Item, "quote"> & { line: number };

/**
 * What a built-in tool hands over beside its text, so that the analysis never parses our own prose. It is plain JSON, and is
 * masked and stored with the output. Stored records are read by later releases, so add fields and never change one.
 */
export interface Records {
  /** What the answer leaves unseen, and the fix. It becomes a blind spot, and the other records still count. */
  problem?: string | undefined;
  /** Facts about a file from the files server. The file's own text is still read by its content. */
  files?: FileRecord[];
  /** The text is in another program's own format, such as kubectl's, and is read as a file would be. */
  isCapture?: boolean;
  probes?: Placed<Probe>[];
  commits?: CommitRecord[];
  changeEvents?: Placed<ChangeEvent>[];
  databases?: DatabaseRecord[];
  logs?: LogRecord[];
  /** The services in `logs` of which only some lines were picked, such as their errors. */
  pickedLogs?: string[];
  series?: SeriesRecord[];
  edges?: Edge[];
  /** A sample, whose counts are not rates. */
  spans?: Placed<SpanData>[];
  loads?: { host: string; perCore?: Placed<Figure> | undefined; memory?: Placed<Figure> | undefined }[];
  histories?: (Omit<History, "quotes"> & { lines: number[] })[];
}

/** What the text of a file does not say of itself. */
export interface FileRecord extends Pick<Source, "name" | "timeZone"> {
  /** In milliseconds, how far its last time, read as UTC, is ahead of when the file was written. 0 shows that it is in UTC. */
  skew?: number | undefined;
  /** How many lines at the end of the output are the server's remarks, and not the file's. */
  remarks?: number | undefined;
  /** The output is one stretch of the file, perhaps after its first line as a header. `span` is that of the whole file. */
  part?: Pick<Source, "holds"> & {
    firstLine?: number | undefined;
    hasHeader: boolean;
    span?: Required<Window> | undefined;
  };
}

/** Gives each record its quote. */
export function readRecords(document: Document, records: Records, window: Window): Reading {
  const quoted = <Item extends { line: number }>({ line, ...item }: Item) => ({ ...item, quote: document.cite(line) });
  return {
    ...(records.logs && readLogRecords(document, records.logs, window, { picked: records.pickedLogs })),
    ...(records.series && readSeriesRecords(document, records.series, window)),
    ...(records.edges && { edges: records.edges }),
    ...(records.spans && readSampledSpans(document, records.spans)),
    commits: records.commits?.map((commit) => toCommit(commit, document)),
    changeEvents: records.changeEvents?.map(quoted),
    problem: records.problem,
    probes: records.probes?.map(quoted),
    databases: records.databases?.map((database) => ({ ...database, cite: document.cite })),
    loads: records.loads?.map(({ host, perCore, memory }) => ({
      host,
      perCore: perCore && quoted(perCore),
      memory: memory && quoted(memory),
    })),
    histories: records.histories?.map(({ lines, ...rest }) => ({
      ...rest,
      quotes: lines.map((at) => document.cite(at)),
    })),
  };
}
