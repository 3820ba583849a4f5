import { z } from "zod";
import type { Records } from "../../analysis/records.js";
import { countOf } from "../../evidence/text.js";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { defineServer, readTool } from "../../tools/mcp/server.js";
import { LlmRecoverableError, ToolUnavailableError } from "../../util/errors.js";
import { withProblem } from "../shared/format.js";
import { describeWindow, parseWindow, type TimeRange, windowInput, withSoftDeadline } from "../shared/times.js";
import type { Output } from "../source.js";
import { openClient, type Query } from "./client.js";
import { type Config, fieldName, queryString } from "./config.js";
import { countLines, formatCounts } from "./counts.js";
import { type Field, formatFields, type Logs, matching, noteUntimed, openLogs, queryFor } from "./fields.js";
import { MAX_LINES, NO_SERVICE, readLines, servicesIn } from "./lines.js";
import { sampleLogs } from "./sample.js";
import { withTrouble } from "./trouble.js";

/** The first look has 15 s in all, and some pages of a sample are better than none. */
const SAMPLE_MILLIS = 13_000;

const matchInput = {
  query: queryString
    .optional()
    .describe('In Lucene\'s syntax, such as service.name:api AND "timed out". Default: all.'),
  onlyErrors: z.boolean().optional(),
  ...windowInput,
};

/** Reads log lines, their counts and their fields from Elasticsearch or OpenSearch. */
export function elasticsearchServer(config: Config, env = process.env): BuiltInServer {
  const clientFor = openClient(config, env);
  const open = (signal: AbortSignal) => openLogs(clientFor(signal), config);

  return defineServer("elasticsearch", {
    elasticsearch_search: readTool({
      description: "Searches the logs in Elasticsearch. Gives lines in time order.",
      input: {
        ...matchInput,
        limit: z.int().min(1).max(MAX_LINES).default(1_000),
        keep: z.enum(["newest", "oldest"]).default("newest").describe("Which lines, when there are more than limit."),
        show: z.array(fieldName).max(20).default([]).describe("Fields to show beside each message."),
      },
      async run({ limit, keep, show, since, until, ...match }, { signal }) {
        const [range, logs] = [parseWindow({ since, until }), await open(signal)];
        const lines = await select(logs, match, (clauses) =>
          readLines(logs, { query: queryFor(logs, range, clauses), limit, keep, show }),
        );
        const edge = lines.logs.at(keep === "newest" ? 0 : -1)?.time;
        if (edge === undefined) return toOutput(logs, [sayNone(range)]);
        if (lines.count < lines.total) {
          const rest = keep === "newest" ? { ...range, end: edge } : { ...range, start: edge };
          const [since, until] = [rest.start, rest.end].map((time) => new Date(time).toISOString());
          logs.problems.add(
            `Only the ${keep} ${lines.count} of ${countOf(lines.total, "line")} were read. The rest are in since=${since} until=${until}.`,
          );
        }
        const pickedLogs = match.query || match.onlyErrors ? servicesIn(lines) : [];
        return toOutput(logs, lines.text, { logs: lines.logs, pickedLogs });
      },
    }),

    elasticsearch_count: readTool({
      description: "Counts matching log lines over time, for each of the commonest values of a field.",
      input: { ...matchInput, by: fieldName.optional().describe("Default: the service.") },
      async run({ by, since, until, ...match }, { signal }) {
        const [range, logs] = [parseWindow({ since, until }), await open(signal)];
        const fields = by ? [findCountable(logs, by)] : logs.layout.services;
        const counts = await select(logs, match, (clauses) => countLines(logs, range, clauses, fields));
        return toOutput(logs, counts.total > 0 ? formatCounts(counts, range) : [sayNone(range)]);
      },
    }),

    elasticsearch_fields: readTool({
      description: "Lists the fields of the logs, with their types.",
      input: { search: fieldName.optional().describe("A part of the name.") },
      async run({ search }, { signal }) {
        const logs = await open(signal);
        await Promise.all([noteUntimed(logs), checkNewest(logs)]);
        return toOutput(logs, formatFields(logs, search));
      },
    }),

    elasticsearch_sample: readTool({
      description: "Reads all log lines of a time or, of a service that writes many, its errors.",
      input: windowInput,
      async run(times, { signal }) {
        const range = parseWindow(times);
        const reason = new ToolUnavailableError(
          `Elasticsearch did not answer in ${SAMPLE_MILLIS / 1_000} s. Check the cluster, or narrow elasticsearch.index.`,
        );
        return withSoftDeadline({ ms: SAMPLE_MILLIS, signal, reason }, async (deadline) => {
          const logs = await open(deadline);
          const { text, records } = await sampleLogs(logs, range);
          return toOutput(logs, text, records);
        });
      },
    }),
  });
}

function select<Result>(
  logs: Logs,
  { query, onlyErrors }: { query?: string | undefined; onlyErrors?: boolean | undefined },
  read: (clauses: Query[]) => Promise<Result>,
): Promise<Result> {
  return onlyErrors ? withTrouble(logs, (trouble) => read([...matching(query), trouble])) : read(matching(query));
}

/** A mapping may name fields that no document fills, so only lines show whether the layout fits. */
async function checkNewest(logs: Logs): Promise<void> {
  const lines = await readLines(logs, { query: queryFor(logs, parseWindow({})), limit: 50, keep: "newest" });
  if (lines.count === 0) {
    logs.problems.add(
      "It has no line of the last hour. Check elasticsearch.index, elasticsearch.filter and what ships the logs.",
    );
  } else if (lines.logs.every(({ service }) => service === NO_SERVICE)) {
    logs.problems.add("Its newest lines name no service. Set elasticsearch.fields.service.");
  }
}

function findCountable({ layout }: Logs, name: string): Field {
  const field = layout.all.find((one) => one.countable && (one.name === name || one.countable === name));
  if (field) return field;
  throw new LlmRecoverableError(
    `Lines cannot be counted by ${JSON.stringify(name)}. elasticsearch_fields lists the fields that are countable.`,
  );
}

const sayNone = (range: TimeRange) =>
  `No lines match ${describeWindow(range)}. A field may be wrong (see elasticsearch_fields), or the logs may not have arrived.`;

const toOutput = ({ problems }: Logs, lines: readonly string[], records?: Records): Output =>
  withProblem(lines, [...problems].join(" "), records);
