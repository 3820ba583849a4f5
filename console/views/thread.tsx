import { useMemo } from "preact/hooks";
import { countOf } from "../../src/evidence/text.js";
import type { ApprovalItem, ThreadItem } from "../../src/service/api/schemas.js";
import { closeDialog, goToRoute, replaceRoute } from "../client/address.js";
import type { Decision } from "../client/api.js";
import type { Reader } from "../client/reader.js";
import { branchesOf, reportedEntry, turnsOf } from "../state/branches.js";
import type { Entry } from "../state/entry.js";
import { hashOf, type Route } from "../state/route.js";
import { workUnderWay } from "../state/rows.js";
import { isStalled, unsettledIn } from "../state/threads.js";
import { flatten, timelineOf } from "../state/timeline.js";
import { Approvals } from "./approval.js";
import { Composer } from "./composer.js";
import { Findings } from "./findings.js";
import { Heading } from "./heading.js";
import { useAction, useTitle } from "./hooks.js";
import { goTo, Problem, Section } from "./parts.js";
import { StepDialog } from "./step.js";
import { TimelineView } from "./timeline.js";
import { Unsettled } from "./unsettled.js";

/** What an approver can do to a thread. */
export interface Controls {
  decide(approvalId: string, decision: Decision): Promise<unknown>;
  settle(writeId: string, happened: boolean): Promise<unknown>;
  steer(text: string, id: string): Promise<unknown>;
  ask(text: string, id: string): Promise<unknown>;
  cancel(): Promise<unknown>;
  resume(): Promise<unknown>;
  fork(entryId: string, text: string): Promise<unknown>;
}

interface Props {
  thread: ThreadItem;
  approvals: readonly ApprovalItem[];
  problem?: string | undefined;
  entries: readonly Entry[];
  route: Route;
  reader: Reader;
  controls?: Controls | undefined;
  /** How often the connection has been made. An export has none. */
  connections?: number;
}

/** One thread, live or exported. */
export function ThreadPage({ thread, approvals, problem, entries, route, reader, controls, connections }: Props) {
  const branches = useMemo(() => branchesOf(entries), [entries]);
  const branch = branches[(route.branch ?? 0) - 1] ?? branches.at(-1);
  const turns = useMemo(() => turnsOf(entries, branch?.leafId), [entries, branch]);
  const path = useMemo(() => turns.flat(), [turns]);
  const timeline = useMemo(() => timelineOf(path), [path]);
  const turn = turns[(route.turn ?? 0) - 1] ?? turns.at(-1) ?? [];
  const step = route.step && flatten(timeline.rows, () => true).find(({ id }) => id === route.step);
  const underWay = useMemo(() => workUnderWay(timeline.rows), [timeline]);
  const unsettled = useMemo(() => unsettledIn(entries, thread.state), [entries, thread.state]);
  const action = useAction();
  useTitle(`${approvals.length + unsettled.length > 0 ? "(!) " : ""}${thread.title || thread.id}`);

  const isExport = connections === undefined;
  const isCurrent = branch === branches.at(-1);
  const isRunning = thread.state === "running" && !isExport;
  const isLive = isRunning && isCurrent;
  const isLatest = turn === turns.at(-1);
  const isUnfinished = isRunning || thread.state === "waiting";
  const canResume = isCurrent && isStalled(thread);
  const latest = hashOf({ threadId: thread.id });
  const showLatest = () => (route.branch || route.turn ? replaceRoute({ threadId: thread.id }) : closeDialog());
  const fork = controls && ((id: string, text: string) => controls.fork(id, text).then(showLatest));

  return (
    <main>
      <Heading {...{ thread, route, branches, turns, isExport }}>
        {controls && isUnfinished && (
          <button type="button" disabled={action.isBusy} onClick={() => action.run(controls.cancel)}>
            Cancel run
          </button>
        )}
        {controls && canResume && (
          <button type="button" disabled={action.isBusy} onClick={() => action.run(controls.resume)}>
            Resume
          </button>
        )}
      </Heading>
      <Problem text={action.error ?? problem} />
      <Problem text={route.step && !step ? "This branch has no such step." : undefined} />
      {turns.length > 0 && !(isCurrent && isLatest) && (
        <p class="card notice">
          {isCurrent ? "This report answers an earlier question." : "This branch was left."}
          <a href={latest}>Go to the latest</a>
        </p>
      )}
      <Findings
        key={`${branch?.number}/${turn[0]?.id}`}
        {...{ reader, route, path }}
        reported={reportedEntry(turn, isLive && isLatest)}
        isLive={isLive}
        placeholder={
          isLive ? "Taking a first look…" : turns.length > 0 ? "Loading the report…" : "No run has begun yet."
        }
        waiting={approvals.map(({ tool }) => tool)}
        recovery={isCurrent ? thread.recovery : undefined}
        attempt={connections}
      >
        <Approvals approvals={approvals} decide={controls?.decide} />
        <Unsettled writes={unsettled} below={approvals} settle={controls?.settle} />
        {isLive && (
          <p class="card notice">
            <span>Still working{underWay && `: ${underWay}`}. The report will change.</span>
            <button type="button" onClick={() => goTo("run")}>
              Watch or steer
            </button>
          </p>
        )}
      </Findings>
      <Section id="run" title="The run">
        {path.length > 0 && (
          <TimelineView
            key={branch?.number}
            timeline={timeline}
            isLive={isLive}
            onOpen={({ id }) => goToRoute({ ...route, step: id })}
          />
        )}
        {thread.queued > 0 && <p class="muted">Not read yet: {countOf(thread.queued, "message")}.</p>}
        {controls &&
          isCurrent &&
          (isUnfinished ? (
            <Composer label="Tell the run something" verb="Steer" send={controls.steer} />
          ) : (
            <Composer label="Ask a follow-up" verb="Ask" send={controls.ask} />
          ))}
      </Section>
      {step && <StepDialog row={step} isLive={isLive} route={route} fork={fork} />}
    </main>
  );
}
