import { z } from "zod";
import { countOf } from "../../evidence/text.js";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { defineServer, readTool } from "../../tools/mcp/server.js";
import { LlmRecoverableError } from "../../util/errors.js";
import type { BackendConfig } from "../shared/backend.js";
import { excerpt, firstOf, withProblem } from "../shared/format.js";
import { describeWindow, parseWindow, timeInput, windowInput, withSoftDeadline } from "../shared/times.js";
import { connectToStore } from "./connect.js";
import { sampleTraces } from "./sample.js";
import { showTrace } from "./show.js";
import { formatTraces, tracesOf } from "./trace.js";

/** The first look has 15 s in all, and part of a sample is better than none. */
const SAMPLE_MILLIS = 10_000;
const MAX_NAMES = 2_000;

const nameInput = z.string().min(1).max(300);

/**
 * Reads services and traces from Jaeger or Tempo. Only `traces_sample` hands its spans to the analysis, because traces that
 * somebody picked would skew the comparison of before and after.
 */
export function tracesServer(config: BackendConfig, env = process.env): BuiltInServer {
  const connect = connectToStore(config, env);

  return defineServer("traces", {
    traces_services: readTool({
      description: "Lists the services that send traces.",
      input: windowInput,
      async run(times, { signal }) {
        const { store, services } = await connect(parseWindow(times), signal);
        const [shown, note] = firstOf(services, MAX_NAMES, "The others can be searched too.");
        const heading = `${store.name} has traces of ${countOf(services.length, "service")}.`;
        return withProblem([heading, ...shown.map((name) => excerpt(name, 300)), ...note]);
      },
    }),

    traces_search: readTool({
      description: "Finds traces that pass through a service. Gives each one's longest step and first failure.",
      input: {
        service: nameInput,
        operation: nameInput.optional(),
        minMillis: z.int().min(0).optional().describe("The service's span took at least this long."),
        onlyErrors: z.boolean().optional(),
        ...windowInput,
        limit: z.int().min(1).max(100).default(20),
      },
      async run({ since, until, ...search }, { signal }) {
        const range = parseWindow({ since, until });
        const { store, services } = await connect(range, signal);
        const { spans, problem } = await store.search({ ...search, ...range }, signal);
        const traces = tracesOf(spans).slice(-search.limit);
        if (traces.length > 0) {
          const more = traces.length === search.limit ? ["[More may match. Do not derive rates from these.]"] : [];
          return withProblem([formatTraces(traces), ...more], problem);
        }
        if (services.includes(search.service))
          return withProblem([`No trace matches ${describeWindow(range)}.`], problem);
        throw new LlmRecoverableError(
          `${store.name} knows no such service. It has: ${excerpt(services.join(", "), 1_000) || "none"}.`,
        );
      },
    }),

    traces_get: readTool({
      description: "Shows one trace as its critical path: the spans that the request waited for, with their own time.",
      input: { id: z.string().regex(/^[\da-fA-F]{1,32}$/, "must be a trace's id, in hex") },
      async run({ id }, { signal }) {
        const { store } = await connect(parseWindow({}), signal);
        const { spans, problem } = await store.trace(id, signal);
        const [trace] = tracesOf(spans);
        if (!trace)
          throw new LlmRecoverableError(`${store.name} has no trace ${id}. Not every request's trace is kept.`);
        const missing = trace.isBroken ? "Some spans of this trace are missing, so its path may be wrong." : undefined;
        return withProblem([showTrace(trace)], problem ?? missing);
      },
    }),

    traces_sample: readTool({
      description: "Samples traces from before and after an onset, for the checks to compare.",
      input: {
        ...windowInput,
        onset: timeInput.describe("When the trouble began, if that is known."),
        services: z.array(nameInput).max(MAX_NAMES).default([]).describe("Default: the entry services."),
      },
      async run({ onset, services: named, ...times }, { signal }) {
        const range = parseWindow(times);
        return withSoftDeadline({ ms: SAMPLE_MILLIS, signal }, async (deadline) => {
          const { store, services } = await connect(range, signal);
          const sampling = { range, named, services, onset: onset ? parseWindow({ until: onset }).end : undefined };
          return sampleTraces(store, sampling, deadline);
        });
      },
    }),
  });
}
