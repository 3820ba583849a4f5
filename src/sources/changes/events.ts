import { z } from "zod";
import { formatTime } from "../../evidence/clock.js";
import { countOf } from "../../evidence/text.js";
import type { ChangeEvent, ChangeEvents } from "../../journal/change-events.js";
import { defineServer, readTool } from "../../tools/mcp/server.js";
import { describeWindow, type TimeRange } from "../shared/times.js";
import { call, type Output, type Source } from "../source.js";
import { parseRange, rangeInput, withLeadUp } from "./times.js";

export const CHANGE_EVENTS = "change_events";
const MAX_EVENTS = 1_000;

/** The events that `POST /webhooks/changes` stored. A journal brings this source, so it has no key in the config. */
export function changeEventsSource(read: ChangeEvents): Source {
  const hasAny = async () => (await read({ limit: 1 })).length > 0;
  const server = defineServer(CHANGE_EVENTS, {
    [CHANGE_EVENTS]: readTool({
      description: "Lists the deploys and other changes that pipelines have reported, the newest first.",
      input: { ...rangeInput, limit: z.int().min(1).max(MAX_EVENTS).default(100) },
      async run({ limit, ...times }) {
        const window = parseRange(times);
        const [newest] = await read({ limit: 1 });
        // With no list in the records, this does not count as having looked for changes.
        if (!newest) return { text: "No pipeline has reported here, so this says nothing of changes.", records: {} };
        const events = await read({ since: window.start, until: window.end, limit: limit + 1 });
        return describeEvents(events, { window, limit, newest });
      },
    }),
  });
  return {
    name: CHANGE_EVENTS,
    warnings: [],
    open: async () => server,
    async firstLook(incident) {
      // If the journal fails, the call is made all the same, and its failure becomes the blind spot.
      const isInUse = await hasAny().catch(() => true);
      return {
        calls: isInUse ? [call(CHANGE_EVENTS, { ...withLeadUp(incident), limit: MAX_EVENTS })] : [],
      };
    },
    checkHealth: async () => [],
  };
}

function describeEvents(
  events: readonly ChangeEvent[],
  { window, limit, newest }: { window: TimeRange; limit: number; newest: ChangeEvent },
): Output {
  const shown = events.slice(0, limit);
  const problem =
    events.length > limit ? `Only the newest ${countOf(limit, "event")} were read. Ask for less time.` : undefined;
  const count = shown.length > 0 ? countOf(shown.length, "change") : "no change";
  const lines = [
    `Pipelines reported ${count} ${describeWindow(window)}. The newest of all is of ${formatTime(newest.time)}.`,
    ...(problem ? [`[${problem}]`] : []),
  ];
  const changeEvents = shown.map(({ time, names, summary, revision, diff, author, url }) => {
    const about = names.length > 0 ? `${names.join(", ")}: ` : "";
    const details = [author && `by ${author}`, url].filter(Boolean).join(", ");
    const line = lines.push(`${formatTime(time)} ${about}${summary}${details && ` (${details})`}`);
    lines.push(...(diff?.split("\n") ?? []).map((edit) => `  ${edit}`));
    return { time, names, summary, revision, diff, line };
  });
  return { text: lines.join("\n"), records: { changeEvents, problem } };
}
