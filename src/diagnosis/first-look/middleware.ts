import { HumanMessage } from "@langchain/core/messages";
import { redact } from "../../evidence/redact.js";
import { countOf, splitLines, truncate } from "../../evidence/text.js";
import { readEvidenceTool } from "../../runtime/context/read-evidence.js";
import { type Middleware, runOf } from "../../runtime/middleware.js";
import { type Model, windowOf } from "../../runtime/model/binding.js";
import type { Run } from "../../runtime/run.js";
import type { Notes } from "../../settings/notes.js";
import type { Source, ToolCall } from "../../sources/source.js";
import { messageOf, UserFixableError } from "../../util/errors.js";
import type { Alert } from "../alert.js";
import { isSmall } from "../answer/small-models.js";
import type { InternalOptions, InternalRunOptions } from "../internal.js";
import { maskData } from "../mask.js";
import { remember, rememberAgain } from "../memory/recall.js";
import { notesFor } from "../notes.js";
import { instructionsFor } from "../prompt.js";
import { firstLookReport } from "../report/build.js";
import type { Report } from "../report/report.js";
import { checksFor } from "../runbooks/checks.js";
import { findByName } from "../runbooks/find.js";
import type { Runbooks } from "../runbooks/load.js";
import { narrowRun } from "../runbooks/middleware.js";
import { type Runbook, stepsOf } from "../runbooks/runbook.js";
import { labelOf, resultsOf, sourceTextsOf } from "../source-texts.js";
import { earlierRunOf, type FirstLook, type Incident, lastRunOf, stateSchema } from "../state.js";
import { laterWindow, spell } from "../window.js";
import { brief, type Output } from "./briefing.js";
import { findingsOf } from "./findings.js";
import { FIRST_LOOK, gather } from "./gather.js";

export interface FirstLookOptions {
  hasModel: boolean;
  sources: readonly Pick<Source, "firstLook">[];
  runbooks: Runbooks;
  notes: Notes | undefined;
  recorded?: InternalOptions["recorded"];
  downServers(): readonly { server: string; reason: string }[];
}

/** The key in `configurable` under which a run finds its `Caller`. */
export const CALLER = "oncall_harness_caller";

export interface Caller {
  skipModel: InternalRunOptions["skipModel"];
  onFirstLook: ((report: Report) => void) | undefined;
}

/** The most room that a briefing gets. Only a long runbook, or sources that the checks cannot read, use it up. */
const MAX_ROOM_CHARS = 24_000;
/** About 1,000 tokens, which a small model may take a minute to read. */
const SMALL_ROOM_CHARS = 3_000;
/** Logs take a token for about two characters, so this fills about a third of a window or a budget. */
const CHARS_PER_TOKEN_OF_ROOM = 0.7;
/** A runbook's checks are made for at most this many alerts of a group. */
const MAX_CHECKED_ALERTS = 5;
const MAX_CHECK_CHARS = 160;

/** Reads the sources before the first model call, and briefs the model. With no model, the run ends there. */
export function firstLookMiddleware(options: FirstLookOptions): Middleware {
  return {
    name: FIRST_LOOK,
    stateSchema,
    tools: [readEvidenceTool],
    beforeAgent: {
      canJumpTo: ["end"],
      hook: (_state, runtime) => begin(runOf(runtime), options, runtime.configurable[CALLER] as Caller),
    },
  };
}

async function begin(run: Run, options: FirstLookOptions, caller: Caller) {
  const { thread } = run;
  const { runbooks, notes } = options;
  const asked = lastRunOf(thread).incident;
  if (asked.guest) thread.append({ type: "guarded", from: asked.guest });
  const earlier = earlierRunOf(thread);
  const isFollowUp = earlier !== undefined && asked.alerts.length === 0 && !asked.window;
  const incident = earlier ? carryOver(asked, earlier.incident) : asked;
  const match = chooseRunbook(runbooks, incident);
  const plan = planChecks(run, match.runbook, match.alerts);
  const hasModel = options.hasModel || thread.progress.model !== undefined;

  // A follow-up takes no new first look if a model was briefed, since that model can read what it needs.
  const known = hasModel && isFollowUp && earlier.firstLook?.shown ? earlier.firstLook : undefined;
  const firstLook = await (known ? rememberAgain(run, known) : look(run, options, incident, match.runbook, plan));
  if (!hasModel) return { incident, firstLook, jumpTo: "end" as const };

  const report = (caller.skipModel || caller.onFirstLook) && firstLookReport(thread, { incident, firstLook });
  const modelSkipped = report && (await whySkip(caller, report, firstLook));
  if (modelSkipped) return { incident, firstLook, modelSkipped, jumpTo: "end" as const };
  if (report && !known) caller.onFirstLook?.(report);

  // The tools are narrowed only now, because the first look reads all sources, whatever a runbook leaves to the model.
  if (match.runbook) narrowRun(run, match.runbook);
  const model = await run.setup.model(thread.progress.model);
  const room = roomOf(run, model);
  const knowledge = {
    runbook: match.runbook,
    runbooks,
    notes: notesFor(notes, incident),
    room,
    isSmall: isSmall(model),
  };
  const instructions = redact(instructionsFor(run, knowledge));
  if (known) {
    // The briefing that the model has still shows its own time, and the alerts as firing.
    const news = incident.resolvedAt ? ` The alerts were resolved at ${spell(incident.resolvedAt)}.` : "";
    return { incident, firstLook, instructions: `${instructions}\n\nIt is now ${spell(Date.now())}.${news}` };
  }

  const { outputs, failures } = await outputsOf(run, plan.calls);
  const { findings, gaps } = firstLook;
  const { text, digests } = await brief(
    { now: Date.now(), incident, findings, gaps: [...gaps, ...failures], outputs },
    room,
  );
  const shown = Object.fromEntries(Object.entries(digests).map(([id, { length }]) => [id, length]));
  return { incident, firstLook: { ...firstLook, shown, digests }, instructions, messages: [new HumanMessage(text)] };
}

/** What a later question on a thread does not say stays as it was. */
function carryOver(asked: Incident, { alerts, window, runbook }: Incident): Incident {
  if (asked.alerts.length > 0) return asked;
  const { resolvedAt } = asked;
  const latest = resolvedAt ? alerts.map((alert): Alert => ({ ...alert, status: "resolved" })) : alerts;
  const moved = laterWindow(window, latest, resolvedAt);
  return { ...(runbook && { runbook }), ...asked, alerts: latest, window: asked.window ?? moved };
}

/** If the caller's check throws, the model is skipped: an outage must not lift a budget. */
async function whySkip({ skipModel }: Caller, report: Report, { findings }: FirstLook): Promise<string | undefined> {
  try {
    return redact((await skipModel?.(structuredClone(report), structuredClone(findings))) ?? "");
  } catch (error) {
    return redact(`the check whether to call it failed: ${messageOf(error)}`);
  }
}

async function look(
  run: Run,
  { downServers, recorded, sources }: FirstLookOptions,
  incident: Incident,
  runbook: Runbook | undefined,
  { calls, skipped }: ReturnType<typeof planChecks>,
): Promise<FirstLook> {
  const gaps = (await recorded?.look(run)) ?? [
    ...downServers().map(({ server, reason }) => ({ source: server, reason: `The MCP server is down: ${reason}` })),
    ...(await gather(run, sources, incident, calls)),
    ...skipped.map(({ tool, reason }) => ({
      source: tool,
      reason: `A check of ${runbook?.name} was skipped. ${reason}`,
    })),
  ];
  const { entries, roles } = lastRunOf(run.thread);
  const findings = await findingsOf(await sourceTextsOf(run.thread, entries, roles), incident);
  return {
    runId: run.thread.progress.run.id,
    findings,
    ...(await remember(run, findings)),
    gaps: maskData(gaps),
    runbook: runbook && { name: runbook.name, ...(!runbook.shipped && (await describeRunbook(run, runbook, calls))) },
  };
}

/** What a report shows of a runbook, for a reader who has no model to follow it. */
async function describeRunbook({ thread }: Run, { path, body }: Runbook, calls: readonly ToolCall[]) {
  const { entries, roles } = lastRunOf(thread);
  const checks: string[] = [];
  for (const label of new Set(calls.map((call) => labelOf(call, roles)))) {
    const { evidence, outcome } = resultsOf(entries).find(({ call }) => labelOf(call, roles) === label) ?? {};
    // A check that failed is reported as a blind spot instead.
    if (outcome !== "done" || !evidence) continue;
    const [first = "nothing", ...rest] = splitLines((await thread.readEvidence(evidence.id)) ?? "");
    const more = rest.length > 0 ? ` and ${countOf(rest.length, "more line")} (${evidence.id})` : "";
    checks.push(`${label} gave ${truncate(first, MAX_CHECK_CHARS)}${more}`);
  }
  return maskData({ path, steps: stepsOf(body), checks });
}

/** The runbook of the first alert that has one, firing alerts first, and the alerts that it is for. */
function chooseRunbook(runbooks: Runbooks, { alerts, runbook: name }: Incident) {
  if (name) {
    const runbook = findByName(runbooks.all, name);
    if (!runbook) throw new UserFixableError(`There is no runbook "${name}". Check runbooks in the config.`);
    // Checks are planned for each alert, so a run with none gets a blank one.
    const blank: Alert = { name, status: "firing", labels: {}, annotations: {} };
    return { runbook, alerts: alerts.length > 0 ? alerts : [blank] };
  }
  const matches = alerts
    .toSorted((a, b) => Number(b.status === "firing") - Number(a.status === "firing"))
    .map((alert) => ({ alert, runbook: runbooks.findRunbook(alert) }));
  const runbook = matches.find((match) => match.runbook)?.runbook;
  return { runbook, alerts: matches.flatMap((match) => (match.runbook === runbook ? match.alert : [])) };
}

function planChecks(run: Run, runbook: Runbook | undefined, alerts: readonly Alert[]) {
  const tools = [...run.tools.profiles.values()];
  const plans = runbook ? alerts.slice(0, MAX_CHECKED_ALERTS).map((alert) => checksFor(runbook, alert, tools)) : [];
  const calls = plans.flatMap((plan) => plan.calls.map(({ tool, args }) => ({ name: tool, args })));
  // The shipped runbooks search files, and nothing is missed where there are none.
  const isMissed = ({ tool }: { tool: string }) => !runbook?.shipped || run.tools.profiles.has(tool);
  return { calls, skipped: plans.flatMap((plan) => plan.skipped).filter(isMissed) };
}

/** The briefing is sent at every step, so it must leave most of the room to the model's own work. */
function roomOf({ limits }: Run, model: Model): number {
  const tokens = Math.min(windowOf(model) ?? Infinity, limits.maxTokens);
  const room = Math.min(
    isSmall(model) ? SMALL_ROOM_CHARS : MAX_ROOM_CHARS,
    limits.compactAtChars * 0.3,
    tokens * CHARS_PER_TOKEN_OF_ROOM,
  );
  return Math.max(Math.floor(room), 1_000);
}

async function outputsOf({ thread }: Run, checks: readonly ToolCall[]) {
  const { entries, roles } = lastRunOf(thread);
  const checked = new Set(checks.map((call) => labelOf(call, roles)));
  const outputs: Output[] = [];
  const failures: FirstLook["gaps"] = [];
  for (const { call, evidence, outcome, reason = "" } of resultsOf(entries).sort((a, b) => a.position - b.position)) {
    const label = labelOf(call, roles);
    if (outcome !== "done" || !evidence) failures.push({ source: label, reason });
    else {
      const text = (await thread.readEvidence(evidence.id)) ?? "";
      outputs.push({ evidenceId: evidence.id, label, text, isCheck: checked.has(label) });
    }
  }
  return { outputs, failures };
}
