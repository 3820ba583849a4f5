import { setImmediate as nextTick } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { type ClientTool, DynamicStructuredTool } from "@langchain/core/tools";
import { z } from "zod";
import { truncate } from "../../evidence/text.js";
import type { Call, Entry } from "../../journal/entries.js";
import type { Thread } from "../../journal/thread.js";
import { signatureOf } from "../../journal/writes.js";
import { callsOf } from "../../runtime/messages.js";
import { runOf } from "../../runtime/middleware.js";
import type { Run } from "../../runtime/run.js";
import { type Arguments, type ToolMeta, withMeta, withOrigin } from "../../tools/meta.js";
import { artifactOf } from "../../tools/records.js";
import { groupBy } from "../../util/collections.js";
import { errorOfKind, NoReplyError, ToolUnavailableError } from "../../util/errors.js";
import { resultsOf } from "../source-texts.js";

type Result = Extract<Entry, { type: "tool_result" }>;

const definitionSchema = z.object({
  function: z.object({ name: z.string(), description: z.string().default(""), parameters: z.looseObject({}) }),
});

type Definition = z.infer<typeof definitionSchema>["function"];

/** What the operator says of an MCP server's tool, by the server's own name for it. */
export type MetaOf = (server: string, tool: string) => ToolMeta | undefined;

const MAX_CALLS_LISTED = 5;

/** Stand-ins for the thread's tools. They answer from the recording, from `run`'s part of it first, and reach nothing. */
export function recordedTools(thread: Thread, run: readonly Entry[], metaOf?: MetaOf): ClientTool[] {
  const results = resultsOf(thread.entries) as Result[];
  const byTool = groupBy(results, ({ call }) => call.name);
  const answer = createAnswerer(thread, results.filter(cameFromTool), new Set(run.map(({ id }) => id)));
  const prepared = preparedArguments(thread.entries);
  const catalog = { current: [] as ClientTool[], down: [] };

  catalog.current = definitionsOf(thread.entries, byTool).map(({ name, description, ...definition }) => {
    const parameters = withDefaultsOptional(definition.parameters);
    const tool = new DynamicStructuredTool({
      name,
      description,
      schema: parameters,
      responseFormat: "content_and_artifact",
      func: (args, _run, config) =>
        answer({ id: String(Object(config).toolCallId), name, args: args as Arguments }, runOf(config ?? {})),
    });
    // Rules may name a server's tool without its prefix.
    const [, server, bare] = /^(.+?)__(.+)$/.exec(name) ?? [];
    if (server && bare)
      withOrigin(tool, { server, name: bare, inputSchema: parameters, hints: {}, trusted: false, catalog });
    const configured = server && bare ? metaOf?.(server, bare) : undefined;
    return withMeta(tool, {
      ...effectsOf(byTool.get(name) ?? []),
      prepareArguments: (args) => prepared.get(signatureOf({ name, args })) ?? args,
      ...configured,
    });
  });
  return catalog.current;
}

/** The tools as the model was last offered them. A tool that no model was offered gets a schema from its calls. */
function definitionsOf(entries: readonly Entry[], byTool: ReadonlyMap<string, Result[]>): Definition[] {
  const offered = entries
    .flatMap((entry) => (entry.type === "request" && entry.envelope?.tools) || [])
    .flatMap((tool) => definitionSchema.safeParse(tool).data?.function ?? []);
  const inferred = [...byTool].flatMap(([name, results]) => {
    // A model may have made the name up.
    if (!results.some(({ by }) => by)) return [];
    const names = results.flatMap(({ call }) => Object.keys(call.args));
    const properties = Object.fromEntries(names.map((argument) => [argument, {}]));
    return { name, description: "", parameters: { type: "object", properties } };
  });
  return [...new Map([...inferred, ...offered].map((definition) => [definition.name, definition])).values()];
}

/** A zod field with a default is offered as required, though its tool takes a call without it. */
const withDefaultsOptional = (schema: object): Definition["parameters"] =>
  JSON.parse(JSON.stringify(schema), (_key, node) => {
    if (!Array.isArray(node?.required)) return node;
    return {
      ...node,
      required: node.required.filter((name: string) => node.properties?.[name]?.default === undefined),
    };
  });

/** By a call as the model wrote it, the arguments that its tool's own `prepareArguments` made of them. */
function preparedArguments(entries: readonly Entry[]): Map<string, Arguments> {
  const prepared = new Map<string, Arguments>();
  let open = new Map<string | undefined, string>();
  const note = (id: string, args: Arguments) => {
    const written = open.get(id);
    if (written && open.delete(id)) prepared.set(written, args);
  };
  for (const entry of entries) {
    if (entry.type === "reply")
      open = new Map(entry.messages?.flatMap(callsOf).map((call) => [call.id, signatureOf(call)]));
    // The request comes before a person's edit.
    if (entry.type === "approval_requested") note(entry.approval.call.id, entry.approval.input);
    if (entry.type === "tool_result" && !entry.by && entry.outcome !== "not_executed")
      note(entry.call.id, entry.call.args);
  }
  return prepared;
}

/** A call has the effect that it had in the recording. A new one has the worst that any call of its tool had. */
function effectsOf(results: readonly Result[]): ToolMeta {
  const known = results.flatMap(({ call, effect }) => (effect ? { args: call.args, ...effect } : []));
  function like(args: Arguments) {
    // A recorded call need only be a part of `args`, which also has the schema's defaults.
    const parts = known.filter((one) => isDeepStrictEqual({ ...args, ...one.args }, args));
    const most = parts.reduce((count, one) => Math.max(count, Object.keys(one.args).length), 0);
    return parts.length > 0 ? parts.filter((one) => Object.keys(one.args).length === most) : known;
  }
  return {
    readOnly: (args) => like(args).every(({ readOnly }) => readOnly),
    destructive: (args) => like(args).some(({ destructive }) => destructive),
    needsApproval: (args) => like(args).some(({ needsApproval }) => needsApproval),
  };
}

const cameFromTool = ({ outcome, errorKind }: Result) =>
  outcome === "done" || outcome === "unknown" || Boolean(errorKind);

function createAnswerer(thread: Thread, results: readonly Result[], inRun: ReadonlySet<string>) {
  const places = new Map(results.map((result, place) => [result, place]));
  const byCall = groupBy(results, ({ call }) => signatureOf(call));
  const given = new Map<string, Map<string, Result | undefined>>();
  const waiting = new Set<{ place: number }>();

  /** A repeated call gets the next result, and at last the newest. A retry gets the same again. */
  function pick(call: Call, run: Run): Result | undefined {
    const signature = signatureOf(call);
    const all = byCall.get(signature) ?? [];
    const own = all.filter(({ id }) => inRun.has(id));
    const earlier = given.get(signature) ?? new Map<string, Result | undefined>();
    const { id, steps } = run.thread.progress.run;
    const attempt = `${id} ${steps} ${call.id}`;
    if (!earlier.has(attempt)) earlier.set(attempt, own[earlier.size] ?? own.at(-1) ?? all.at(-1));
    given.set(signature, earlier);
    return earlier.get(attempt);
  }

  /** Calls that overlap end in their recorded order, on which breakers and the source of a quote depend. */
  async function waitForTurn(place: number): Promise<void> {
    const own = { place };
    waiting.add(own);
    do await nextTick();
    while ([...waiting].some((other) => other.place < place));
    waiting.delete(own);
  }

  return async (call: Call, run: Run): Promise<[text: string, artifact: unknown]> => {
    const result = pick(call, run);
    if (!result) throw notRecorded(call, results);
    await waitForTurn(places.get(result) ?? 0);
    const { outcome, errorKind = "unexpected", reason = "", evidence } = result;
    if (outcome !== "done") throw outcome === "unknown" ? new NoReplyError(reason) : errorOfKind(errorKind, reason);
    const records = await thread.readRecords(evidence);
    return [(await thread.readEvidence(evidence?.id ?? "")) ?? "", records && artifactOf(records)];
  };
}

function notRecorded({ name }: Call, results: readonly Result[]): Error {
  const known = results
    .filter(({ call }) => call.name === name)
    .map(({ call }) => truncate(JSON.stringify(call.args), 200));
  const listed = [...new Set(known)].slice(0, MAX_CALLS_LISTED).join(", ");
  const others = listed ? `It has results of ${name} for: ${listed}` : `It has none of ${name}`;
  return new ToolUnavailableError(`this is a replay, and the recording has no result of this call. ${others}`);
}
