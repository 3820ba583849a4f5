import { toLogRecord } from "../../analysis/readers/exports/fields.js";
import { workloadOf } from "../../analysis/readers/kubernetes/cluster.js";
import type { LogRecord } from "../../analysis/readers/log-records.js";
import { statesLevel } from "../../evidence/logs/message.js";
import { redact } from "../../evidence/redact.js";
import { countOf, truncate } from "../../evidence/text.js";
import { unique } from "../../util/collections.js";
import { messageOf } from "../../util/errors.js";
import { ReplyTooLargeError } from "../shared/backend.js";
import { excerpt } from "../shared/format.js";
import type { Hit, Query } from "./client.js";
import { type Logs, parentOf } from "./fields.js";

export interface Search {
  query: Query;
  limit: number;
  keep: "newest" | "oldest";
  /** Further fields to show. */
  show?: string[];
}

export interface Lines {
  /** Oldest first, and one record for each. */
  text: string[];
  logs: LogRecord[];
  /** How many documents those are, of how many that match. */
  count: number;
  total: number;
}

interface Entry extends Omit<LogRecord, "line"> {
  time: number;
  /** No field of it is known as a message. */
  isRaw: boolean;
}

/** An index refuses to page further. */
export const MAX_LINES = 10_000;
/** Documents in a page. `small` is used once a usual page has passed the limit on a reply's size. */
const PAGE = { usual: 1_000, small: 50 };
const MAX_MESSAGE_CHARS = 50_000;
const MAX_CHARS = 8_000_000;
export const NO_SERVICE = "logs";

/** Reads page after page. When a later page fails, it gives what it has. */
export async function readLines(logs: Logs, { query, limit, keep, show = [] }: Search): Promise<Lines> {
  const { time } = logs.layout;
  const order = keep === "newest" ? "desc" : "asc";
  const request = {
    query,
    // The lines of one instant, such as those of a stack trace, stay in the order in which their shard took them.
    sort: [{ [time]: { order, unmapped_type: "date", numeric_type: "date_nanos" } }, { _doc: order }],
    // The source may spell a time in any format, or with no zone.
    docvalue_fields: [{ field: time, format: "epoch_millis" }],
  };
  // Entries are keyed by id, because a document that arrives meanwhile pushes another onto the next page too.
  const found = new Map<string, Entry>();
  let [from, total, chars, page] = [0, 1, 0, PAGE.usual];
  while (from < Math.min(total, limit) && chars < MAX_CHARS) {
    try {
      const size = Math.min(page, limit - from);
      const reply = await logs.search({ ...request, from, size, track_total_hits: from === 0 });
      if (from === 0) total = reply.total;
      for (const hit of reply.hits) {
        const entry = toEntry(hit, logs, show);
        found.set(`${hit._index} ${hit._id}`, entry);
        chars += entry.message.length;
      }
      from = reply.hits.length < size ? Infinity : from + size;
    } catch (error) {
      if (page === PAGE.usual && error instanceof ReplyTooLargeError) page = PAGE.small;
      else if (found.size === 0) throw error;
      else {
        logs.problems.add(`A later page of the search is missing. ${messageOf(error)}`);
        break;
      }
    }
  }

  const entries = keep === "newest" ? [...found.values()].reverse() : [...found.values()];
  const raw = entries.filter(({ isRaw }) => isRaw).length;
  if (raw > entries.length / 2) {
    logs.problems.add(`No message was found in ${countOf(raw, "document")}. Set elasticsearch.fields.message.`);
  }
  return { ...render(entries), count: entries.length, total };
}

export const servicesIn = ({ logs }: Lines) => unique(logs.flatMap(({ service }) => service ?? []));

/** A path's parts may be nested or dotted, in any mix. */
function valueAt(source: unknown, path: string | undefined): unknown {
  if (path === undefined || typeof source !== "object" || source === null) return undefined;
  for (const [key, value] of Object.entries(source)) {
    const isAbove = path.startsWith(`${key}.`);
    const found =
      key === path || `${key}.keyword` === path
        ? value
        : isAbove
          ? valueAt(value, path.slice(key.length + 1))
          : undefined;
    if (found !== undefined) return found;
  }
  return undefined;
}

function toEntry({ _source: source, fields }: Hit, { config, layout }: Logs, show: readonly string[]): Entry {
  const { message, service, level } = config.fields ?? {};
  const parts = Object.entries({ message, serviceName: service, logLevel: level });
  const own = Object.fromEntries(
    parts.map(([key, path]) => [key, valueAt(source, path)]).filter(([, value]) => value !== undefined),
  );
  // `own` goes first so that `toLogRecord` prefers its keys, and last so that its values win.
  const merged = { ...own, ...source, ...own };
  const known = toLogRecord(merged, 0);
  // A blank line that was logged has the field, and nothing in it.
  const isRaw = !known && layout.messages.every(({ name }) => valueAt(source, name) === undefined);
  const record = known ?? toLogRecord({ ...merged, message: isRaw ? JSON.stringify(source) : "(blank)" }, 0);
  const shown = Object.fromEntries(show.map((name) => [parentOf(name), valueAt(source, name) ?? null]));
  const said = truncate(redact((record?.message ?? "").replace(/\r\n?/g, "\n")), MAX_MESSAGE_CHARS);
  return {
    ...record,
    isRaw,
    time: Math.floor(Number(fields[layout.time]?.[0])),
    service: record?.service && nameOf(record.service),
    message: show.length > 0 ? said.replace(/$/m, () => ` ${excerpt(JSON.stringify(shown), 2_000)}`) : said,
  };
}

/** A service's name as one word, and a pod's as that of its workload. */
export const nameOf = (service: string) =>
  workloadOf(service.replace(/[^\p{L}\d_.-]+/gu, "-").replace(/^-|-$/g, "")).slice(0, 64);

/** As `docker compose logs` writes it, which digests read. Each line has the prefix, so that none can pass for a note. */
function render(entries: readonly Entry[]): Pick<Lines, "text" | "logs"> {
  const rows = entries.flatMap(({ time, service, level, traceId, message }) =>
    message.split("\n").map((line, at) => {
      const isBare = at === 0 && level !== undefined && !/^[{\s]/.test(line) && !statesLevel(line);
      const prefix = `${service || NO_SERVICE}  | ${new Date(time).toISOString()} ${isBare ? `${`${level}`.toUpperCase()} ` : ""}`;
      return { prefix, line, record: { time, service: service || NO_SERVICE, ...(at === 0 && { level, traceId }) } };
    }),
  );
  if (rows.length === 0) return { text: [], logs: [] };
  // The text is masked again as a whole, because a shipper may have made a document of each line of a private key.
  const text = redact(rows.map(({ prefix, line }) => prefix + line).join("\n")).split("\n");
  const logs = rows.map(({ prefix, record }, at) => ({
    ...record,
    line: at + 1,
    message: text[at]?.slice(prefix.length) ?? "",
  }));
  return { text, logs };
}
