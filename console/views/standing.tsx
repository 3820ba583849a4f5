import type { ScheduleItem, SourceItem } from "../../src/service/api/schemas.js";
import type { Api } from "../client/api.js";
import { hashOf } from "../state/route.js";
import { standingOf } from "../state/threads.js";
import { useLoaded, usePulse } from "./hooks.js";
import { Age, Badge, Problem, Section } from "./parts.js";

const REFRESH_MS = 30_000;

const HEALTH = {
  ok: { label: "Healthy", tone: "good" },
  warn: { label: "Warning", tone: "warn" },
  down: { label: "Down", tone: "bad" },
  unknown: { label: "Not checked", tone: "plain" },
} as const;

function useList<Name extends string, Item>(api: Api, name: Name) {
  const [pulse] = usePulse(REFRESH_MS);
  const { value, error } = useLoaded((signal) => api.get<Record<Name, Item[]>>(name, signal), [pulse]);
  return { items: value?.[name], error };
}

export function Sources({ api }: { api: Api }) {
  const { items, error } = useList<"sources", SourceItem>(api, "sources");
  return (
    <Section title="Sources">
      <Problem text={error} />
      <ul class="card divided minor">
        {!items && <li class="muted">Checking…</li>}
        {items?.map(({ name, kind, status, detail }) => (
          <li key={`${kind}/${name}`} class="standing">
            <h3>{name}</h3>
            <Badge tone={HEALTH[status].tone}>{HEALTH[status].label}</Badge>
            <p class="muted">{detail}</p>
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

export function Schedules({ api }: { api: Api }) {
  const { items, error } = useList<"schedules", ScheduleItem>(api, "schedules");
  return (
    <Section title="Schedules">
      <Problem text={error} />
      <ul class="card divided minor">
        {!items && <li class="muted">Loading…</li>}
        {items?.map(({ name, cron, timezone, next, last }) => {
          const standing = last && standingOf(last);
          return (
            <li key={name} class="standing">
              <h3>{last ? <a href={hashOf({ threadId: last.threadId })}>{name}</a> : name}</h3>
              {standing && <Badge tone={standing.tone}>{standing.label}</Badge>}
              <p class="muted">
                <code>{cron}</code> {timezone}
              </p>
              <p class="muted facts">
                <span>
                  {last ? (
                    <>
                      last <Age at={last.at} />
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
            </li>
          );
        })}
        {items?.length === 0 && (
          <li class="muted">
            None. Add <code>schedules</code> to the config to check unattended.
          </li>
        )}
      </ul>
    </Section>
  );
}
