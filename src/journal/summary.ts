import type { RecoveryCheck, Verdict } from "./aftermath.js";
import type { StopReason, UnsettledWrite, Usage } from "./entries.js";
import type { Standing } from "./standing.js";

/** `ready`: nothing has run on this thread or branch yet. `cut_off`: the process of its run is gone. */
export const THREAD_STATES = ["ready", "running", "waiting", "cut_off", "ended"] as const;

export interface ThreadSummary {
  id: string;
  /** The start of the first question. */
  title: string;
  state: (typeof THREAD_STATES)[number];
  stopReason: StopReason | undefined;
  /** Of all its runs and branches. */
  usage: Usage;
  labels: Record<string, string>;
  /** How many entries it has, which is the sequence number of the last. */
  entries: number;
  /** How many messages wait for a run to take them. */
  inbox: number;
  /** The writes that wait for a person to say whether they took effect. Missing when there is none. */
  unsettled?: UnsettledWrite[] | undefined;
  /** The latest, if a person has judged the diagnosis. */
  verdict?: Verdict | undefined;
  /** The latest check of whether the incident is over. */
  recovery?: RecoveryCheck | undefined;
  createdAt: number;
  updatedAt: number;
}

export interface ThreadQuery {
  /** 50 by default, 1,000 at most. */
  limit?: number | undefined;
  /** The `next` of the page before. */
  cursor?: string | undefined;
  /**
   * Words that must all be in the id, the labels, the questions, the alerts, the reports, the notes or the verdict, in
   * any letter case. If no thread has them, any part of the id, the title or a label's value, in the newest 10,000.
   */
  search?: string | undefined;
  state?: ThreadSummary["state"] | undefined;
  /** Only those that have changed since this time, in epoch milliseconds. */
  since?: number | undefined;
  /** Only those that had begun by this time. */
  until?: number | undefined;
  /** Only those that stand so, such as `model_failed`. It tells apart the ways in which a run can end. */
  standing?: Standing | undefined;
  /** Only those whose alerts, first suspect or verdict name exactly this service. */
  service?: string | undefined;
  /** Only those that have a verdict. */
  judged?: boolean | undefined;
  /** Only those that wait for a person to decide on a call or to settle a write. */
  blocked?: boolean | undefined;
  /** Labels that a thread must have. */
  labels?: Readonly<Record<string, string>> | undefined;
}
