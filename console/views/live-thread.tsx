import { useEffect, useMemo, useState } from "preact/hooks";
import type { IncidentView } from "../../src/service/api/schemas.js";
import { type Api, threadPath } from "../client/api.js";
import { type Followed, follow, NOTHING_YET } from "../client/follow.js";
import type { Route } from "../state/route.js";
import { Offline } from "./frame.js";
import { useIsSeen, useLoaded, usePulse } from "./hooks.js";
import { Problem } from "./parts.js";
import { type Controls, ThreadPage } from "./thread.js";

interface Props {
  api: Api;
  mayAct: boolean;
  threadId: string;
  route: Route;
}

/** A request can expire, or be decided in a chat, before any entry says so. */
const APPROVALS_EVERY_MS = 5_000;
/** Another thread can be linked to this one, and that changes nothing of this one. */
const INCIDENT_EVERY_MS = 15_000;
/** Entries come in bursts, and each burst is folded once. */
const BATCH_MS = 50;

export function LiveThread({ api, mayAct, threadId, route }: Props) {
  const { thread, entries, connections, isLost, refusal } = useFollowed(api, threadId);
  const reader = useMemo(() => api.readerOf(threadId), [api, threadId]);
  const [pulse, refresh] = usePulse(thread?.state === "waiting" ? APPROVALS_EVERY_MS : undefined);
  const lastRequest = entries.findLast(({ type }) => type.startsWith("approval_"));
  const { value: approvals = [], error } = useLoaded(
    (signal) => lastRequest && api.approvals(signal),
    [lastRequest, thread?.state, connections, pulse],
  );
  const [slowPulse] = usePulse(INCIDENT_EVERY_MS);
  // A run changes its thread at every step, and few of those steps bear on this.
  const changed = thread?.state === "running" ? entries.findLast(({ type }) => type === "steered") : thread;
  const incident = useLoaded(
    (signal) => thread && api.get<IncidentView>(`${threadPath(threadId)}/incident`, signal),
    [changed, thread?.state, thread?.queued, thread?.alert, connections, slowPulse],
  );
  const problem =
    (error && `The requests for approval could not be loaded: ${error}`) ??
    (incident.error && `The alerts and the messages that wait could not be loaded: ${incident.error}`);

  const post = (action: string, body?: object) => api.post(`${threadPath(threadId)}/${action}`, body);
  const controls: Controls = {
    decide: (id, decision) => api.decide(id, decision).finally(refresh),
    settle: (writeId, happened) => post("settle", { writeId, happened }),
    steer: (text, id) => post("steer", { text, id }),
    ask: (text, id) => post("follow-up", { text, id }),
    cancel: () => post("cancel"),
    resume: () => post("resume"),
    fork: (at, text, id) => post("fork", { at, id, ...(text ? { text } : { resume: true }) }),
    judge: (verdict) => post("verdict", verdict),
  };

  return (
    <>
      <Offline isLost={isLost} />
      {thread && !refusal ? (
        <ThreadPage
          {...{ thread, entries, route, reader, connections }}
          approvals={approvals.filter((approval) => approval.threadId === threadId)}
          incident={incident.value}
          problem={isLost ? undefined : problem}
          controls={mayAct ? controls : undefined}
        />
      ) : (
        <main>
          {refusal ? <Problem text={refusal} /> : <p class="empty">Loading…</p>}
          {refusal && <a href="#/">All threads</a>}
        </main>
      )}
    </>
  );
}

/** A hidden tab lets go of its connection, since a browser allows only six to one server. */
function useFollowed(api: Api, threadId: string): Followed {
  const [shown, setShown] = useState(NOTHING_YET);
  const isSeen = useIsSeen();
  useEffect(() => {
    if (!isSeen) return;
    const controller = new AbortController();
    let latest = shown;
    let timer: ReturnType<typeof setTimeout> | undefined;
    function show(): void {
      timer = undefined;
      setShown(latest);
    }
    void follow(api, threadId, shown, controller.signal, (state) => {
      latest = state;
      timer ??= setTimeout(show, BATCH_MS);
    });
    return () => {
      controller.abort();
      clearTimeout(timer);
    };
  }, [isSeen]);
  return shown;
}
