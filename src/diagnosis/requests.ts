import { randomUUID } from "node:crypto";
import type { IgnoreRule } from "../analysis/ignore.js";
import type { Services } from "../analysis/services.js";
import { redact } from "../evidence/redact.js";
import { countOf } from "../evidence/text.js";
import { checkLimits } from "../governance/limits.js";
import { createPolicy } from "../governance/policy.js";
import { memoryLog, recordingStore } from "../journal/store.js";
import { Thread } from "../journal/thread.js";
import { createEmitter } from "../runtime/events.js";
import { GovernedAgent } from "../runtime/langchain/agent.js";
import { Command } from "../runtime/langchain/langgraph.js";
import type { AgentParams } from "../runtime/params.js";
import type { Setup } from "../runtime/setup.js";
import { messageOf, UserFixableError } from "../util/errors.js";
import { CALLER, type Caller } from "./first-look/middleware.js";
import type { InternalRequest, InternalResumeRequest, InternalRunOptions } from "./internal.js";
import { maskData, maskDecision } from "./mask.js";
import { MAX_QUESTION_CHARS } from "./question.js";
import { buildReport, reportOf } from "./report/build.js";
import type { Report } from "./report/report.js";
import { type Incident, type Overrides, QUESTIONS, type ToolRoles } from "./state.js";
import { windowOf } from "./window.js";

/** What all of a diagnoser's runs share. */
interface Agent {
  params: AgentParams;
  setup: Setup;
  roles: ToolRoles;
  services: Services | undefined;
  /** The `ignore` rules that hold now. A service may still run when one expires. */
  ignoreNow(): IgnoreRule[];
}

/** The masked length counts too: a mask can be longer than what it hides, and a stored question is checked again later. */
export const isTooLong = (question: string): boolean =>
  question.length > MAX_QUESTION_CHARS || redact(question).length > MAX_QUESTION_CHARS;

export async function diagnose(agent: Agent, request: InternalRequest): Promise<Report> {
  const { threadId = randomUUID(), permissions, limits, history } = request;
  const [services, ignore] = [agent.services, agent.ignoreNow()];
  const incident = { ...incidentOf(request), ...(services && { services }), ...(ignore.length > 0 && { ignore }) };
  const overrides = { ...permissions, limits: checkLimits(limits, agent.params.prices) };
  const messages = history ? [...history, incident.question] : incident.question;
  const input = { messages, incident, overrides, roles: agent.roles };
  return carryOut(agent, { ...request, threadId, input, overrides });
}

export async function resume(agent: Agent, request: InternalResumeRequest): Promise<Report> {
  const { threadId, decisions = {} } = request;
  const { journal } = agent.params;
  if (!journal) throw new UserFixableError("Only a stored thread can be resumed. Give createDiagnoser a journal.");
  const { overrides } = new Thread(await journal.peek(threadId)).values as { overrides?: Overrides };
  if (!overrides) throw new UserFixableError(`The journal holds no diagnosis with the id "${threadId}".`);
  const answers = Object.entries(decisions).map(([id, { by, ...decision }]) => [
    id,
    { decisions: [maskDecision(decision)], by },
  ]);
  const input = answers.length > 0 ? new Command({ resume: Object.fromEntries(answers) }) : null;
  return carryOut(agent, { ...request, input, overrides });
}

export async function look(agent: Agent, asked: Incident, signal?: AbortSignal): Promise<Thread> {
  const { params, setup, roles, services } = agent;
  const threadId = randomUUID();
  const store = recordingStore(memoryLog(threadId));
  const open = async () => store.open();
  const journal = { hold: open, peek: open, writesStopped: async () => undefined };
  const unseen = new GovernedAgent({ ...params, journal }, { ...setup, journal, emit: undefined });
  const incident = { ...asked, services, ignore: agent.ignoreNow() };
  const caller: Caller = { skipModel: () => "only a first look was wanted", onFirstLook: undefined };
  const configurable = { thread_id: threadId, [CALLER]: caller };
  await unseen.invoke({ messages: incident.question, incident, roles }, { signal, configurable });
  return new Thread(store.open());
}

interface Job extends InternalRunOptions {
  threadId: string;
  input: unknown;
  overrides: Overrides;
}

async function carryOut(agent: Agent, job: Job): Promise<Report> {
  const { threadId, input, signal, skipModel, onReport } = job;
  const setup = setupFor(agent, job);
  const tell = (report: Report) =>
    void (async () => onReport?.(structuredClone(report)))().catch((error) =>
      setup.logger?.warn({ error: messageOf(error) }, "An onReport listener failed"),
    );

  let ended: { thread: Thread; report: Report | undefined } | undefined;
  async function report(thread: Thread) {
    // A run whose evidence cannot be read must still end. Whoever asks for its report later gets the error.
    ended = { thread, report: await buildReport(thread).catch(() => undefined) };
    return ended.report;
  }
  const emit: Setup["emit"] = (event) => {
    setup.emit?.(event);
    if (event.type === "run_end" && ended?.report) tell(ended.report);
  };

  const caller: Caller = { skipModel, onFirstLook: onReport && tell };
  const governed = new GovernedAgent(agent.params, { ...setup, emit, report });
  await governed.invoke(input, { signal, configurable: { thread_id: threadId, [CALLER]: caller } }).catch((error) => {
    // A run that began has its failure in the report. Anything else was refused before there was something to report.
    if (!(error instanceof Error && "run" in error)) throw error;
  });
  // If there was nothing to resume, no run has ended here, and the stored report is returned.
  return (
    ended?.report ?? reportOf(ended?.thread ?? new Thread((await setup.journal?.peek(threadId)) ?? memoryLog(threadId)))
  );
}

function setupFor({ params, setup }: Agent, { overrides, onEvent }: Job): Setup {
  const { approve, ...rules } = params.permissions ?? {};
  const alsoEmit = createEmitter(onEvent, undefined);
  // A stored Infinity may come back as null.
  const limits = Object.entries(overrides.limits).map(([name, limit]) => [name, limit ?? Infinity]);
  return {
    ...setup,
    limits: { ...setup.limits, ...Object.fromEntries(limits) },
    policy: overrides.mode ? createPolicy({ ...rules, mode: overrides.mode }) : setup.policy,
    approve: overrides.approve === false ? false : approve,
    wantsTokens: setup.wantsTokens || onEvent !== undefined,
    emit(event) {
      setup.emit?.(event);
      alsoEmit(event);
    },
  };
}

/** Throws for a request that cannot be run. */
export function incidentOf(request: InternalRequest): Incident {
  const { question = "", alerts = [], since, until, runbook, guest, resolvedAt } = request;
  if (isTooLong(question)) {
    const limit = countOf(MAX_QUESTION_CHARS, "character");
    throw new UserFixableError(`The question is over ${limit}. Give a log as a source, not in the question.`);
  }
  return {
    question: redact(question).trim() || (alerts.length > 0 ? QUESTIONS.ofAlert : QUESTIONS.open),
    alerts: maskData([...alerts]),
    window: windowOf({ since, until, alerts }),
    ...(runbook && { runbook }),
    ...(guest && { guest }),
    ...(resolvedAt && { resolvedAt }),
  };
}
