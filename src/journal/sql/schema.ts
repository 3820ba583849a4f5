import type { Generated, Kysely } from "kysely";
import type { StopReason } from "../entries.js";

export interface Tables {
  /** One row a thread. Whoever changes a thread locks this row first. */
  oncall_threads: {
    id: string;
    created_at: number;
    updated_at: number;
    last_seq: Generated<number>;
    last_mail: Generated<number>;
    state: Generated<"ready" | "running" | "waiting" | "ended">;
    stop_reason: StopReason | null;
    title: Generated<string>;
    labels: Generated<string>;
    search: Generated<string>;
    usage: string | null;
    /** The open writes are also kept here, so that lists show them, and so that they outlast damage to the entries. */
    open_writes: Generated<string>;
    /** The latest verdict and recovery check. Each is set when it is posted, because a run may hold the thread for long. */
    verdict: string | null;
    recovery: string | null;
  };
  /** What a search finds a thread by, parted by spaces. The database keeps a full-text index of it. */
  oncall_words: { thread_id: string; words: string };
  oncall_fingerprints: { thread_id: string; key: string; judged: number; created_at: number; data: string };
  oncall_entries: { thread_id: string; seq: number; id: string; data: string; checksum: string };
  oncall_evidence: { thread_id: string; id: string; data: string; checksum: string };
  oncall_chunks: { hash: string; data: string };
  oncall_chunk_uses: { hash: string; thread_id: string };
  oncall_inbox: { thread_id: string; id: string; seq: number; data: string };
  oncall_approvals: {
    id: string;
    thread_id: string;
    requested_at: number;
    expires_at: number;
    /** 1 until the thread has taken up a decision or moved on. */
    open: number;
    data: string;
    decided: string | null;
  };
  /** A change that a pipeline reported. `version` is that of the report in `data`. */
  oncall_changes: { id: string; began_at: number; version: number; data: string };
  oncall_flags: { name: "writes_stopped" | `last_use:${string}`; data: string };
}

export type Db = Kysely<Tables>;
