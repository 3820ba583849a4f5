import type { ScheduleItem, SourceItem } from "../../src/service/api/schemas.js";
import type { Api } from "../client/api.js";
import { hashOf } from "../state/route.js";
import { standingOf } from "../state/threads.js";
import { useAction, useLoaded, usePulse } from "./hooks.js";
import { Age, Badge, Problem, Section } from "./parts.js";

const REFRESH_MS = 15_000;

const HEALTH = {
  ok: { label: "Healthy", tone: "good" },
  warn: { label: "Warning", tone: "warn" },
  down: { label: "Down", tone: "bad" },
  unknown: { label: "Not checked", tone: "plain" },
} as const;

interface Props {
  api: Api;
  mayAct: boolean;
}

export function Health({ api, mayAct }: Props) {
  const [pulse, refresh] = usePulse(REFRESH_MS);
  const { value, error } = useLoaded((signal) => api.get<{ sources: SourceItem[] }>("sources", signal), [pulse]);
  const check = useAction();
  const items = value?.sources;
  return (
    <Section title="Health" class="panel">
      {mayAct && (
        <button
          type="button"
          class="small"
          disabled={check.isBusy}
          onClick={() => check.run(() => api.post("sources/check").then(refresh))}
        >
          {check.isBusy ? "Checking…" : "Check again"}
        </button>
      )}
      <Problem text={check.error ?? error} />
      <ul class="card divided minor">
        {!items && <li class="muted">Checking…</li>}
        {items?.map(({ name, kind, status, detail, checkedAt }) => (
          <li key={`${kind}/${name}`} class="standing">
            <h3>{name}</h3>
            <Badge tone={HEALTH[status].tone}>{HEALTH[status].label}</Badge>
            <p class="muted">{detail}</p>
            {status !== "unknown" && (
              <p class="muted">
                checked <Age at={checkedAt} />
              </p>
            )}
          </li>
        ))}
        {items?.every(({ kind }) => kind !== "source") && (
          <li class="muted">
            No source is set. <code>oncall init</code> writes a config to name them in.
          </li>
        )}
      </ul>
    </Section>
  );
}

export function Schedules({ schedules, ...shared }: Props & { schedules: ScheduleItem[] | undefined; onRun(): void }) {
  return (
    <Section title="Schedules">
      <ul class="card divided minor">
        {!schedules && <li class="muted">Loading…</li>}
        {schedules?.map((schedule) => (
          <Schedule key={schedule.name} {...schedule} {...shared} />
        ))}
        {schedules?.length === 0 && (
          <li class="muted">
            None. Add <code>schedules</code> to the config to check unattended.
          </li>
        )}
      </ul>
    </Section>
  );
}

function Schedule({ name, cron, timezone, next, last, api, mayAct, onRun }: ScheduleItem & Props & { onRun(): void }) {
  const { run, isBusy, error } = useAction();
  const standing = last && standingOf(last);
  const isOpen = standing?.tone === "busy" || last?.standing === "needs_approval";
  return (
    <li class="standing">
      <h3>{last ? <a href={hashOf({ threadId: last.threadId })}>{name}</a> : name}</h3>
      {standing && <Badge tone={standing.tone}>{standing.label}</Badge>}
      <div class="muted times">
        <div>
          <p>
            <code>{cron}</code> {timezone}
          </p>
          <p class="facts">
            <span>
              {last ? (
                <>
                  began <Age at={last.at} />
                </>
              ) : (
                "not run yet"
              )}
            </span>
            {next && (
              <span>
                next <Age at={next} />
              </span>
            )}
          </p>
        </div>
        {mayAct && (
          <button
            type="button"
            class="small"
            aria-label={`Run now: ${name}`}
            disabled={isBusy || isOpen}
            onClick={() => run(() => api.post(`schedules/${encodeURIComponent(name)}/run`).finally(onRun))}
          >
            Run now
          </button>
        )}
      </div>
      <Problem text={error} />
    </li>
  );
}
