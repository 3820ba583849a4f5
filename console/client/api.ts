import type { Report } from "../../src/diagnosis/report/report.js";
import type { ApprovalItem, ThreadView } from "../../src/service/api/schemas.js";
import type { Reader } from "./reader.js";

/** The service's answer to a request that it did not carry out. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export type Decision = { decision: "approve" } | { decision: "reject"; message?: string };

export const threadPath = (threadId: string) => `threads/${encodeURIComponent(threadId)}`;

/** The HTTP API. The token goes in a header and nowhere else. */
export class Api {
  constructor(
    private readonly token: string,
    private readonly onUnauthorized: () => void,
  ) {}

  /** `path` is below api/, which is relative to the page because a proxy may serve both below a path of its own. */
  async send(path: string, init: RequestInit & { headers?: Record<string, string> } = {}): Promise<Response> {
    const headers = { ...init.headers, Authorization: `Bearer ${this.token}` };
    const response = await fetch(`api/${path}`, { ...init, headers }).catch((cause) => {
      throw new Error("The service cannot be reached.", { cause });
    });
    if (response.ok) return response;
    if (response.status === 401) this.onUnauthorized();
    const problem: { error?: string } | undefined = await response.json().catch(() => undefined);
    throw new Refusal(response.status, problem?.error ?? `The service answered with status ${response.status}.`);
  }

  async get<Body>(path: string, signal: AbortSignal): Promise<Body> {
    return (await this.send(path, { signal })).json();
  }

  async post<Body>(path: string, body: object = {}): Promise<Body> {
    const headers = { "Content-Type": "application/json" };
    return (await this.send(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
  }

  async approvals(signal: AbortSignal): Promise<ApprovalItem[]> {
    return (await this.get<{ approvals: ApprovalItem[] }>("approvals", signal)).approvals;
  }

  decide(approvalId: string, decision: Decision): Promise<unknown> {
    return this.post(`approvals/${encodeURIComponent(approvalId)}`, decision);
  }

  readerOf(threadId: string): Reader {
    const path = threadPath(threadId);
    /** An output is charted first and then opened, and it never changes. */
    const blobs = new Map<string, Blob>();
    const bytes: Reader["bytes"] = async (id, signal) => {
      const blob =
        blobs.get(id) ?? (await (await this.send(`${path}/evidence/${encodeURIComponent(id)}`, { signal })).blob());
      blobs.set(id, blob);
      return blob;
    };
    return {
      postmortem: async (signal) => (await this.send(`${path}/postmortem`, { signal })).text(),
      report: async (at, signal): Promise<Report | undefined> =>
        (await this.get<ThreadView>(`${path}?${new URLSearchParams({ at })}`, signal)).report,
      evidence: async (id, signal) => (await bytes(id, signal)).text(),
      bytes,
    };
  }
}
