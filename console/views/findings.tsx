import type { ComponentChildren } from "preact";
import { useMemo } from "preact/hooks";
import { outlineOf } from "../../src/diagnosis/report/outline.js";
import type { Report } from "../../src/diagnosis/report/report.js";
import type { RecoveryCheck } from "../../src/journal/aftermath.js";
import type { Reader } from "../client/reader.js";
import { focusOf, linksOf, reportInZone } from "../state/cause.js";
import { drawnOutputs } from "../state/charted.js";
import type { Entry } from "../state/entry.js";
import { actionsOf, glanceAt } from "../state/glance.js";
import { momentsOf } from "../state/moments.js";
import { outputsOf, seenByModel } from "../state/outputs.js";
import type { Route } from "../state/route.js";
import { Cause } from "./cause.js";
import { EvidenceDialog } from "./evidence.js";
import { Glance } from "./glance.js";
import { useLoaded } from "./hooks.js";
import { Problem } from "./parts.js";
import { ReportSections } from "./report.js";
import { SeenBeforeSection } from "./seen-before.js";
import { OutputCharts, Signals } from "./signals.js";
import { TracesSection, useTraces } from "./traces.js";

interface Props {
  reader: Reader;
  route: Route;
  /** Those of all branches, and those of the one that is shown. */
  entries: readonly Entry[];
  path: readonly Entry[];
  /** The entry as of which the report stands. Missing until there is something to report. */
  reported: Entry | undefined;
  isLive: boolean;
  /** What to say until then. */
  placeholder: string | undefined;
  /** The tools of the calls that wait for approval. */
  waiting: readonly string[];
  recovery: RecoveryCheck | undefined;
  /** A new value makes it ask again, after a failure. */
  attempt: unknown;
  /** The requests for approval, which are shown even when the report cannot be had. */
  children: ComponentChildren;
}

/** The report, with the evidence behind it. */
export function Findings(props: Props) {
  const { reader, route, entries, path, reported, isLive, placeholder, waiting, recovery, attempt, children } = props;
  const running = isLive && reported?.type === "tool_started" ? reported.call.name : undefined;
  const { value, error } = useLoaded(
    (signal) =>
      reported &&
      reader.report(reported.id, signal).then((report) => report && { report, actions: actionsOf(report, running) }),
    [reported, running, attempt],
  );
  const { report, actions = [] } = value ?? {};
  const outputs = useMemo(() => outputsOf(path, recovery), [path, recovery?.at]);
  const drawn = useMemo(() => report && drawnOutputs(report, outputs), [report]);
  const moments = useMemo(() => (report ? momentsOf(report, entries, recovery) : []), [report, entries, recovery]);
  const focus = focusOf(report, path.find(({ type }) => type === "run_started")?.at ?? 0);
  const shown = report && reportInZone(report, focus.onset ?? focus.near);
  const outline = shown && outlineOf({ ...shown, seenBefore: [] });
  const hasTraces = Boolean(drawn?.traced.length);
  const traces = useTraces(reader, drawn?.traced ?? [], focus, attempt);
  const drawing = { reader, route, focus, moments, attempt };

  const { place } = route;
  const output = place && outputs.get(place.evidenceId);
  const quote = [...quotesOf(report), ...(recovery?.evidence ?? [])].find(
    ({ evidenceId, line, source }) => evidenceId === output?.id && line === place?.line && source === place.source,
  );

  return (
    <>
      <Problem text={error && `The report could not be loaded: ${error}`} />
      <Problem text={place && !output ? `This branch has no output ${place.evidenceId}.` : undefined} />
      {shown && outline ? (
        <>
          <Cause report={shown} links={linksOf(shown, outputs)} {...{ outline, focus, hasTraces, route }} />
          <Glance answers={glanceAt(shown, actions, waiting)} />
        </>
      ) : (
        !error && placeholder && <p class="card empty">{placeholder}</p>
      )}
      {children}
      <SeenBeforeSection seen={report?.seenBefore} />
      {drawn && <Signals {...drawing} outputs={drawn.charted} durations={traces.value?.durations} />}
      {shown && outline && (
        <ReportSections sections={outline.sections} changes={shown.changes} {...{ actions, hasTraces, route }} />
      )}
      {hasTraces && <TracesSection traces={traces} route={route} />}
      {output && (
        <EvidenceDialog
          key={`${output.id}/${place.line}`}
          {...{ reader, route, place, output }}
          charts={<OutputCharts {...drawing} outputs={[output]} />}
          seen={seenByModel(path, output)}
          quote={quote?.text}
        />
      )}
    </>
  );
}

function quotesOf(report: Report | undefined) {
  const { answer, suspects = [], changes = [], alsoWrong = [], ruledOut = [] } = report ?? {};
  return [answer ?? [], suspects, changes, alsoWrong, ruledOut].flat().flatMap(({ evidence }) => evidence);
}
