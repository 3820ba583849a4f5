import { loadRunbooks } from "../../diagnosis/runbooks/load.js";
import { countOf } from "../../evidence/text.js";
import { createPolicy } from "../../governance/policy.js";
import { RULE_LISTS } from "../../governance/rules/parse.js";
import { createModel } from "../../models/create.js";
import { finishProblem } from "../../models/failures.js";
import { withOutputLimit } from "../../models/output-limit.js";
import { splitSpec } from "../../models/spec.js";
import type { Settings } from "../../settings/load.js";
import { liveConfigOf, type SourcesConfig, sourcesOf } from "../../sources/index.js";
import type { CheckResult } from "../../sources/source.js";
import { within } from "../../util/deadline.js";
import { messageOf } from "../../util/errors.js";
import { listEntities } from "./entities.js";
import { checkSecrets } from "./secrets.js";
import { type Survey, surveyTools } from "./tools.js";

interface Check {
  status: CheckResult[0];
  subject: string;
  text: string;
}

const MODEL_TIMEOUT_MS = 60_000;
const PROBE_TOKENS = 1_000;
const PROBE_TOOL = {
  type: "function",
  function: { name: "ping", description: "Confirms the connection.", parameters: { type: "object", properties: {} } },
};

/** Runs all checks at once, and yields them in a fixed order as they end. One that fails stops no other. */
export async function* runChecks(settings: Settings): AsyncGenerator<Check> {
  const survey = surveyTools(settings);
  const checks = {
    config: () => [checkConfig(settings)],
    sources: () =>
      checkSources({ sources: settings.sources, permissions: settings.permissions, hidden: settings.hidden }),
    live: () => checkSources(liveConfigOf(settings)),
    entities: () => listEntities(settings),
    runbooks: () => checkRunbooks(settings),
    servers: async () => checkServers(settings, await survey),
    rules: async () => checkRules(settings, await survey),
    model: () => checkModel(settings),
  };
  const running = Object.entries(checks).map(async ([subject, check]): Promise<Check[]> => {
    try {
      return (await check()).map(([status, text]) => ({ status, subject, text }));
    } catch (error) {
      return [{ status: "FAIL", subject, text: messageOf(error) }];
    }
  });
  for (const results of running) yield* await results;
  yield* checkSecrets(settings).map(([status, text]) => ({ status, subject: "secrets", text }));
}

const warn = (text: string): CheckResult => ["warn", text];

const checkConfig = ({ file }: Settings): CheckResult => [
  "ok",
  file ?? "None, so the defaults apply. `oncall init` writes one.",
];

export const checkSources = async (config: SourcesConfig) =>
  (await Promise.all(sourcesOf(config).map((source) => source.checkHealth()))).flat();

async function checkRunbooks({ runbooks }: Settings): Promise<CheckResult[]> {
  const { all, warnings } = await loadRunbooks(runbooks);
  const own = all.filter(({ shipped }) => !shipped).length;
  return [["ok", `${own} of your own, and ${all.length - own} shipped.`], ...warnings.map(warn)];
}

function checkServers({ mcpServers }: Settings, { profiles, down, warnings }: Survey): CheckResult[] {
  const results = Object.keys(mcpServers).flatMap((name): CheckResult[] => {
    const outage = down.find(({ server }) => server === name);
    if (outage) return [["FAIL", `${name} is down: ${outage.reason.replace(/\.?$/, ".")} Check mcpServers.${name}.`]];
    const tools = profiles.filter(({ origin }) => origin?.server === name);
    const heldBack = tools
      .filter(({ origin }) => origin?.hints.readOnlyHint && !origin.trusted)
      .filter(({ meta }) => meta.readOnly === undefined && !meta.destructive);
    const listed: CheckResult = [tools.length > 0 ? "ok" : "warn", `${name} has ${countOf(tools.length, "tool")}.`];
    if (heldBack.length === 0) return [listed];
    const names = heldBack.map((tool) => tool.name).join(", ");
    const fix = `If you vouch for it, set mcpServers.${name}.trusted to true.`;
    return [listed, ["warn", `${name} is not trusted, so these reads count as writes: ${names}. ${fix}`]];
  });
  return [...results, ...warnings.map(warn)];
}

function checkRules(settings: Settings, { profiles, down }: Survey): CheckResult[] {
  const { permissions } = settings;
  const warnings = createPolicy(permissions).check(profiles, { downServers: down.map(({ server }) => server) });
  const count = RULE_LISTS.flatMap((list) => permissions[list] ?? []).length;
  return [
    ["ok", `Mode ${permissions.mode}, ${countOf(count, "rule")}.`],
    ...[...warnings, ...sourcesOf(settings).flatMap((source) => source.warnings)].map(warn),
  ];
}

/** One small real request, which shows that the key, the name and tool calls all work. */
async function checkModel({ model: spec, providers }: Settings): Promise<CheckResult[]> {
  if (!spec) return [["warn", "None, so reports only list what stands out. Set model in the config, or ONCALL_MODEL."]];
  const model = await createModel(spec, { providers });
  const onTimeout = () => new Error(`${spec} gave no reply in ${MODEL_TIMEOUT_MS / 1000} s. Check its server.`);
  const reply = await within({ timeoutMs: MODEL_TIMEOUT_MS, timeoutError: onTimeout }, (signal) => {
    const options = { signal, maxRetries: 0, tools: [PROBE_TOOL] };
    return withOutputLimit(model, PROBE_TOKENS).invoke("Call the tool ping.", options);
  });

  const reason = reply.response_metadata.finish_reason;
  if (finishProblem(reason))
    return [["FAIL", `${spec} ended its reply with "${reason}". Try again, or name another model.`]];
  const called = [...(reply.tool_calls ?? []), ...(reply.invalid_tool_calls ?? [])].length > 0;
  const results: CheckResult[] = [
    called
      ? ["ok", `${spec} answers and calls tools.`]
      : ["warn", `${spec} answers, but did not call the tool that it was asked to. Check that it supports tool calls.`],
  ];
  if (!model.profile.maxInputTokens) {
    const key = `providers.${splitSpec(spec).provider}.contextWindow`;
    results.push(["warn", `The window of ${spec} is unknown. If it is under 32,000 tokens, set ${key}.`]);
  }
  return results;
}
