import { randomUUID } from "node:crypto";
import type { ClientTool } from "@langchain/core/tools";
import { z } from "zod";
import { UserFixableError } from "../errors.js";
import { countOf } from "../evidence/text.js";
import type { Thread } from "../journal/thread.js";
import { createAgent } from "../runtime/create-agent.js";
import { currentRun } from "../runtime/current-run.js";
import { isDelegate } from "../runtime/delegate-tools.js";
import { createEmitter } from "../runtime/events.js";
import type { Model } from "../runtime/langchain/bind.js";
import type { Middleware } from "../runtime/langchain/middleware.js";
import type { GovernanceParams } from "../runtime/params.js";
import { readEvidenceTool } from "../runtime/read-evidence.js";
import { notesSchema } from "../settings/notes.js";
import type { McpServerConfig } from "../tools/mcp/config.js";
import { connectServers } from "../tools/mcp/connect.js";
import { catalogOf } from "../tools/meta.js";
import { filesServer } from "../tools/servers/files.js";
import type { Alert } from "./alert.js";
import { answerMiddleware } from "./answer.js";
import { firstLookMiddleware } from "./first-look/middleware.js";
import { maskData, maskText } from "./mask.js";
import { reportOf } from "./report/build.js";
import type { Report } from "./report/report.js";
import { loadRunbooks } from "./runbooks/load.js";
import { runbooksMiddleware } from "./runbooks/middleware.js";
import type { Incident, ToolRoles } from "./state.js";
import { type Moment, windowOf } from "./window.js";

/** Beside `createAgent`'s parameters of governance. Credentials are always masked, and the mode defaults to `ask_destructive`. */
export interface DiagnoserOptions extends Omit<GovernanceParams, "redact"> {
  /** A LangChain chat model, or `provider:name`. Without one, the first look is the report. */
  model?: string | Model;
  /** Files, folders, and texts to serve as files. The first look reads them all. */
  sources?: readonly (string | { name: string; text: string })[];
  mcpServers?: Record<string, McpServerConfig>;
  tools?: readonly ClientTool[];
  /** Markdown files, and folders of them. */
  runbooks?: readonly string[];
  notes?: z.input<typeof notesSchema>;
  /** Gives up connecting to the servers. It has no effect once the diagnoser is returned. */
  signal?: AbortSignal;
}

export interface DiagnoseRequest {
  question?: string;
  alerts?: readonly Alert[];
  /** A date, a time such as `2025-03-01T09:30:00Z`, or an age such as `15m`. */
  since?: Moment;
  until?: Moment;
  /** With a `journal`, a known id continues that thread. */
  threadId?: string;
  /** Ends the diagnosis, which still resolves with what it found. */
  signal?: AbortSignal;
}

export interface Diagnoser {
  /** Resolves also when the model is down, a limit is hit or a source fails: the report's blind spots say so. */
  diagnose(request?: DiagnoseRequest): Promise<Report>;
  /** Ends the MCP servers. */
  close(): Promise<void>;
}

const MAX_QUESTION_CHARS = 10_000;
/** Never resolved, since a run with no model ends before its first model call. */
const NO_MODEL = "none:none";

/** Loads the runbooks and connects to the servers. Throws a UserFixableError for an option that cannot work. */
export async function createDiagnoser(options: DiagnoserOptions = {}): Promise<Diagnoser> {
  const { model: given, sources = [], mcpServers, tools = [], runbooks: paths, notes, signal, ...governance } = options;
  const warn = warnerOf(options);
  const model = typeof given === "string" ? (await import("../models/create.js")).createModel(given) : given;
  const knowledge = { notes: checkNotes(notes), runbooks: await loadRunbooks(paths) };
  knowledge.runbooks.warnings.forEach(warn);
  const files = await serveFiles(sources);
  const connection = await connectServers(
    { builtIn: files && [files], outside: mcpServers },
    { onWarning: warn, signal },
  );

  const threads = new Map<unknown, Thread>();
  const downServers = () => [...connection.down, ...(catalogOf(tools)?.down ?? [])];
  const middleware: Middleware[] = [
    // A run that fails hands back no state, and its report needs the thread.
    {
      name: "witness",
      beforeAgent: (_state, { configurable }) => void threads.set(configurable?.request, currentRun().thread),
    },
    { name: "servers", tools: connection.tools },
    {
      ...firstLookMiddleware({ ...knowledge, hasModel: Boolean(model), files, downServers }),
      tools: [readEvidenceTool],
    },
    runbooksMiddleware(knowledge.runbooks),
    answerMiddleware,
  ];
  const roles: ToolRoles = {
    hasFiles: Boolean(files),
    secondHand: [readEvidenceTool, ...knowledge.runbooks.tools, ...tools.filter(isDelegate)].map(({ name }) => name),
  };

  try {
    const permissions = { ...governance.permissions, mode: governance.permissions?.mode ?? "ask_destructive" };
    const agent = createAgent({
      ...governance,
      model: model ?? NO_MODEL,
      tools,
      middleware,
      permissions,
      redact: true,
    });
    return {
      async diagnose({ threadId = randomUUID(), signal, ...asked } = {}) {
        const incident = incidentOf(asked);
        const request = randomUUID();
        const input = { messages: incident.question, incident, roles };
        const failure = await agent.invoke(input, { signal, configurable: { thread_id: threadId, request } }).then(
          () => undefined,
          (error: unknown) => error,
        );
        const thread = threads.get(request);
        threads.delete(request);
        if (!thread) throw failure;
        return reportOf(thread);
      },
      close: connection.close,
    };
  } catch (error) {
    await connection.close();
    throw error;
  }
}

function incidentOf({ question = "", alerts = [], since, until }: DiagnoseRequest): Incident {
  if (question.length > MAX_QUESTION_CHARS) {
    const limit = countOf(MAX_QUESTION_CHARS, "character");
    throw new UserFixableError(`The question is over ${limit}. Give a log as a source, not in the question.`);
  }
  return {
    question: maskText(question).trim() || (alerts.length > 0 ? "What causes this alert?" : "What is wrong?"),
    alerts: maskData([...alerts]),
    window: windowOf({ since, until, alerts }),
  };
}

/** Throws for a path that is missing, unreadable or not text. */
async function serveFiles(sources: NonNullable<DiagnoserOptions["sources"]>) {
  if (sources.length === 0) return undefined;
  const paths = sources.filter((source) => typeof source === "string");
  const files = filesServer({ paths, inline: sources.filter((source) => typeof source !== "string") });
  await files.inventory();
  return files;
}

function checkNotes(notes: DiagnoserOptions["notes"]) {
  const { data, error } = notesSchema.optional().safeParse(notes);
  const [issue] = error?.issues ?? [];
  if (issue) throw new UserFixableError(`${z.core.toDotPath(["notes", ...issue.path])}: ${issue.message}`);
  return data;
}

function warnerOf({ onEvent, logger }: DiagnoserOptions): (message: string) => void {
  const emit = createEmitter(onEvent, logger);
  return (message) =>
    onEvent || logger ? emit({ type: "warning", message: maskText(message) }) : process.emitWarning(maskText(message));
}
