import { useMemo } from "preact/hooks";
import type { ApprovalItem, IncidentView, ThreadItem } from "../../src/service/api/schemas.js";
import { closeDialog, goToRoute, replaceRoute } from "../client/address.js";
import type { Decision } from "../client/api.js";
import type { Reader } from "../client/reader.js";
import { branchesOf, reportedEntry, turnsOf } from "../state/branches.js";
import type { Entry } from "../state/entry.js";
import { isDiagnosed } from "../state/outputs.js";
import { lackingIn, type Route, routeOf } from "../state/route.js";
import { workUnderWay } from "../state/rows.js";
import { isStalled, unsettledIn, whyNoRun } from "../state/threads.js";
import { flatten, timelineOf } from "../state/timeline.js";
import { Approvals } from "./approval.js";
import { Composer } from "./composer.js";
import { Findings } from "./findings.js";
import { Heading } from "./heading.js";
import { useAction, useTitle } from "./hooks.js";
import { Incident } from "./incident.js";
import { Markdown } from "./markdown.js";
import { Notices } from "./notices.js";
import { goTo, Problem, Section } from "./parts.js";
import { PostmortemDialog } from "./postmortem.js";
import { StepDialog } from "./step.js";
import { TimelineView } from "./timeline.js";
import { Unsettled } from "./unsettled.js";
import type { Judge } from "./verdict.js";
import { Waiting } from "./waiting.js";

/** What an approver can do to a thread. */
export interface Controls {
  decide(approvalId: string, decision: Decision): Promise<unknown>;
  settle(writeId: string, happened: boolean): Promise<unknown>;
  steer(text: string, id: string): Promise<unknown>;
  ask(text: string, id: string): Promise<unknown>;
  cancel(): Promise<unknown>;
  resume(): Promise<unknown>;
  fork(entryId: string, text: string, id: string): Promise<unknown>;
  judge: Judge;
}

interface Props {
  thread: ThreadItem;
  approvals: readonly ApprovalItem[];
  /** Missing until it is loaded. */
  incident: IncidentView | undefined;
  problem?: string | undefined;
  entries: readonly Entry[];
  route: Route;
  reader: Reader;
  controls?: Controls | undefined;
  /** How often the connection has been made. An export has none. */
  connections?: number;
}

/** One thread, live or exported. */
export function ThreadPage(props: Props) {
  const { thread, approvals, incident, problem, entries, route, reader, controls, connections } = props;
  const branches = useMemo(() => branchesOf(entries), [entries]);
  const branch = branches[(route.branch ?? 0) - 1] ?? branches.at(-1);
  const turns = useMemo(() => turnsOf(entries, branch?.leafId), [entries, branch]);
  const path = useMemo(() => turns.flat(), [turns]);
  const timeline = useMemo(() => timelineOf(path), [path]);
  const turn = turns[(route.turn ?? 0) - 1] ?? turns.at(-1) ?? [];
  const step = route.step ? flatten(timeline.rows, () => true).find(({ id }) => id === route.step) : undefined;
  const underWay = useMemo(() => workUnderWay(timeline.rows), [timeline]);
  const unsettled = useMemo(() => unsettledIn(entries, thread.state), [entries, thread.state]);
  const action = useAction();
  useTitle(`${approvals.length + unsettled.length > 0 ? "(!) " : ""}${thread.title || thread.id}`);

  const isExport = connections === undefined;
  const isCurrent = branch === branches.at(-1);
  const isRunning = thread.state === "running" && !isExport;
  const isLive = isRunning && isCurrent;
  const isLatest = turns.length === 0 || turn === turns.at(-1);
  const isUnfinished = isRunning || thread.state === "waiting";
  const canResume = isCurrent && isStalled(thread, path);
  const canCancel = isUnfinished || (thread.queued > 0 && !thread.labels.continuedIn);
  const hasRun = path.some(({ type }) => type === "run_started");
  const handover = !hasRun && thread.labels.handover ? path.find((entry) => entry.type === "note") : undefined;
  const recovery = isCurrent ? thread.recovery : undefined;
  function showLatest(): void {
    // The reader may have gone elsewhere while the fork was made.
    if (routeOf(location.hash).step !== route.step) return;
    if (route.branch || route.turn) replaceRoute({ threadId: thread.id });
    else closeDialog();
  }
  const fork = controls && ((...given: Parameters<Controls["fork"]>) => controls.fork(...given).then(showLatest));

  return (
    <main>
      <Heading {...{ thread, route, branches, turns, isExport }} alerts={incident?.alerts ?? []}>
        {controls && canCancel && (
          <button type="button" disabled={action.isBusy} onClick={() => action.run(controls.cancel)}>
            {isUnfinished ? "Cancel run" : "Cancel what waits"}
          </button>
        )}
        {controls && canResume && (
          <button type="button" disabled={action.isBusy} onClick={() => action.run(controls.resume)}>
            Resume
          </button>
        )}
      </Heading>
      <Problem text={action.error ?? problem} />
      <Notices {...{ thread, isCurrent, isLatest }} lacking={lackingIn(route, { branches, turns, step })} />
      <Findings
        key={`${branch?.number}/${turn[0]?.id}`}
        {...{ reader, route, entries, path, recovery }}
        reported={reportedEntry(turn, isLive && isLatest)}
        isLive={isLive}
        placeholder={
          handover ? undefined : isLive ? "Taking a first look…" : hasRun ? "Loading the report…" : whyNoRun(thread)
        }
        waiting={approvals.map(({ tool }) => tool)}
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
      {handover && (
        <Section title="Handover">
          <div class="card">
            <Markdown text={handover.text} />
          </div>
        </Section>
      )}
      <Incident
        {...{ thread, incident, recovery, route }}
        isDiagnosed={isCurrent && isDiagnosed(path)}
        judge={controls?.judge}
      />
      <Section id="run" title="The run">
        {path.length > 0 && (
          <TimelineView
            key={branch?.number}
            timeline={timeline}
            isLive={isLive}
            onOpen={({ id }) => goToRoute({ ...route, step: id })}
          />
        )}
        <Waiting messages={(thread.queued > 0 && incident?.waiting) || []} />
        {controls &&
          isCurrent &&
          (isUnfinished ? (
            <Composer label="Tell the run something" verb="Steer" send={controls.steer} />
          ) : (
            <Composer label="Ask a follow-up" verb="Ask" send={controls.ask} />
          ))}
      </Section>
      {step && <StepDialog row={step} isLive={isLive} route={route} fork={fork} />}
      {route.postmortem && <PostmortemDialog {...{ reader, thread }} />}
    </main>
  );
}
