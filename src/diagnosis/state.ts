import { z } from "zod";
import type { Citation } from "../analysis/document.js";
import type { IgnoreRule } from "../analysis/ignore.js";
import type { Services } from "../analysis/services.js";
import type { Limits } from "../governance/limits.js";
import type { PermissionMode } from "../governance/policy.js";
import type { Entry } from "../journal/entries.js";
import type { Thread } from "../journal/thread.js";
import { withoutReducers } from "../runtime/langchain/state.js";
import type { Alert } from "./alert.js";
import type { Findings } from "./first-look/findings.js";
import type { Fingerprint } from "./memory/fingerprint.js";
import type { BlindSpot, SeenBefore } from "./report/report.js";
import type { Window } from "./window.js";

/** What was asked, with credentials masked. */
export interface Incident {
  question: string;
  alerts: Alert[];
  window?: Window | undefined;
  /** For a follow-up: when the thread's alerts were resolved. */
  resolvedAt?: number | undefined;
  runbook?: string | undefined;
  /** The config's `services` and `ignore` are stored, so that the run can be replayed without the config. */
  services?: Services | undefined;
  ignore?: IgnoreRule[] | undefined;
  /** Who asked, if that is someone who may not approve writes. */
  guest?: string | undefined;
}

/** What is asked when the caller asks nothing. */
export const QUESTIONS = { ofAlert: "What causes this alert?", open: "What is wrong?" };

export const asksWhatIsWrong = ({ question }: Incident): boolean => Object.values(QUESTIONS).includes(question);

/** What a reader of the journal must know of the tools, to tell which results are evidence. */
export interface ToolRoles {
  /** `read_file`, `search_files` and `list_files` are the built-in ones. */
  hasFiles: boolean;
  /** Tools that return a runbook, a model's words or an earlier result. */
  secondHand: string[];
}

/** What a request laid over the diagnoser's own settings. It is stored, so that a resumed run is held to it too. */
export interface Overrides {
  mode?: PermissionMode | undefined;
  approve?: false | undefined;
  limits: Limits;
}

export interface FirstLook {
  /** The run that took this first look. A follow-up builds on that of an earlier run. */
  runId: string;
  findings: Findings;
  /** The fingerprint of the findings. The journal indexes it, so that a later run can recall this one. */
  fingerprint?: Fingerprint | undefined;
  seenBefore?: SeenBefore[];
  /** Skipped files and checks, and servers that were down. */
  gaps: BlindSpot[];
  /** The runbook that the alert matched. One of the team's own comes with its steps, and with what its checks gave. */
  runbook?: { name: string; path?: string; steps?: string[]; checks?: string[] } | undefined;
  /** By evidence id, the length of the digest that the model was shown. Missing when no model was briefed. */
  shown?: Record<string, number>;
  /** The digests themselves, so that a quote of one can be checked. Formats 1 to 3 have only `shown`. */
  digests?: Record<string, string>;
}

/** All that a diagnosis keeps beside its messages. It is plain JSON, so a report can be rebuilt from a stored thread. */
export const stateSchema = withoutReducers(
  z
    .object({
      incident: z.custom<Incident>(),
      roles: z.custom<ToolRoles>(),
      overrides: z.custom<Overrides>(),
      firstLook: z.custom<FirstLook>(),
      /** Why the caller did not want the model called. */
      modelSkipped: z.string(),
      /** The system prompt. */
      instructions: z.string(),
    })
    .partial(),
);

export type State = z.infer<typeof stateSchema>;

/** One run, as its report and its middleware read it. */
export interface RunRecord extends Pick<State, "firstLook" | "modelSkipped"> {
  incident: Incident;
  roles: ToolRoles;
  /** The entries of this run. */
  entries: readonly Entry[];
  /** The entries since the first look that the run builds on. For a follow-up they include earlier runs. */
  inquiry: readonly Entry[];
}

const valuesOf = (entries: readonly Entry[]): State =>
  Object.assign(
    {},
    ...entries.map((entry) => (entry.type === "run_started" || entry.type === "update") && entry.values),
  );

/** The last run on a path. If another agent made it, it reads as a question with no first look. */
export function lastRunOf({ entries: path }: Pick<Thread, "entries">, unwritten?: State): RunRecord {
  const from = (isStart: (entry: Entry) => boolean) => path.slice(Math.max(path.findLastIndex(isStart), 0));
  const entries = from(({ type }) => type === "run_started");
  const { incident, firstLook, modelSkipped } = { ...valuesOf(entries), ...unwritten };
  const [start] = entries;
  const question = (start?.type === "run_started" && start.messages?.at(-1)?.text) || "";
  return {
    entries,
    inquiry: firstLook ? from(({ id }) => id === firstLook.runId) : entries,
    incident: incident ?? { question, alerts: [] },
    roles: valuesOf(path).roles ?? { hasFiles: false, secondHand: [] },
    firstLook: firstLook && { ...firstLook, findings: upgraded(firstLook.findings) },
    modelSkipped,
  };
}

/** The last run before the present one that got as far as a first look. */
export function earlierRunOf({ entries }: Thread): RunRecord | undefined {
  const looked = entries.findLastIndex((entry) => entry.type === "update" && entry.values?.firstLook);
  return looked < 0 ? undefined : lastRunOf({ entries: entries.slice(0, looked + 1) });
}

/** Format 1 stored a change as one text with one quote, and set no fault apart as `alsoWrong`. */
function upgraded(findings: Findings): Findings {
  if (findings.alsoWrong) return findings;
  const changes = (findings.changes as unknown as { what: string; at?: string; evidence: Citation }[]).map(
    ({ what, at = "", evidence }) => ({
      entity: undefined,
      summary: what,
      evidence: [evidence],
      ...(/^\d{4}-/.test(at) ? { time: Date.parse(at) } : { age: at }),
    }),
  );
  return { ...findings, alsoWrong: [], changes };
}
