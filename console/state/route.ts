import { type Filters, filtersOf, queryOf } from "./filters.js";

/** The viewer's tabs besides the whole output. */
const VIEWS = ["seen", "chart"] as const;

/** A place in a stored output. `line` counts in `source`, as a quote's does; with no source, in the output itself. */
export interface Place {
  evidenceId: string;
  line?: number | undefined;
  source?: string | undefined;
  view?: (typeof VIEWS)[number] | undefined;
}

/** With no `threadId` it is the list of threads, and with no `branch` or `turn` the latest. */
export interface Route {
  threadId?: string | undefined;
  /** Of the list. */
  filters?: Filters | undefined;
  branch?: number | undefined;
  turn?: number | undefined;
  /** This and the next two each open a dialog. Of several, the first counts. */
  place?: Place | undefined;
  /** The id of a row of the timeline. */
  step?: string | undefined;
  postmortem?: true | undefined;
}

export const isDialog = ({ place, step, postmortem }: Route): boolean => Boolean(place ?? step ?? postmortem);

/** The page with no dialog on it. */
export const beneath = ({ place, step, postmortem, ...page }: Route): Route => page;

/** What the route names and its thread does not have, given what was found for it. */
export function lackingIn(
  route: Route,
  found: { branches: readonly unknown[]; turns: readonly unknown[]; step: unknown },
) {
  if ((route.branch ?? 0) > found.branches.length) return "branch";
  if ((route.turn ?? 0) > found.turns.length) return "question";
  return route.step && !found.step ? "step" : undefined;
}

export function hashOf({ threadId, filters, branch, turn, place, step, postmortem }: Route): string {
  if (threadId === undefined) return `#/?${queryOf(filters)}`.replace(/\?$/, "");
  const fields = Object.entries({
    branch,
    turn,
    evidence: place?.evidenceId,
    line: place?.line,
    source: place?.source,
    view: place?.view,
    step: !place && step,
    postmortem: !place && !step && postmortem,
  });
  const query = new URLSearchParams(fields.flatMap(([key, value]) => (value ? [[key, String(value)]] : [])));
  return `#/threads/${encodeURIComponent(threadId)}${query.size > 0 ? `?${query}` : ""}`;
}

/** Anything that names no thread leads to the list. */
export function routeOf(hash: string): Route {
  const [, id, search] = /^#\/threads\/([^?]+)(?:\?(.*))?$/s.exec(hash) ?? [];
  if (!id) return { filters: filtersOf(/^#\/?\?(.*)$/s.exec(hash)?.[1]) };
  const query = new URLSearchParams(search);
  const count = (key: string) => (/^[1-9]\d*$/.test(query.get(key) ?? "") ? Number(query.get(key)) : undefined);
  const evidenceId = query.get("evidence");
  const page = { threadId: decode(id), branch: count("branch"), turn: count("turn") };
  const view = VIEWS.find((name) => name === query.get("view"));
  const source = query.get("source") ?? undefined;
  if (evidenceId) return { ...page, place: { evidenceId, line: count("line"), source, view } };
  const step = query.get("step");
  if (step) return { ...page, step };
  return query.has("postmortem") ? { ...page, postmortem: true } : page;
}

function decode(text: string): string {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

/** Splits `#token=…` or `#/threads/ID?token=…` into the token and the fragment without it. */
export function splitToken(hash: string): { token: string | undefined; hash: string } {
  const [, written] = /[#?&]token=([^&]*)/.exec(hash) ?? [];
  if (written === undefined) return { token: undefined, hash };
  return { token: decode(written), hash: hashOf(routeOf(hash.replace(/(?<=[#?&])token=[^&]*/g, ""))) };
}
