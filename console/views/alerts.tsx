import { useMemo, useState } from "preact/hooks";
import { countOf, stripControls } from "../../src/evidence/text.js";
import type { IncidentView } from "../../src/service/api/schemas.js";
import { type ShownAlert, splitLabels } from "../state/alerts.js";
import { capitalize, spellTime } from "../state/format.js";
import { Badge, Section, Terms } from "./parts.js";

const FIRST_ALERTS = 3;
const MORE_ALERTS = 50;
const TONES = { firing: "bad", pending: "warn", resolved: "good" } as const;

type Pairs = readonly (readonly [string, string])[];

/** All of an alert comes from outside, so an address in it is text and no link. */
export function Alerts({ alerts, alertCount }: Pick<IncidentView, "alerts" | "alertCount">) {
  const [limit, setLimit] = useState(FIRST_ALERTS);
  const { shared, ownOf } = useMemo(() => splitLabels(alerts), [alerts]);
  if (alerts.length === 0) return null;
  const hidden = alertCount - Math.min(limit, alerts.length);
  return (
    <Section id="alerts" title={alertCount > 1 ? countOf(alertCount, "alert") : "Alert"}>
      <ul class="card divided minor">
        {shared.length > 0 && (
          <li class="stack">
            <p class="muted">All have these labels</p>
            <Labels pairs={shared} />
          </li>
        )}
        {alerts.slice(0, limit).map((alert) => (
          <AlertView key={JSON.stringify(alert.labels)} alert={alert} labels={ownOf(alert)} />
        ))}
        {hidden > 0 && (
          <li class="facts">
            <span class="muted">{countOf(hidden, "more alert")}</span>
            {limit < alerts.length && (
              <button type="button" onClick={() => setLimit(limit + MORE_ALERTS)}>
                Show more
              </button>
            )}
          </li>
        )}
      </ul>
    </Section>
  );
}

function AlertView({ alert, labels }: { alert: ShownAlert; labels: Pairs }) {
  const { name, status, suppressed, startsAt = "", expression, annotations } = alert;
  const { summary, ...others } = annotations;
  const details = Object.entries({ ...others, ...(expression && { "rule's query": expression }) });
  const since = Date.parse(startsAt);
  return (
    <li class="stack">
      <div class="facts">
        <h3>{stripControls(name)}</h3>
        <Badge tone={TONES[status]}>{capitalize(status) + (suppressed ? ", silenced" : "")}</Badge>
        {since > 0 && <span class="muted">began {spellTime(since)}</span>}
      </div>
      {summary && <p>{stripControls(summary)}</p>}
      <Labels pairs={labels} />
      {details.length > 0 && (
        <details open={!summary}>
          <summary>Annotations</summary>
          <Terms pairs={details} />
        </details>
      )}
    </li>
  );
}

const Labels = ({ pairs }: { pairs: Pairs }) =>
  pairs.length > 0 && (
    <ul class="labels" aria-label="Labels">
      {pairs.map(([key, value]) => (
        <li key={key}>
          <span>{stripControls(key)}=</span>
          {stripControls(value)}
        </li>
      ))}
    </ul>
  );
