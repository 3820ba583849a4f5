import { useLayoutEffect, useState } from "preact/hooks";
import { countOf, listSome } from "../../src/evidence/text.js";
import type { ScheduleItem, ThreadItem } from "../../src/service/api/schemas.js";
import { type Api, Refusal } from "../client/api.js";
import { type Filters, isNarrowed, queryOf } from "../state/filters.js";
import { spellSpend } from "../state/format.js";
import { hashOf } from "../state/route.js";
import { standingOf } from "../state/threads.js";
import { Approvals } from "./approval.js";
import { Ask } from "./ask.js";
import { FilterBar } from "./filters.js";
import { Offline } from "./frame.js";
import { useDebounced, useLoaded, usePulse, useTitle } from "./hooks.js";
import { Outcomes } from "./outcomes.js";
import { Age, Badge, Problem } from "./parts.js";
import { Health, Schedules } from "./standing.js";

const REFRESH_MS = 4_000;
const MAX_SERVICES = 3;

interface Page {
  threads: ThreadItem[];
  next: string | null;
  /** Why the service does not take these filters. */
  refusal?: string;
}

/** All in one go, so that a schedule and its thread show the same moment. */
async function load(api: Api, filters: Filters, signal: AbortSignal) {
  const [page, approvals, { schedules }] = await Promise.all([
    api.get<Page>(`threads?${queryOf(filters)}`, signal).catch((error): Page => {
      if (error instanceof Refusal && error.status === 400) return { threads: [], next: null, refusal: error.message };
      throw error;
    }),
    api.approvals(signal),
    api.get<{ schedules: ScheduleItem[] }>("schedules", signal),
  ]);
  return { ...page, approvals, schedules, filters };
}

export function Home({ api, mayAct, filters }: { api: Api; mayAct: boolean; filters: Filters }) {
  const query = useDebounced(queryOf(filters), 150);
  const [isAnswered, setAnswered] = useState(true);
  // No new request while one is open, or on a slow line none would ever finish.
  const [pulse, refresh] = usePulse(isAnswered ? REFRESH_MS : undefined);
  const { value, error } = useLoaded(
    (signal) => {
      setAnswered(false);
      return load(api, filters, signal).finally(() => signal.aborted || setAnswered(true));
    },
    [query, pulse],
  );
  const { threads = [], approvals = [] } = value ?? {};
  useTitle(approvals.length > 0 ? `(${approvals.length}) Threads` : "Threads");
  useLayoutEffect(() => void scrollTo(0, 0), [value?.filters.cursor]);
  const newest = threads[0] && `${threads[0].id} ${threads[0].services}`;

  return (
    <>
      <Offline isLost={error !== undefined} />
      <main>
        <Problem text={error} />
        <Approvals
          approvals={approvals}
          decide={mayAct ? (id, decision) => api.decide(id, decision).finally(refresh) : undefined}
          titleOf={(id) => threads.find((thread) => thread.id === id)?.title || "Open its thread"}
        />
        {mayAct && <Ask api={api} />}
        <div class="columns">
          <div>
            <div class="stack">
              <h1>Threads</h1>
              <FilterBar api={api} filters={filters} newest={newest} />
              {value && <List {...value} mayAct={mayAct} />}
            </div>
          </div>
          <div>
            <Health api={api} mayAct={mayAct} />
            <Schedules api={api} mayAct={mayAct} schedules={value?.schedules} onRun={refresh} />
          </div>
        </div>
      </main>
    </>
  );
}

function List({ threads, next, refusal, filters, mayAct }: Page & { filters: Filters; mayAct: boolean }) {
  const pageAt = (cursor: string | undefined) => hashOf({ filters: { ...filters, cursor } });
  return (
    <>
      {refusal ? (
        <Problem text={`These filters cannot be used. ${refusal}`} />
      ) : threads.length > 0 ? (
        <ol class="card divided threads">{threads.map(renderThread)}</ol>
      ) : isNarrowed(filters) || filters.cursor ? (
        <p class="card empty">No thread matches.</p>
      ) : (
        <FirstSteps mayAct={mayAct} />
      )}
      {(filters.cursor || next) && (
        <nav class="pages" aria-label="Pages">
          {filters.cursor && <a href={pageAt(undefined)}>Newest</a>}
          {next && <a href={pageAt(next)}>Older</a>}
        </nav>
      )}
    </>
  );
}

function renderThread(thread: ThreadItem) {
  const { id, title, suspect, source, alert, createdAt, usage, unsettled } = thread;
  const { label, tone } = standingOf(thread);
  const others = thread.services.filter((name) => name !== suspect);
  return (
    <li key={id}>
      <a href={hashOf({ threadId: id })}>
        <span class="title">{title || id}</span>
        <Badge tone={tone}>{label}</Badge>
        <span class="muted facts">
          {unsettled > 0 && <Badge tone="bad">{countOf(unsettled, "write")} of unknown outcome</Badge>}
          <Outcomes thread={thread} />
          {suspect && (
            <span>
              suspect <b>{suspect}</b>
            </span>
          )}
          {others.length > 0 && <span>about {listSome(others, MAX_SERVICES)}</span>}
          {source && <span>from {source + (alert ? `, ${alert}` : "")}</span>}
          <Age at={createdAt} />
          <span>{spellSpend(usage)}</span>
        </span>
      </a>
    </li>
  );
}

const FirstSteps = ({ mayAct }: { mayAct: boolean }) => (
  <div class="card first-steps">
    <strong>Nothing has been diagnosed yet.</strong>
    {mayAct && <p>Ask a question above, such as “Why is checkout slow?”, or drop a log on this page.</p>}
    <p>To have each alert diagnosed as it fires, point Alertmanager at this address, with a token:</p>
    <pre>{new URL("webhooks/alertmanager", location.href).href}</pre>
    <p>
      To see a finished diagnosis first, run <code>oncall demo --serve</code>.
    </p>
  </div>
);
