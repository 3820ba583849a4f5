import type { BaseMessage } from "@langchain/core/messages";
import type { Thread } from "../journal/thread.js";
import type { Run } from "../runtime/run.js";
import type { PresetCluster } from "../sources/kubernetes/preset.js";
import type { DiagnoseRequest, Diagnoser, DiagnoserOptions, ResumeRequest, RunOptions } from "./options.js";
import type { Report } from "./report/report.js";
import type { FirstLook, Incident, ToolRoles } from "./state.js";

// What replay and the service use besides the public types of options.ts. The package exports none of it.

export interface InternalOptions extends DiagnoserOptions {
  /** The servers in `mcpServers` through which the first look reads a cluster. */
  clusters?: readonly PresetCluster[];
  /** Further paths that no source may read. */
  hidden?: readonly string[];
  /** What every first look reports as unseen, such as uploaded files that were not text. */
  gaps?: Report["blindSpots"];
  /** For a replay: what the tools were, and a first look that makes the recorded calls and returns its gaps. */
  recorded?: { roles: ToolRoles; look(run: Run): Promise<Report["blindSpots"]> };
}

export interface InternalRunOptions extends Omit<RunOptions, "skipModel"> {
  /** Also gets the findings behind the report. */
  skipModel?: (firstLook: Report, checks: FirstLook["findings"]) => string | undefined | Promise<string | undefined>;
}

export interface InternalRequest extends Omit<DiagnoseRequest, "skipModel">, InternalRunOptions {
  /** What was said before the question. */
  history?: readonly BaseMessage[];
  /** For a follow-up: when the thread's alerts were resolved. */
  resolvedAt?: number | undefined;
}

export interface InternalResumeRequest extends Omit<ResumeRequest, "skipModel">, InternalRunOptions {}

export interface InternalDiagnoser extends Diagnoser {
  diagnose(request?: InternalRequest): Promise<Report>;
  resume(request: InternalResumeRequest): Promise<Report>;
  /** Takes a first look and no more, on a thread that is stored nowhere and that no listener hears of. */
  look(incident: Incident, signal?: AbortSignal): Promise<Thread>;
  /** The MCP servers that cannot be reached now. */
  downServers(): readonly { server: string; reason: string }[];
}
