import type { Cause } from "../../analysis/anomaly.js";
import type { Usage } from "../../journal/entries.js";

/** What a diagnosis found. Its texts hold no credential and no terminal escape, but they come from logs and models. */
export interface Report {
  version: 1;
  threadId: string;
  /** `inconclusive`: there is no suspect, but not all could be read and understood, or an alert fires unexplained. */
  status: "findings" | "clear" | "inconclusive";
  /** `checks`: no model wrote this, and these are observations. */
  basis: "model" | "checks";
  /** ISO 8601, in UTC. */
  window?: { since: string; until: string };
  /** When the first suspect's trouble began, in the same form. */
  onset?: string;
  summary: string;
  /** For a question that is no incident. Its text is Markdown from a model. */
  answer?: { text: string; evidence: Quote[] };
  /** Likeliest first. One with no verified quote is unsupported. */
  suspects: Claim[];
  /** Near the onset, likeliest first. */
  changes: Change[];
  /** Faults with no path to the symptom. */
  alsoWrong: Claim[];
  ruledOut: Claim[];
  /** Earlier incidents with the same evidence. They are leads, and have had no say in the rest of the report. */
  seenBefore: SeenBefore[];
  nextSteps: string[];
  /**
   * The run's calls that were not read-only, after the thread's earlier ones that are still unsettled. These and
   * `blindSpots` come from the journal, never from the model.
   */
  actions: Action[];
  blindSpots: BlindSpot[];
  stopReason: string;
  usage: Usage;
}

export interface Claim {
  name: string;
  why: string;
  evidence: Quote[];
  /** What is wrong with it. The kind is `unknown` when only the place is known. `unsupported`: no quote bears on it. */
  cause?: Cause & { unsupported?: boolean };
  /** `low` when there is only a symptom. */
  confidence?: "high" | "medium" | "low";
  /** From this entity to the symptom, such as `["postgresql", "api", "nginx"]`. */
  chain?: string[];
}

/** `suspect`, `cause` and `fix` hold only what a person has confirmed or written, and are empty where nobody has. */
export interface SeenBefore {
  threadId: string;
  /** When that thread began. ISO 8601, in UTC. */
  at: string;
  suspect: string;
  cause: string;
  fix?: string;
  /** What a person said of that thread's diagnosis. */
  verdict: "right" | "wrong" | "none";
  /** What the diagnosis had said, if it was wrong. */
  refuted?: { suspect: string; cause: string };
}

export interface Change {
  /** ISO 8601, in UTC. Where the evidence has no time, its age when it was captured, or else empty. */
  at: string;
  entity?: string;
  summary: string;
  diff?: string;
  evidence: Quote[];
  /** A model named it, and no quote bears on it. */
  unsupported?: boolean;
}

/** A quote that is not `verified` has no place: its `evidenceId` and `source` are empty, and its `line` is 0. */
export interface Quote {
  evidenceId: string;
  /** A file's name, or a call such as `container_logs(container=api)`. */
  source: string;
  /** In `source`, counted from 1. */
  line: number;
  text: string;
  /** Code found the text in the stored output. That speaks of the quote, not of the cause. */
  verified: boolean;
  /** Code computed the text from the evidence at that place, such as a series or many spans. */
  derived?: boolean;
  /** A model quoted an alert, which tells of the symptom and supports no claim. */
  ofAlert?: boolean;
}

export interface Action {
  tool: string;
  args: unknown;
  status: "proposed" | "done" | "denied" | "failed" | "unknown";
  /** How the request for its approval ended, where that is why it was `denied`. Only `rejected` is a person's no. */
  approval?: "rejected" | "expired" | "withdrawn";
  /** Why a call that a person was asked about did not run. */
  reason?: string;
  /** Names a write whose outcome is or was `unknown`, for settling it. */
  writeId?: string;
  /** A person has said how it ended: `done` if it took effect, `failed` if it did not. */
  settled?: { by?: string };
}

export interface BlindSpot {
  source: string;
  reason: string;
}

export const isProof = ({ verified, ofAlert }: Quote): boolean => verified && !ofAlert;

/** The sentence of a summary for which no source could show a change. */
export const CHANGES_UNSEEN = "Changes could not be seen: no source holds commits or rollouts.";

export const isSupported = ({ evidence }: Pick<Claim, "evidence">): boolean => evidence.some(isProof);
