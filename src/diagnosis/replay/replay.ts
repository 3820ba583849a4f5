import type { Limits } from "../../governance/limits.js";
import { type Call, type Entry, isAside } from "../../journal/entries.js";
import { Thread } from "../../journal/thread.js";
import { readTools } from "../../runtime/calls/direct.js";
import { readEvidenceTool } from "../../runtime/context/read-evidence.js";
import { createAgent } from "../../runtime/create-agent.js";
import type { Middleware } from "../../runtime/middleware.js";
import type { Run } from "../../runtime/run.js";
import { COMPUTING_TOOLS } from "../computing.js";
import { createDiagnoser } from "../diagnoser.js";
import { FIRST_LOOK } from "../first-look/gather.js";
import { SEARCH_PAST } from "../memory/hearsay.js";
import type { DiagnoserOptions } from "../options.js";
import { lastRunOf, type State, type ToolRoles } from "../state.js";
import { compareRuns, type Divergence, ranToItsEnd } from "./compare.js";
import { outsideEvents, RecordedModel, recordedApprover } from "./playback.js";
import { ofType, type Recording, readRecording, type Stepped, wasPrevented, withSteps } from "./recording.js";
import { type MetaOf, recordedTools } from "./tools.js";

type Settings =
  "model" | "resolveModel" | "limits" | "prices" | "permissions" | "runbooks" | "notes" | "onEvent" | "signal";

/** With no `model`, the recorded turns are played back. */
export type ReplayOptions = Pick<DiagnoserOptions, Settings> & { metaOf?: MetaOf };

export interface ReplayedRun {
  /** The recorded thread and the replayed one, each as this run left it. */
  recorded: Thread;
  replayed: Thread;
  /** The recorded run was cut off, so only the calls that it finished were compared. */
  isPartial: boolean;
  /** Empty with another model, which is expected to differ. */
  divergences: Divergence[];
}

/** The diagnoser's own tools, which run again in a replay. They read runbooks and the thread, and no system. */
const OWN_TOOLS = ["load_runbook", "search_runbooks", readEvidenceTool.name];
/** Queries and scripts run again too, unless the name was that of a program's own tool. */
const isComputing = (name: string, { secondHand }: ToolRoles) =>
  COMPUTING_TOOLS.some((tool) => tool.name === name) && secondHand.includes(name);
const FIRST_LOOK_TIMEOUT_MS = 600_000;

/** Runs each run on the current branch of a parsed export again, under today's code and `options`. No tool runs. */
export async function* replay(document: unknown, options: ReplayOptions = {}): AsyncGenerator<ReplayedRun> {
  const recording = readRecording(document);
  for (const recorded of recording.runs) {
    await replayRun(recording, recorded, options);
    const replayed = new Thread(await recording.store.peek(recorded.id));
    const divergences = options.model ? [] : await compareRuns(recorded, replayed);
    yield { recorded, replayed, isPartial: !ranToItsEnd(recorded), divergences };
    options.signal?.throwIfAborted();
  }
}

async function replayRun({ thread, store }: Recording, recorded: Thread, options: ReplayOptions): Promise<void> {
  const { metaOf, runbooks, notes, signal, ...given } = options;
  const { entries, incident, roles, firstLook, modelSkipped } = lastRunOf(recorded);
  const run = withSteps(entries);
  const { overrides } = recorded.values as State;
  const [start] = ofType(run, "run_started");
  const isPlayback = !options.model;
  const playback = new RecordedModel(run);
  // Another model must find the cause without what memory told the recorded one.
  const tools = recordedTools(thread, entries, metaOf).filter(({ name }) => isPlayback || name !== SEARCH_PAST);
  const params = {
    ...given,
    model: options.model ?? playback,
    journal: store,
    // Another model's calls that were not recorded must not switch a tool off.
    limits: isPlayback ? withoutBudgets(start?.limits ?? {}) : { ...options.limits, breakerThreshold: 0 },
    permissions: {
      ...options.permissions,
      ...(overrides?.mode && { mode: overrides.mode }),
      approve: recordedApprover(run, playback),
    },
    onEvent: isPlayback ? playback.listen : options.onEvent,
    middleware: [
      playback.middleware,
      outsideEvents([...withSteps(asidesBefore(recorded, entries)), ...run], isPlayback),
    ],
  };

  if (!overrides) {
    const [system] =
      ofType(withSteps(recorded.entries), "request").findLast((one) => one.envelope)?.envelope?.system ?? [];
    const agent = createAgent({
      ...params,
      systemPrompt: system?.text,
      tools: tools.filter(({ name }) => name !== readEvidenceTool.name),
    });
    const messages = [...(start?.messages ?? [])];
    await agent.invoke({ messages }, { signal, configurable: { thread_id: thread.id } }).catch((error: unknown) => {
      // A run that began has its failure in the journal.
      if (!(error instanceof Error && "run" in error)) throw error;
    });
    return;
  }

  const hadModel = ofType(run, "update").some(({ values }) => values?.instructions || values?.modelSkipped);
  // A follow-up would move the end of an open window to the present.
  const sameIncident: Middleware = { name: "replay_incident", beforeAgent: () => ({ incident }) };
  const diagnoser = await createDiagnoser({
    ...params,
    model: isPlayback && !hadModel ? undefined : params.model,
    tools: tools.filter(({ name }) => !OWN_TOOLS.includes(name) && !isComputing(name, roles)),
    middleware: [sameIncident, ...params.middleware],
    runbooks,
    notes,
    services: incident.services,
    ignore: incident.ignore,
    recorded: { roles, look: (replayed) => lookAgain(replayed, run).then(() => firstLook?.gaps ?? []) },
  });
  const { question, alerts, window } = incident;
  const looked = !firstLook || firstLook.runId === start?.id;
  const scope = { alerts, ...(window && { since: new Date(window.since), until: new Date(window.until) }) };
  const skipModel = isPlayback && modelSkipped ? () => modelSkipped : undefined;
  await diagnoser
    .diagnose({ threadId: thread.id, question, ...(looked && scope), skipModel, signal })
    .finally(diagnoser.close);
}

/** What came from outside between the run before and this one, such as a person's word on a write. */
function asidesBefore({ entries: path }: Thread, run: readonly Entry[]): Entry[] {
  const before = path.slice(0, -run.length);
  return before.slice(before.findLastIndex((entry) => !isAside(entry)) + 1);
}

/** Played back, a run spends nothing. Its budget ends where the recording says. */
const withoutBudgets = ({ maxTokens, maxCostUsd, maxDurationMs, ...others }: Limits): Limits => others;

/** Makes the first look's calls again, in the rounds that it made them in. */
async function lookAgain(replayed: Run, run: readonly Stepped[]): Promise<void> {
  const rounds: Map<number, Call>[] = [];
  for (const { step, ...result } of ofType(run, "tool_result").filter(({ by }) => by === FIRST_LOOK)) {
    if (rounds.at(-1)?.has(result.position) ?? true) rounds.push(new Map());
    if (wasPrevented(result)) replayed.thread.append(result);
    else rounds.at(-1)?.set(result.position, result.call);
  }
  for (const round of rounds) {
    const calls = [...round].sort(([a], [b]) => a - b).map(([, call]) => call);
    await readTools(replayed, { name: FIRST_LOOK, calls, timeoutMs: FIRST_LOOK_TIMEOUT_MS });
  }
}
