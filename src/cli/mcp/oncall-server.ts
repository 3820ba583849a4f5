import { AsyncLocalStorage } from "node:async_hooks";
import { z } from "zod";
import { optionsOf } from "../../diagnosis/configured.js";
import { FIRST_LOOK } from "../../diagnosis/first-look/gather.js";
import { diagnosisOf } from "../../diagnosis/memory/diagnosis.js";
import { itemOf, renderItem } from "../../diagnosis/memory/handover.js";
import { draftPostmortem } from "../../diagnosis/memory/postmortem.js";
import { MAX_QUESTION_CHARS } from "../../diagnosis/question.js";
import { renderMarkdown } from "../../diagnosis/report/markdown.js";
import { windowOf } from "../../diagnosis/window.js";
import type { Journal } from "../../journal/journal.js";
import type { AgentEvent } from "../../runtime/events.js";
import type { Settings } from "../../settings/load.js";
import type { BuiltInServer } from "../../tools/mcp/protocol.js";
import { type CallContext, defineServer, readTool } from "../../tools/mcp/server.js";
import { diagnoseAndStore } from "../diagnose/journal.js";
import type { Progress } from "../diagnose/progress.js";
import { withStore } from "../setup.js";
import { findThread } from "../threads/find.js";

/** A report is no log, so a digest would spoil it. */
const WHOLE = { maxResultChars: 60_000 };
/** The config's limits end a diagnosis long before this. */
const DIAGNOSIS_TIMEOUT_MS = 3_600_000;
/** Clients give up on a call that is silent for a minute, and a model can think for longer. */
const HEARTBEAT_MS = 10_000;

const moment = (what: string) =>
  z.string().max(100).optional().describe(`${what}: an age such as 15m, or a time such as 2025-03-01T09:30:00Z`);

/** Diagnosis and the stored threads. It has no tool for verdicts or approvals, because those are a person's word. */
export function oncallServer(settings: Settings): BuiltInServer {
  // Inside the run that governs its call, a diagnosis would count as that run's sub-agent.
  const apart = AsyncLocalStorage.snapshot();
  // The spaces keep the name from clashing with one in mcpServers.
  return defineServer("diagnosis and threads", {
    diagnose: readTool({
      description:
        "Find the likely cause of an incident from all configured sources. Gives a report with suspects, checked quotes, recent changes and like incidents of the past. It changes no system.",
      input: {
        question: z.string().max(MAX_QUESTION_CHARS).optional().describe("The symptom, or what you want to know"),
        since: moment("Where the window starts"),
        until: moment("Where it ends, by default now"),
      },
      meta: { ...WHOLE, timeoutMs: DIAGNOSIS_TIMEOUT_MS },
      async run(request, context) {
        const { report, isStored } = await apart(
          diagnoseAndStore,
          { journal: settings.journal, source: "mcp" },
          optionsOf(settings),
          // The client takes this call for a read, so its user has agreed to no write.
          { ...request, signal: context.signal, permissions: { mode: "read_only", approve: false } },
          () => progressTo(context),
        );
        return renderMarkdown(report) + (isStored ? `\nThread: ${report.threadId}` : "");
      },
    }),

    list_threads: readTool({
      description: "List or search stored diagnoses, the newest first, with suspect, verdict and what is still open.",
      input: {
        search: z
          .string()
          .max(200)
          .optional()
          .describe("Words that must all be in its alerts, report, notes or verdict"),
        since: moment("Only those that have changed since"),
        limit: z.int().min(1).max(100).default(20),
      },
      meta: WHOLE,
      async run({ since, ...query }) {
        const { threads, next } = await withStore(settings, (journal) =>
          journal.threads({ ...query, since: windowOf({ since })?.since }),
        );
        const more = next ? ["There are more. Narrow the search, or raise the limit."] : [];
        return [...threads.map(itemOf).map(renderItem), ...more].join("\n") || "No thread matches.";
      },
    }),

    show_thread: readTool({
      description: "Read a stored diagnosis: its report and verdict, or a postmortem draft with the timeline.",
      input: { thread: z.string().max(256).describe("Its id"), postmortem: z.boolean().default(false) },
      meta: WHOLE,
      run: ({ thread, postmortem }) =>
        withStore(settings, (journal) => (postmortem ? draftPostmortem(journal, thread) : show(journal, thread))),
    }),
  });
}

async function show(journal: Journal, threadId: string): Promise<string> {
  const summary = await findThread(journal, threadId);
  const diagnosis = await diagnosisOf(await journal.peek(threadId), summary.verdict);
  return `${renderItem(itemOf(summary))}\n\n${diagnosis ? renderMarkdown(diagnosis.report) : "It has no diagnosis."}`;
}

function progressTo(context: CallContext): Progress {
  let [progress, message] = [0, "Connecting to the sources"];
  function tell(news = message) {
    message = news;
    context.progress({ progress: ++progress, message });
  }
  const heartbeat = setInterval(tell, HEARTBEAT_MS);
  tell();
  function show(event: AgentEvent) {
    if (event.type === "warning") tell(event.message);
    if (event.type === "model_start") tell(`Asking the model, step ${event.step}`);
    if (event.type === "tool_start") tell(`${event.delegate === FIRST_LOOK ? "First look" : "Calling"}: ${event.tool}`);
  }
  return { show, whilePaused: (work) => work(), stop: () => clearInterval(heartbeat) };
}
