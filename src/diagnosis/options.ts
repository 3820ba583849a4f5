import type { ClientTool } from "@langchain/core/tools";
import type { z } from "zod";
import type { IgnoreRule } from "../analysis/ignore.js";
import type { servicesSchema } from "../analysis/services.js";
import type { Limits } from "../governance/limits.js";
import type { ApprovalDecision } from "../journal/entries.js";
import type { Listener } from "../runtime/events.js";
import type { AnyMiddleware } from "../runtime/middleware.js";
import type { Model } from "../runtime/model/binding.js";
import type { GovernanceParams, Permissions } from "../runtime/params.js";
import type { notesSchema } from "../settings/notes.js";
import type { GivenPath, GivenText } from "../sources/files/schema.js";
import type { liveSourcesSchema } from "../sources/index.js";
import type { McpServerConfig } from "../tools/mcp/config.js";
import type { Alert } from "./alert.js";
import type { Report } from "./report/report.js";
import type { Moment } from "./window.js";

/** Beside `createAgent`'s parameters of governance. Credentials are always masked, and the mode defaults to `ask_destructive`. */
export interface DiagnoserOptions extends Omit<GovernanceParams, "redact">, z.input<typeof liveSourcesSchema> {
  /** A LangChain chat model, or `provider:name`. Without one, the first look is the report. */
  model?: string | Model;
  /** Files, folders, bundles, and texts to serve as files. The first look reads them all. */
  sources?: readonly (GivenPath | GivenText)[];
  mcpServers?: Record<string, McpServerConfig>;
  tools?: readonly ClientTool[];
  /** Runs inside the diagnoser's own: after the first look, and on the finished system prompt. */
  middleware?: readonly AnyMiddleware[];
  /** Markdown files, and folders of them. */
  runbooks?: readonly string[];
  notes?: z.input<typeof notesSchema>;
  /** Other names of your services, what they call, and where they listen. */
  services?: z.input<typeof servicesSchema>;
  /** Known noise, which makes no suspect. The report says what was hidden. */
  ignore?: IgnoreRule[];
  /** Gives up connecting to the servers. It has no effect once the diagnoser is returned. */
  signal?: AbortSignal;
}

/** How a caller follows and stops one call of the diagnoser. */
export interface RunOptions {
  /** Ends the diagnosis, which still resolves with what it found. */
  signal?: AbortSignal;
  /** Gets the events of this call, as the diagnoser's own listener does. */
  onEvent?: Listener;
  /**
   * Gets each report as soon as it exists, and is never awaited. If a model is about to be called, the first is that
   * of the first look, with `stopReason: "running"`. Then comes one for the run, and one for each follow-up that waited.
   */
  onReport?: (report: Report) => unknown;
  /** Asked before each run's first model call. Return a reason, and the checks are the report, which states it. */
  skipModel?: (firstLook: Report) => string | undefined | Promise<string | undefined>;
}

export interface DiagnoseRequest extends RunOptions {
  question?: string;
  alerts?: readonly Alert[];
  /** A date, a time such as `2025-03-01T09:30:00Z`, or an age such as `15m`. */
  since?: Moment;
  until?: Moment;
  /** With a `journal`, a known id makes this a follow-up, which keeps the thread's alerts and window unless it brings its own. */
  threadId?: string;
  /** Laid over the diagnoser's for this run, also when it is resumed. The rules cannot be changed. */
  permissions?: { mode?: Permissions["mode"]; approve?: false };
  limits?: Limits;
  /** The name of the runbook to follow, in place of one that the alerts match. */
  runbook?: string;
  /** The name of an asker who may not approve writes. The run then asks before every one, whatever the rules allow. */
  guest?: string;
}

export interface ResumeRequest extends RunOptions {
  threadId: string;
  /** By the `approvalId` of an `approval_requested` event. A decision that the journal holds already needs none. */
  decisions?: Record<string, ApprovalDecision & { by?: string }>;
}

export interface Diagnoser {
  /** Resolves also when the model is down, a limit is hit or a source fails: the report's blind spots say so. */
  diagnose(request?: DiagnoseRequest): Promise<Report>;
  /** Continues a run that was cut off or waits for approval, or takes up a message that waits. Needs a `journal`. */
  resume(request: ResumeRequest): Promise<Report>;
  /** Ends the MCP servers. */
  close(): Promise<void>;
}
