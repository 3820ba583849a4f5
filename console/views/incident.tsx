import { outlineQuote } from "../../src/diagnosis/report/outline.js";
import { stripControls } from "../../src/evidence/text.js";
import type { RecoveryCheck } from "../../src/journal/aftermath.js";
import type { IncidentView, ThreadItem } from "../../src/service/api/schemas.js";
import { recoveryInZone } from "../state/cause.js";
import { spellTime } from "../state/format.js";
import { RECOVERIES } from "../state/notices.js";
import { hashOf, type Route } from "../state/route.js";
import { Alerts } from "./alerts.js";
import { QuoteView } from "./claim.js";
import { Badge, Section, ThreadLink } from "./parts.js";
import { type Judge, VerdictSection } from "./verdict.js";

interface Props {
  thread: ThreadItem;
  /** Missing until it is loaded. */
  incident: IncidentView | undefined;
  recovery: RecoveryCheck | undefined;
  route: Route;
  /** Whether there is a diagnosis to judge and to write a postmortem of. */
  isDiagnosed: boolean;
  judge: Judge | undefined;
}

/** What belongs to the whole thread, whichever report is shown: its alerts, and what came of it. */
export function Incident({ thread, incident, recovery, route, isDiagnosed, judge }: Props) {
  const { alerts = [], alertCount = 0, linked = [], isCheckingRecovery = false } = incident ?? {};
  const { verdict, suspect } = thread;
  if (alerts.length + linked.length === 0 && !isDiagnosed) return null;
  return (
    <div class="incident">
      <div>
        <Alerts {...{ alerts, alertCount }} />
        <Linked threads={linked} />
      </div>
      <div>
        {(recovery || isCheckingRecovery) && (
          <Recovery check={recovery && recoveryInZone(recovery)} isChecking={isCheckingRecovery} route={route} />
        )}
        {isDiagnosed && (
          <>
            <VerdictSection {...{ verdict, suspect, judge }} />
            <a href={hashOf({ ...route, postmortem: true })}>Read the postmortem's draft</a>
          </>
        )}
      </div>
    </div>
  );
}

const Linked = ({ threads }: { threads: IncidentView["linked"] }) =>
  threads.length > 0 && (
    <Section id="linked" title="Threads with the same cause">
      <ul class="card divided minor">
        {threads.map(({ id, title, isFiring, isLead }) => (
          <li key={id} class="facts">
            <ThreadLink id={id}>{title}</ThreadLink>
            {isFiring && <Badge tone="bad">Firing</Badge>}
            {isLead && <span class="muted">found the cause first</span>}
          </li>
        ))}
      </ul>
    </Section>
  );

const TRIGGERS = { write: "after a write", resolved: "after the alerts resolved", asked: "on request" };

interface RecoveryProps {
  check: RecoveryCheck | undefined;
  isChecking: boolean;
  route: Route;
}

const Recovery = ({ check, isChecking, route }: RecoveryProps) => (
  <Section id="recovery" title="Has it recovered?">
    <div class="card stack minor">
      {isChecking && (
        <p class="facts">
          <Badge tone="busy">Checking</Badge>
          <span class="muted">The sources are read again over the next minutes.</span>
        </p>
      )}
      {check && (
        <>
          <p class="facts">
            <Badge tone={RECOVERIES[check.outcome].tone}>{RECOVERIES[check.outcome].label}</Badge>
            <span class="muted">
              checked {spellTime(check.at)}, {TRIGGERS[check.trigger]}
            </span>
          </p>
          <p>{stripControls(check.summary)}</p>
          {check.evidence.map((quote, index) => (
            <QuoteView key={index} quote={outlineQuote(quote)} route={route} />
          ))}
        </>
      )}
    </div>
  </Section>
);
