import { z } from "zod";
import { describeRule, hasExpired, type IgnoreRule, ignoreSchema } from "../analysis/ignore.js";
import { servicesSchema } from "../analysis/services.js";
import { redact } from "../evidence/redact.js";
import { readEvidenceTool } from "../runtime/context/read-evidence.js";
import { createEmitter } from "../runtime/events.js";
import type { Middleware } from "../runtime/middleware.js";
import type { AgentParams } from "../runtime/params.js";
import { createSetup } from "../runtime/setup.js";
import { isDelegate } from "../runtime/subagents/tools.js";
import { notesSchema } from "../settings/notes.js";
import { loginPaths } from "../settings/paths.js";
import { secretPaths } from "../settings/secrets.js";
import { changeEventsSource } from "../sources/changes/events.js";
import { givenSchema } from "../sources/files/schema.js";
import { liveSourcesSchema, sourcesOf } from "../sources/index.js";
import { presetFirstLook } from "../sources/kubernetes/preset.js";
import { connectServers } from "../tools/mcp/connect.js";
import { catalogOf } from "../tools/meta.js";
import { UserFixableError } from "../util/errors.js";
import { answerMiddleware } from "./answer/middleware.js";
import { smallModelsMiddleware } from "./answer/small-models.js";
import { BACKGROUND_TOOLS } from "./background/tasks.js";
import { computingToolsBeside } from "./computing.js";
import { firstLookMiddleware } from "./first-look/middleware.js";
import type { InternalDiagnoser, InternalOptions } from "./internal.js";
import { memoryMiddleware } from "./memory/middleware.js";
import type { DiagnoserOptions } from "./options.js";
import { diagnose, look, resume } from "./requests.js";
import { loadRunbooks } from "./runbooks/load.js";
import { runbooksMiddleware } from "./runbooks/middleware.js";
import { loadToolsTool, toolSearchMiddleware } from "./tool-search.js";

/** Loads the runbooks and connects to the servers. Throws a UserFixableError for an option that cannot work. */
export async function createDiagnoser(options: InternalOptions = {}): Promise<InternalDiagnoser> {
  const {
    sources: files = [],
    mcpServers,
    runbooks: paths,
    notes,
    services,
    ignore,
    clusters = [],
    hidden = [],
    gaps,
    recorded,
    signal,
    ...rest
  } = options;
  const given: typeof rest = Object.fromEntries(
    Object.entries(rest).filter(([key]) => !(key in liveSourcesSchema.shape)),
  );
  const { tools = [], permissions } = given;
  const warn = warnerOf(options);
  const model = await modelOf(options);
  const knowledge = { notes: check(notesSchema.optional(), notes, ["notes"]), runbooks: await loadRunbooks(paths) };
  const known = check(servicesSchema.optional(), services, ["services"]);
  const noise = check(ignoreSchema.default([]), ignore, ["ignore"]);
  // A replay keeps the rules that held when it was recorded.
  const holds = (rule: IgnoreRule) => recorded !== undefined || !hasExpired(rule);
  knowledge.runbooks.warnings.forEach(warn);
  for (const rule of noise.filter((rule) => !holds(rule))) {
    warn(`ignore: the rule for lines ${describeRule(rule)} ended on ${rule.until}. Remove it, or move its until.`);
  }
  const live = check(liveSourcesSchema, options);
  const sources = sourcesOf({
    ...live,
    sources: check(z.array(givenSchema), files, ["sources"]),
    permissions,
    maxResultChars: given.limits?.maxResultChars,
    hidden: [...hidden, ...loginPaths(mcpServers), ...secretPaths(live)],
  });
  const changeEvents = given.journal?.changeEvents?.bind(given.journal);
  if (changeEvents) sources.push(changeEventsSource(changeEvents));
  sources.flatMap(({ warnings }) => warnings).forEach(warn);
  const builtIn = await Promise.all(sources.map((source) => source.open()));
  const connection = await connectServers({ builtIn, outside: mcpServers }, { onWarning: warn, signal });

  const looks = [...sources, ...clusters.map((cluster) => presetFirstLook(cluster, () => connection.tools))];
  if (gaps?.length) looks.push({ firstLook: async () => ({ calls: [], gaps }) });
  const downServers = () => [...connection.down, ...(catalogOf(tools)?.down ?? [])];
  // In a replay the middleware is our own, and is no reason to withhold a tool.
  const programs = recorded ? [] : ((given.middleware ?? []) as Middleware[]);
  const computing = computingToolsBeside([...tools, ...connection.tools], programs);
  const own: Middleware[] = [
    { name: "servers", tools: connection.tools },
    firstLookMiddleware({ ...knowledge, hasModel: Boolean(model), sources: looks, downServers, recorded }),
    answerMiddleware,
    { name: "computing", tools: computing },
    runbooksMiddleware(knowledge.runbooks),
    ...(given.journal?.threads ? [memoryMiddleware()] : []),
    toolSearchMiddleware,
    smallModelsMiddleware,
  ];
  const params: AgentParams = {
    startToolsEarly: true,
    ...given,
    model: model ?? "none",
    permissions: { ...permissions, mode: permissions?.mode ?? "ask_destructive" },
    redact: true,
    middleware: [
      ...own.map((one) => ({ ...one, coversDelegates: false })),
      ...((given.middleware ?? []) as readonly Middleware[]),
    ],
  };
  const secondHand = [readEvidenceTool, loadToolsTool, ...knowledge.runbooks.tools, ...tools.filter(isDelegate)];
  const names = [...[...secondHand, ...computing].map(({ name }) => name), ...BACKGROUND_TOOLS];
  const roles = recorded?.roles ?? { hasFiles: files.length > 0, secondHand: names };

  try {
    const setup = {
      ...createSetup(params),
      spanName: "oncall",
      modelSpec: typeof options.model === "string" ? options.model : undefined,
    };
    const agent = {
      params,
      roles,
      services: known,
      ignoreNow: () => noise.filter(holds),
      setup: model ? setup : { ...setup, model: onlyIfChanged(setup.model) },
    };
    return {
      diagnose: (request = {}) => diagnose(agent, request),
      resume: (request) => resume(agent, request),
      look: (incident, signal) => look(agent, incident, signal),
      downServers,
      close: connection.close,
    };
  } catch (error) {
    await connection.close();
    throw error;
  }
}

/** A model's name is resolved now, so that a missing key shows before an incident does. */
async function modelOf({ model, resolveModel }: DiagnoserOptions) {
  if (typeof model !== "string") return model;
  return resolveModel ? resolveModel(model) : (await import("../models/create.js")).createModel(model);
}

/** For a diagnoser with no model: it loads one only for a thread whose model was changed by name. */
function onlyIfChanged<Model>(load: (name: string) => Promise<Model>) {
  return async (changedTo: string | undefined) => {
    if (changedTo !== undefined) return load(changedTo);
    throw new UserFixableError("This run was begun with a model, and none is named now. Name one, and resume it.");
  };
}

function check<Value>(schema: z.ZodType<Value>, given: unknown, path: string[] = []): Value {
  const { data, error } = schema.safeParse(given);
  const [issue] = error?.issues ?? [];
  if (issue) throw new UserFixableError(`${z.core.toDotPath([...path, ...issue.path])}: ${issue.message}`);
  return data as Value;
}

function warnerOf({ onEvent, logger }: DiagnoserOptions): (message: string) => void {
  const emit = createEmitter(onEvent, logger);
  return (message) =>
    onEvent || logger ? emit({ type: "warning", message: redact(message) }) : process.emitWarning(redact(message));
}
