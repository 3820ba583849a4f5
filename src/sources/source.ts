import type { z } from "zod";
import type { Records } from "../analysis/records.js";
import type { Services } from "../analysis/services.js";
import type { PermissionRules } from "../governance/policy.js";
import type { BuiltInServer, TextWithRecords } from "../tools/mcp/protocol.js";
import type { Arguments } from "../tools/meta.js";

/** All that the rest of the code knows of one kind of live source. */
export interface SourceDefinition<Schema extends z.ZodType = z.ZodType> {
  /** The schema of the value under the source's key in the config. */
  schema: Schema;
  /**
   * Imports the server's code, which a run without this source never loads. Secrets are read only here, so that a config can
   * be logged. Rejects with a UserFixableError for one that is not set.
   */
  server(config: z.output<Schema>, env: NodeJS.ProcessEnv, bounds?: Bounds): Promise<BuiltInServer>;
  /** What an engineer would read first, whatever the incident. */
  firstLook(config: z.output<Schema>, incident: Incident): Round;
  /** Small reads that show whether the source works, for `oncall doctor` and the service's health. */
  probes(config: z.output<Schema>): Probe[];
  /** Globs for the tools that are asked for a span of time or for the present. No line in the window is then no blind spot. */
  liveTools: readonly string[];
  /** The tools that only list names or changes, and so do not count as having read anything of the system's health. */
  lookupTools?: readonly string[];
  /** Makes the paths in a config absolute. */
  resolvePaths?(config: z.output<Schema>, absolute: (path: string) => string): z.output<Schema>;
  /** What is allowed in this config, but risky. */
  warnings?(config: z.output<Schema>): string[];
}

/** What a source that reaches files must keep to. */
export interface Bounds {
  /** These rules apply to each file that a call would reach. */
  permissions?: PermissionRules | undefined;
  /** Files and folders that hold our own credentials. They need not exist. */
  hidden?: readonly string[] | undefined;
  /** The limit of the run, which a tool's own may not pass. */
  maxResultChars?: number | undefined;
}

/** What a tool returns when the analysis needs its facts. Render the text from the records, so that the two agree. */
export type Output = TextWithRecords<Records>;

/** Only there to infer the type of each `config` from `schema`. */
export const defineSource = <Schema extends z.ZodType>(source: SourceDefinition<Schema>) => source;

/** A source that is switched on, bound to its config. */
export interface Source {
  name: string;
  warnings: string[];
  /** Rejects with a UserFixableError when a secret or a path is missing. */
  open(env?: NodeJS.ProcessEnv): Promise<BuiltInServer>;
  firstLook(incident: Incident): Promise<Round>;
  checkHealth(): Promise<CheckResult[]>;
}

/** The part of an incident that tells a source where to look. Times are in epoch milliseconds. */
export interface Incident {
  question: string;
  alerts: readonly { labels: Record<string, string>; expression?: string | undefined; startsAt?: string | undefined }[];
  services?: Services | undefined;
  window?: { since: number; until: number; isOpen?: boolean } | undefined;
}

export interface ToolCall {
  name: string;
  args: Arguments;
}

export const call = (name: string, args: Arguments = {}): ToolCall => ({ name, args });

/** What a source could not show. */
export interface BlindSpot {
  source: string;
  reason: string;
}

/** Calls that are made together. Each source goes through its own rounds, and all rounds share the first look's 15 s. */
export interface Round {
  calls: ToolCall[];
  gaps?: BlindSpot[];

  /** The round that follows from the results so far. A call that was made before is not made again. */
  next?(results: Results): Round | Promise<Round>;
}

export interface Results {
  /** The whole output, or undefined if the call failed. */
  textOf(call: ToolCall): Promise<string | undefined>;
  recordsOf(call: ToolCall): Promise<Records | undefined>;
}

/** The text says what was found and, unless all is well, the fix. */
export type CheckResult = [status: "ok" | "warn" | "FAIL", text: string];

/** A call that fails is reported as `FAIL`, so `judge` sees only the output of one that succeeded. */
export interface Probe extends ToolCall {
  judge(output: string, records: Records): CheckResult;
}
